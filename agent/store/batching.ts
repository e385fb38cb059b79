/** Writes are at least this far apart, so that changes share them. */
const MIN_GAP_MS = 200;
/** In a burst they are up to this far apart, until the orders pause. */
const BURST_GAP_MS = 1_000;
const PAUSE_MS = 300;
/** A write that so many Works waited for shows a burst. */
const BURST_SIZE = 3;
/** Notes wait until a burst has been over for this long, but no longer than the limit. */
const NOTES = { calmMs: 3_000, limitMs: 30_000 };

/** Decides when the store is written next. */
export class Batching {
  #wroteAtMs = Number.NEGATIVE_INFINITY;
  #askedAtMs = Number.NEGATIVE_INFINITY;
  #isBurst = false;
  #burstAtMs = Number.NEGATIVE_INFINITY;

  /** One more Work waits for a write. An urgent one does not wait for the rest of a burst. */
  ask(isUrgent: boolean, nowMs: number = performance.now()): void {
    this.#askedAtMs = nowMs;
    if (isUrgent) this.#isBurst = false;
  }

  /** 0 means "write now", and counts as a write for `waiting` Works. Otherwise, how long to wait. */
  reserve(waiting: number, nowMs: number = performance.now()): number {
    const burstEndMs = this.#isBurst ? Math.min(this.#wroteAtMs + BURST_GAP_MS, this.#askedAtMs + PAUSE_MS) : 0;
    const waitMs = Math.max(this.#wroteAtMs + MIN_GAP_MS, burstEndMs) - nowMs;
    if (waitMs > 0) return Math.ceil(waitMs);
    this.#wroteAtMs = nowMs;
    this.#isBurst = waiting >= BURST_SIZE;
    if (this.#isBurst) this.#burstAtMs = nowMs;
    return 0;
  }

  /** How much longer notes should wait, the oldest of which was made at `sinceMs`. */
  notesWaitMs(sinceMs: number, nowMs: number = performance.now()): number {
    return Math.max(0, Math.ceil(Math.min(this.#burstAtMs + NOTES.calmMs, sinceMs + NOTES.limitMs) - nowMs));
  }
}
