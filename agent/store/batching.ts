import { STORE_BURST, STORE_GAP_MS, STORE_RECOVERABLE } from "../timings.ts";

/** A write that so many Works waited for shows a burst. */
const BURST_SIZE = 3;

/** Decides when the store is written next. */
export class Batching {
  #wroteAtMs = Number.NEGATIVE_INFINITY;
  #askedAtMs = Number.NEGATIVE_INFINITY;
  #isBurst = false;
  #burstAtMs = Number.NEGATIVE_INFINITY;
  /** By group, how many Works have asked for the next write. */
  readonly #asked = new Map<string, number>();
  /** The groups that made the last write a burst by themselves. */
  #bursting: readonly string[] = [];

  /** One more Work waits for a write. An urgent one does not wait for the rest of a burst, and none for another group's. */
  ask(isUrgent: boolean, nowMs: number = performance.now(), group = ""): void {
    this.#askedAtMs = nowMs;
    this.#asked.set(group, (this.#asked.get(group) ?? 0) + 1);
    const isBystander = this.#bursting.length > 0 && !this.#bursting.includes(group);
    if (isUrgent || isBystander) this.#isBurst = false;
  }

  /** 0 means "write now", and counts as a write for `waiting` Works. Otherwise, how long to wait. */
  reserve(waiting: number, nowMs: number = performance.now()): number {
    const burstEndMs = this.#isBurst
      ? Math.min(this.#wroteAtMs + STORE_BURST.limitMs, this.#askedAtMs + STORE_BURST.pauseMs)
      : 0;
    const waitMs = Math.max(this.#wroteAtMs + STORE_GAP_MS, burstEndMs) - nowMs;
    if (waitMs > 0) return Math.ceil(waitMs);
    this.#wroteAtMs = nowMs;
    this.#isBurst = waiting >= BURST_SIZE;
    this.#bursting = [...this.#asked].flatMap(([group, count]) => (count >= BURST_SIZE ? group : []));
    this.#asked.clear();
    if (this.#isBurst) this.#burstAtMs = nowMs;
    return 0;
  }

  /** Imported endpoints have changed. Until they come to rest, that counts as a burst for what is recoverable. */
  noteChurn(nowMs: number = performance.now()): void {
    this.#burstAtMs = nowMs;
  }

  /** How much longer recoverable changes should wait, the oldest of which was made at `sinceMs`. */
  recoverableWaitMs(sinceMs: number, nowMs: number = performance.now()): number {
    return Math.max(
      0,
      Math.ceil(Math.min(this.#burstAtMs + STORE_RECOVERABLE.calmMs, sinceMs + STORE_RECOVERABLE.limitMs) - nowMs),
    );
  }
}
