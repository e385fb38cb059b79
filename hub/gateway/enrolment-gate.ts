import { status } from "@grpc/grpc-js";
import { Allowance } from "../server/allowance.ts";
import { Refusal } from "../server/refusal.ts";

const UNKNOWN = { perSecond: 5, burst: 20 };
const A_TOKEN = { perSecond: 1, burst: 10 };
const IN_ALL = { perSecond: 50, burst: 100 };

/**
 * Decides which attempts to enrol may reach the API server. It goes by the token and never by the address, which a
 * whole fleet may share with a stranger.
 */
export class EnrolmentGate {
  readonly #unknown = new Allowance(UNKNOWN);
  readonly #aToken = new Allowance(A_TOKEN);
  readonly #inAll = new Allowance(IN_ALL);

  /** `id` is that of a token known to be genuine. Any other may be too new for the cache, so a few are looked up. */
  refusalOf(id: string | undefined, nowMs?: number): Refusal | undefined {
    const over = (perSecond: number, what: string): Refusal =>
      new Refusal(status.RESOURCE_EXHAUSTED, `the limit of ${perSecond} a second on ${what} is reached; try again`);
    if (id === undefined) return this.#unknown.take("", nowMs) ? undefined : over(UNKNOWN.perSecond, "unknown tokens");
    if (!this.#aToken.take(id, nowMs)) return over(A_TOKEN.perSecond, "tries of one token");
    return this.#inAll.take("", nowMs) ? undefined : over(IN_ALL.perSecond, "enrolments");
  }
}
