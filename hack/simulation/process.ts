import { setMaxListeners } from "node:events";
import type { KubeClient } from "../../kube/client/client.ts";
import type { Request } from "../../kube/client/transport.ts";
import { ApiError, messageOf } from "../../kube/meta/errors.ts";
import { pause } from "../../kube/meta/timing.ts";
import { type Answer, clientOver, serve } from "./memory/api.ts";
import type { MemoryObjects } from "./memory/objects.ts";
import type { Surroundings } from "./weather.ts";

/** Starts a program, and resolves once it is up. If that fails, the program exits and is started again. */
type Start = (client: KubeClient) => Promise<{ running: Promise<unknown> }>;

const KILLED = new Error("killed");
const RESET = new Error("connection reset");

/** The hub or the agent as a process that can crash, with an unreliable connection to its API server. */
export class Process {
  readonly name: string;
  readonly #around: Surroundings;
  readonly #objects: MemoryObjects;
  readonly #start: Start;
  #life = new AbortController();
  #connection = new AbortController();
  #restart: NodeJS.Timeout | undefined;
  /** The steps of API calls that are left before a crash. */
  #fuse = Number.POSITIVE_INFINITY;
  #frozen: PromiseWithResolvers<void> | undefined;

  constructor(name: string, around: Surroundings, objects: MemoryObjects, start: Start) {
    this.name = name;
    this.#around = around;
    this.#objects = objects;
    this.#start = start;
    void this.#run();
  }

  /** As with SIGKILL, nothing more leaves the process, and nothing is flushed. */
  stop(): void {
    clearTimeout(this.#restart);
    this.#fuse = Number.POSITIVE_INFINITY;
    this.#life.abort(KILLED);
  }

  crash(downMs: number = this.#around.random.delayMs(8_000)): void {
    this.stop();
    this.#around.trace.note(`${this.name} crashes`);
    this.#restart = setTimeout(() => this.#run(), downMs);
  }

  get isUp(): boolean {
    return !this.#life.signal.aborted;
  }

  /** Until `thaw`, none of its calls takes effect and it hears nothing. Its timers go on. */
  freeze(): void {
    this.#frozen ??= Promise.withResolvers();
  }

  thaw(): void {
    this.#frozen?.resolve();
    this.#frozen = undefined;
  }

  /** Crashes just before or just after a coming API call takes effect. Infinity defuses it. */
  crashInSteps(steps: number): void {
    this.#fuse = steps;
  }

  /** Fails its watches and the calls under way. */
  resetConnection(): void {
    this.#connection.abort(RESET);
    this.#connection = new AbortController();
  }

  async #run(): Promise<void> {
    this.#life = new AbortController();
    const { signal } = this.#life;
    setMaxListeners(0, signal);
    const program = await this.#start(clientOver((request, until) => this.#send(request, until), signal)).catch(() => {
      if (!signal.aborted) this.crash();
    });
    await program?.running.catch((error: unknown) => {
      if (!signal.aborted) this.#around.trace.violate(`the ${this.name} failed: ${messageOf(error)}`);
    });
  }

  async #send(request: Request, signal: AbortSignal): Promise<Answer> {
    const { trace } = this.#around;
    const connection = this.#connection.signal;
    const until = request.stream ? AbortSignal.any([signal, connection]) : signal;
    // A pack's name is random, and would make two traces of one seed differ.
    const path = request.path.replace(/^.*?\/v1\w*\/(namespaces\/(?=[^/]+\/))?|karmada-es-|-pack-\w+/g, "");
    const note = (outcome: string): void => {
      if (request.method !== "GET") trace.activity(`${this.name} ${request.method}`, `${path} ${outcome}`);
    };
    await this.#travel(signal, connection, () => note("is lost"));
    let answer: Answer | ApiError;
    try {
      answer = serve(this.#objects, `towline-${this.name}`, request, until);
    } catch (error) {
      if (!(error instanceof ApiError)) trace.violate(`the in-memory server failed: ${messageOf(error)}`);
      answer = error as ApiError;
    }
    note(answer instanceof Error ? String(answer.status) : "");
    await this.#travel(signal, connection, () => note("loses its answer"));
    if (answer instanceof Error) throw answer;
    return typeof answer === "string" ? answer : this.#lagging(answer, until);
  }

  /** One way of a call. */
  async #travel(signal: AbortSignal, connection: AbortSignal, onLost: () => void): Promise<void> {
    const { random, weather } = this.#around;
    await pause(random.delayMs(weather.apiDelayMs), signal);
    if (this.#frozen) await this.#frozen.promise;
    if (!signal.aborted && --this.#fuse < 0) this.crash();
    signal.throwIfAborted();
    if (!connection.aborted && !random.chance(weather.apiFailure)) return;
    onLost();
    throw random.chance(0.5) ? RESET : new ApiError(500, { message: "etcdserver: request timed out" });
  }

  async *#lagging(chunks: AsyncIterable<Buffer>, signal: AbortSignal): AsyncGenerator<Buffer> {
    for await (const chunk of chunks) {
      await pause(this.#around.random.delayMs(this.#around.weather.watchDelayMs), signal);
      if (this.#frozen) await this.#frozen.promise;
      signal.throwIfAborted();
      yield chunk;
    }
  }
}
