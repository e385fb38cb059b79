/** Spaces out the writes of each key: the first after a quiet spell goes at once, and later ones wait their turn. */
export class Pacer {
  readonly #gapMs: number;
  /** Oldest first. */
  readonly #wroteAtMs = new Map<string, number>();

  constructor(gapMs: number) {
    this.#gapMs = gapMs;
  }

  /** 0 means "write now", and counts as a write. Otherwise, how long to wait before asking again. */
  reserve(key: string, nowMs: number = performance.now()): number {
    for (const [old, atMs] of this.#wroteAtMs) {
      if (atMs + this.#gapMs > nowMs) break;
      this.#wroteAtMs.delete(old);
    }
    const atMs = this.#wroteAtMs.get(key);
    if (atMs !== undefined) return Math.ceil(atMs + this.#gapMs - nowMs);
    this.#wroteAtMs.set(key, nowMs);
    return 0;
  }
}
