import { status } from "@grpc/grpc-js";
import { CALL_WINDOW, CALLS, type CallKind, MAX_LOG_BYTES } from "../../kube/api/calls.ts";
import { ACCOUNT_CAPABILITY, accountIn } from "../../kube/api/work.ts";
import { unlessAborted } from "../../kube/meta/timing.ts";
import { Lane, type Outbox } from "../../kube/runtime/outbox.ts";
import type { Answer, CallReply, Question, SyncResponse } from "../../proto/towline/v1/agent.ts";
import { Refusal } from "../server/handlers.ts";

interface OpenCall {
  readonly kind: CallKind;
  readonly answers: Answer[];
  /** Set once the agent has ended the call. Empty means success. */
  error?: string;
  /** Why we gave up on the call. */
  failure?: string;
  wake(): void;
}

const STREAM_LOST = "the agent's stream was lost";

/** Why a cluster does not answer. It never names the cluster: whoever asks does. */
export function unanswered(why: string): Refusal {
  return new Refusal(status.UNAVAILABLE, why);
}

function keepsLimits({ kind, answers }: OpenCall, answer: Answer): boolean {
  if (answer.kind?.$case !== kind || answers.length >= CALL_WINDOW) return false;
  return answer.kind.$case !== "logs" || answer.kind.value.text.length <= MAX_LOG_BYTES;
}

/** The hub's calls on one stream. The stream is always read: a slow reader holds back only its own call. */
export class OpenCalls {
  readonly #outbox: Outbox<SyncResponse>;
  readonly #can: (capability: string) => boolean;
  /** Oldest first. The first `atOnce` of each kind are with the agent, and the rest wait. */
  readonly #calls = new Map<number, OpenCall>();
  #lastId = 0;
  #closed = false;

  constructor(outbox: Outbox<SyncResponse>, can: (capability: string) => boolean) {
    this.#outbox = outbox;
    this.#can = can;
  }

  /** Yields the agent's answers, and throws a Refusal where it fails. Leaving early cancels the call. */
  async *ask(question: Question, signal: AbortSignal): AsyncGenerator<Answer> {
    const kind = this.#admit(question);
    const id = ++this.#lastId;
    const call: OpenCall = { kind, answers: [], wake: () => {} };
    const until = async (isDue: () => boolean): Promise<void> => {
      signal.throwIfAborted();
      while (!call.failure && !isDue()) {
        await unlessAborted(new Promise<void>((resolve) => Object.assign(call, { wake: resolve })), signal);
      }
      if (call.failure) throw unanswered(call.failure);
    };
    this.#calls.set(id, call);
    try {
      await until(() => this.#ofKind(kind).indexOf(call) < CALLS[kind].atOnce);
      this.#send(id, { $case: "call", value: { id, question } });
      for (let taken = 1; ; taken++) {
        await until(() => call.answers.length > 0 || call.error !== undefined);
        const answer = call.answers.shift();
        if (!answer) break;
        this.#send(id, { $case: "progress", value: { id, taken: taken >>> 0, cancelled: false } });
        yield answer;
      }
      if (call.error) throw unanswered(call.error);
    } finally {
      if (call.error === undefined) this.#send(id, { $case: "progress", value: { id, taken: 0, cancelled: true } });
      this.#calls.delete(id);
      this.#ofKind(kind)[CALLS[kind].atOnce - 1]?.wake();
    }
  }

  receive({ id, answer, error }: CallReply): void {
    const call = this.#calls.get(id);
    if (!call) return;
    if (!answer) call.error = error;
    else if (keepsLimits(call, answer)) call.answers.push(answer);
    else call.failure = "the agent broke the limits of a call";
    call.wake();
  }

  close(): void {
    this.#closed = true;
    for (const call of this.#calls.values()) {
      if (call.error === undefined) call.failure = STREAM_LOST;
      call.wake();
    }
  }

  #admit(question: Question): CallKind {
    const kind = question.kind?.$case;
    if (this.#closed) throw unanswered(STREAM_LOST);
    if (!kind) throw unanswered("the hub replica that holds the stream is too old for this call");
    const { capability, atOnce, maxWaiting } = CALLS[kind];
    if (!this.#can(capability)) throw unanswered(`the agent is too old for ${capability} calls; upgrade it`);
    const specJson = question.kind?.$case === "dryRun" ? question.kind.value.specJson : "";
    if (!this.#can(ACCOUNT_CAPABILITY) && accountIn(specJson)) {
      throw unanswered("the agent is too old to act as a ServiceAccount; upgrade it");
    }
    if (this.#ofKind(kind).length >= atOnce + maxWaiting) {
      throw unanswered(`the agent is busy with ${atOnce} other ${capability} calls; try again later`);
    }
    return kind;
  }

  #ofKind(kind: CallKind): OpenCall[] {
    return [...this.#calls.values()].filter((call) => call.kind === kind);
  }

  /** One key a call: the latest progress replaces the last, and a cancellation a call that has not left yet. */
  #send(id: number, message: SyncResponse["message"]): void {
    this.#outbox.mark(`call/${id}`, Lane.urgent, () => [{ message }]);
  }
}
