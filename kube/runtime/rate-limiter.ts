export interface Rate {
  readonly perSecond: number;
  /** How many may come at once, after a quiet spell. */
  readonly burst: number;
}

/** A token bucket for each key. A key whose bucket is full again takes no memory. */
export class RateLimiter {
  readonly #gapMs: number;
  readonly #burstMs: number;
  /** When each bucket will be full. The one used longest ago comes first. */
  readonly #fullAtMs = new Map<string, number>();

  constructor({ perSecond, burst }: Rate) {
    this.#gapMs = 1_000 / perSecond;
    this.#burstMs = burst * this.#gapMs;
  }

  /** Whether one more fits. One that does not costs nothing. */
  take(key = "", nowMs: number = performance.now()): boolean {
    // Half a gap of slack absorbs rounding.
    if ((this.#fullAtMs.get(key) ?? nowMs) - nowMs + this.#gapMs / 2 > this.#burstMs) return false;
    this.borrow(1, key, nowMs);
    return true;
  }

  /** Takes `amount`, even where the bucket holds less. Returns how long it takes to pay off that debt. */
  borrow(amount: number, key = "", nowMs: number = performance.now()): number {
    for (const [each, atMs] of this.#fullAtMs) {
      if (atMs > nowMs) break;
      this.#fullAtMs.delete(each);
    }
    const owedMs = Math.max((this.#fullAtMs.get(key) ?? nowMs) - nowMs, 0) + amount * this.#gapMs;
    this.#fullAtMs.delete(key);
    this.#fullAtMs.set(key, nowMs + owedMs);
    return Math.max(owedMs - this.#burstMs, 0);
  }
}
