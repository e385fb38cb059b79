import { EventEmitter } from "node:events";
import type { MessageFns, SyncRequest, SyncResponse } from "../../proto/towline/v1/agent.ts";
import type { Surroundings } from "./weather.ts";

type Message = SyncRequest | SyncResponse;

function describe({ message }: Message): string {
  if (message?.$case === "digest") return message.value.entries.map(({ name }) => name).join(" ");
  if (message?.$case === "cluster") return `orphans: [${message.value.orphans}]`;
  if (message?.$case === "status") {
    const { name, uid, statusJson } = message.value;
    return `${name} ${uid} ${JSON.parse(statusJson.toString()).conditions[0].reason}`;
  }
  if (message?.$case === "removed") return `${message.value.name} ${message.value.uid}`;
  if (message?.$case !== "work") return "";
  const { name, uid, generation, deleting } = message.value;
  return `${name} ${uid} generation ${generation}${deleting ? " deleting" : ""}`;
}

/** One direction of a stream. Messages are encoded, and arrive late but in order. */
export class Wire<M extends Message> extends EventEmitter {
  /** False where the receiver is not reading yet. */
  deliver: (message: M) => boolean = () => false;
  readonly #label: string;
  readonly #around: Surroundings;
  readonly #codec: MessageFns<M>;
  readonly #queue: Uint8Array[] = [];
  #isOpen = true;

  /** `label` comes before each message in the trace. */
  constructor(label: string, around: Surroundings, codec: MessageFns<M>) {
    super();
    this.#label = label;
    this.#around = around;
    this.#codec = codec;
  }

  /** As with a real stream, a write to a full wire is taken, and answered with false. */
  write(message: M): boolean {
    if (!this.#isOpen) return false;
    this.#around.trace.activity(`${this.#label} ${message.message?.$case}`, describe(message));
    if (this.#queue.push(this.#codec.encode(message).finish()) === 1) this.#schedule();
    return this.#queue.length < this.#around.weather.wireRoom;
  }

  /** Takes no more. Of the messages on their way, only the first few still arrive. */
  cut(): void {
    this.#isOpen = false;
    this.#queue.length = this.#around.random.between(0, this.#queue.length);
  }

  #schedule(): void {
    setTimeout(() => this.#arrive(), this.#around.random.delayMs(this.#around.weather.wireDelayMs));
  }

  #arrive(): void {
    const [bytes] = this.#queue;
    if (!bytes) return;
    if (this.deliver(this.#codec.decode(bytes)) || !this.#isOpen) this.#queue.shift();
    if (this.#queue.length > 0) this.#schedule();
    else if (this.#isOpen) this.emit("drain");
  }
}
