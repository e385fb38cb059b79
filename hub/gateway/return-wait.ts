import { awaitedUntilMs } from "../model/returns.ts";
import { START_GRACE_MS } from "../timings.ts";

/**
 * The wait for agents after a time in which this replica could serve nobody. A large fleet takes long to return, so
 * the wait goes on for as long as its clusters keep coming back. Times are those of `performance.now`.
 */
export class ReturnWait {
  #faultMs = 0;
  #untilMs = 0;

  /** When the replica was last unable to serve. */
  get faultMs(): number {
    return this.#faultMs;
  }

  begin(nowMs: number): void {
    this.#faultMs = nowMs;
    this.#untilMs = nowMs + START_GRACE_MS;
  }

  /** A cluster is claimed now, and before that at `claimedMs`. Only its first return prolongs the wait. */
  noteClaim(claimedMs: number | undefined, nowMs: number): void {
    if (this.leftMs(claimedMs, nowMs) > 0)
      this.#untilMs = Math.max(this.#untilMs, awaitedUntilMs(this.#faultMs, nowMs));
  }

  /** How much longer a cluster is waited for that was last claimed at `claimedMs`. */
  leftMs(claimedMs: number | undefined, nowMs: number): number {
    return (claimedMs ?? 0) > this.#faultMs ? 0 : Math.max(this.#untilMs - nowMs, 0);
  }
}
