import { status } from "@grpc/grpc-js";
import type { ReportedStatus } from "../../kube/api/work.ts";
import { nestsDeeper } from "../../kube/meta/nesting.ts";
import { MAX_PIECE_BYTES } from "../../kube/runtime/pieces.ts";
import { RateLimiter } from "../../kube/runtime/rate-limiter.ts";
import { sizeOf } from "../../kube/runtime/transfers.ts";
import type { SyncRequest } from "../../proto/towline/v1/agent.ts";
import { Refusal } from "../server/handlers.ts";
import { HELLO_TIMEOUT_MS } from "../timings.ts";

/** What one cluster's agent may send. grpc-js itself refuses a message over 4 MiB. */
export const LIMITS = {
  nesting: 200,
  factsBytes: 2 ** 20,
  /** Of a name, UID or hash in a digest or a list of orphans, which the hub keeps. */
  nameLength: 253,
  streamsAtOnce: 8,
  streams: { burst: 60, perSecond: 2 },
  messages: { burst: 20_000, perSecond: 5_000 },
  bytes: { burst: 64 * 2 ** 20, perSecond: 16 * 2 ** 20 },
} as const;

/** In messages. A complete digest makes the hub go through all of the cluster's Works. */
const DIGEST_COST = 2_500;
const TOO_DEEP = `may be nested at most ${LIMITS.nesting} levels deep`;

function exceeded(limit: string): Refusal {
  return new Refusal(status.RESOURCE_EXHAUSTED, limit);
}

/** An agent's name for itself, from the stream's metadata. It goes into the Cluster's status and an event. */
export function instanceOf([value]: readonly unknown[]): string {
  if (typeof value === "string" && /^[\w.-]{1,128}$/.test(value)) return value;
  throw new Refusal(
    status.INVALID_ARGUMENT,
    "a stream must name its agent's instance, in at most 128 letters, digits, '_', '.' and '-'",
  );
}

/** A compressed piece counts as the most that it can inflate to. */
function costInBytes({ message }: SyncRequest): number {
  const isDeflated = message?.$case === "carriage" && message.value.piece?.deflated;
  return Math.max(sizeOf(message), isDeflated ? MAX_PIECE_BYTES : 0);
}

/** Every field that holds JSON has a name that ends so. */
function holdsDeepJson(value: unknown): boolean {
  if (typeof value !== "object" || value === null || Buffer.isBuffer(value)) return false;
  return Object.entries(value).some(([key, each]) =>
    key.endsWith("Json") ? nestsDeeper(String(each), LIMITS.nesting) : holdsDeepJson(each),
  );
}

const STATUS_TOO_DEEP: ReportedStatus = {
  conditions: [{ type: "Applied", status: "Unknown", reason: "ReportRejected", message: `A status ${TOO_DEEP}.` }],
  manifestStatuses: [],
};

/**
 * The message to act on. Throws a Refusal where it breaks a limit. What a member's users can cause, a deep object, fails
 * its own Work or call instead, and leaves the stream alone.
 */
export function withinLimits(request: SyncRequest): SyncRequest {
  const { message } = request;
  let names: readonly string[] = [];
  if (message?.$case === "digest") names = message.value.entries.flatMap(({ name, uid, hash }) => [name, uid, hash]);
  if (message?.$case === "cluster") {
    names = message.value.orphans;
    if (message.value.factsJson.length > LIMITS.factsBytes) {
      throw exceeded(`a cluster's facts may take at most ${LIMITS.factsBytes} bytes`);
    }
  }
  if (names.some(({ length }) => length > LIMITS.nameLength)) {
    throw exceeded(`a Work's name, UID or hash may be at most ${LIMITS.nameLength} characters long`);
  }
  if (!holdsDeepJson(message)) return request;
  if (message?.$case === "status") {
    const statusJson = Buffer.from(JSON.stringify(STATUS_TOO_DEEP));
    return { message: { $case: "status", value: { ...message.value, statusJson } } };
  }
  if (message?.$case !== "reply") throw exceeded(`JSON ${TOO_DEEP}`);
  return {
    message: { $case: "reply", value: { ...message.value, answer: undefined, error: `an answer ${TOO_DEEP}` } },
  };
}

/** The part of a call that is read. */
export interface Inflow {
  on(event: "data", listener: (request: SyncRequest) => void): unknown;
  pause(): unknown;
  resume(): unknown;
}

export interface Reader {
  /** The message that this one is or completes, if any. Like `receive` it may throw, which ends the stream. */
  unpack(request: SyncRequest): SyncRequest | undefined;
  receive(request: SyncRequest): void;
  end(why: unknown): void;
  /** Ends when the stream does. */
  readonly signal: AbortSignal;
}

/** Each cluster's limits at this replica. */
export class StreamLimits {
  readonly #opened = new RateLimiter(LIMITS.streams);

  /** Throws a Refusal unless the cluster may open a stream beside the `open` that it has. */
  admit(cluster: string, open: number): void {
    const { streamsAtOnce, streams } = LIMITS;
    if (open >= streamsAtOnce) throw exceeded(`a cluster may have at most ${streamsAtOnce} streams open`);
    if (this.#opened.take(cluster)) return;
    throw exceeded(`a cluster may open ${streams.burst} streams in a row, and then ${streams.perSecond} a second`);
  }

  /** Passes on what keeps the limits. A stream that is too fast is read more slowly, and loses nothing. */
  read(call: Inflow, { unpack, receive, end, signal }: Reader): void {
    const [messages, bytes] = [new RateLimiter(LIMITS.messages), new RateLimiter(LIMITS.bytes)];
    const silent = `a stream must begin with a Hello within ${HELLO_TIMEOUT_MS / 1000} s`;
    let timer = setTimeout(() => end(new Refusal(status.DEADLINE_EXCEEDED, silent)), HELLO_TIMEOUT_MS);
    signal.addEventListener("abort", () => clearTimeout(timer));
    call.on("data", (request) => {
      if (signal.aborted) return;
      clearTimeout(timer);
      try {
        const whole = unpack(request);
        const count = whole?.message?.$case === "digest" && whole.message.value.last ? DIGEST_COST : 1;
        const waitMs = Math.max(messages.borrow(count), bytes.borrow(costInBytes(request)));
        if (waitMs > 0) {
          call.pause();
          timer = setTimeout(() => call.resume(), waitMs);
        }
        if (whole) receive(withinLimits(whole));
      } catch (error) {
        end(error);
      }
    });
  }
}
