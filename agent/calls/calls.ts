import { CALL_WINDOW, CALLS } from "../../kube/api/calls.ts";
import { messageOf, truncate } from "../../kube/meta/errors.ts";
import { unlessAborted } from "../../kube/meta/timing.ts";
import { Lane, type Outbox } from "../../kube/runtime/outbox.ts";
import type { Answer, Call, CallProgress, CallReply, Question, SyncRequest } from "../../proto/towline/v1/agent.ts";
import type { StoredWork } from "../store/record.ts";

/** Resolves once the hub has room for the answer. Answers keep the order in which they were given. */
type Send = (answer: Answer) => Promise<void>;
/** Answers one question. The message of what it throws goes to whoever asked. */
export type Answerer = (
  question: Question,
  send: Send,
  signal: AbortSignal,
  listOrphans: () => StoredWork[],
) => Promise<void>;

interface Running {
  readonly stop: AbortController;
  /** Replies for which the stream has had no room yet. */
  readonly unsent: CallReply[];
  sent: number;
  taken: number;
  progressed: PromiseWithResolvers<void>;
}

export const CAPABILITIES: string[] = Object.values(CALLS).map(({ capability }) => capability);
const MAX_CALLS = Object.values(CALLS).reduce((sum, { atOnce }) => sum + atOnce, 0);
const MAX_ERROR_LENGTH = 1_000;

/** The hub's calls on one stream. Their answers go after everything else, and only as fast as the hub takes them. */
export class Calls {
  readonly #outbox: Outbox<SyncRequest>;
  readonly #answer: Answerer;
  readonly #listOrphans: () => StoredWork[];
  readonly #running = new Map<number, Running>();

  constructor(outbox: Outbox<SyncRequest>, answer: Answerer, listOrphans: () => StoredWork[]) {
    this.#outbox = outbox;
    this.#answer = answer;
    this.#listOrphans = listOrphans;
  }

  start({ id, question = { kind: undefined } }: Call): void {
    if (this.#running.has(id)) return;
    const stop = new AbortController();
    const call: Running = { stop, unsent: [], sent: 0, taken: 0, progressed: Promise.withResolvers() };
    const send: Send = async (answer) => {
      stop.signal.throwIfAborted();
      // The count wraps round, as it does on the wire.
      while ((call.sent - call.taken) >>> 0 >= CALL_WINDOW) await unlessAborted(call.progressed.promise, stop.signal);
      call.sent++;
      this.#reply(call, { id, answer, error: "" });
    };
    const run = async (): Promise<void> => {
      if (this.#running.size > MAX_CALLS) throw new Error("the agent is busy with other calls; try again later");
      await this.#answer(question, send, stop.signal, this.#listOrphans);
    };
    const end = (error: string): void => {
      this.#reply(call, { id, answer: undefined, error });
      this.#running.delete(id);
      stop.abort();
    };
    this.#running.set(id, call);
    run().then(
      () => end(""),
      (error: unknown) => end(truncate(messageOf(error), MAX_ERROR_LENGTH) || "the call failed"),
    );
  }

  progress({ id, taken, cancelled }: CallProgress): void {
    const call = this.#running.get(id);
    if (!call) return;
    if (cancelled) {
      this.#running.delete(id);
      call.unsent.length = 0;
      call.stop.abort();
    } else {
      call.taken = taken;
      call.progressed.resolve();
      call.progressed = Promise.withResolvers();
    }
  }

  close(): void {
    for (const id of this.#running.keys()) this.progress({ id, taken: 0, cancelled: true });
  }

  #reply({ unsent, stop }: Running, reply: CallReply): void {
    if (stop.signal.aborted) return;
    unsent.push(reply);
    this.#outbox.mark(`reply/${reply.id}`, Lane.answers, () =>
      unsent.splice(0).map((value) => ({ message: { $case: "reply", value } })),
    );
  }
}
