import { InvalidArgumentError } from "commander";

export interface Rate {
  readonly perSecond: number;
  /** How many may come at once, after a quiet spell. */
  readonly burst: number;
}

export function parseCallRate(text: string): number {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new InvalidArgumentError("Expected a whole number from 1 to 999999.");
  return Number(text);
}

/** A token bucket for each key. A key whose bucket is full again takes no memory. */
export class Allowance {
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
    for (const [each, atMs] of this.#fullAtMs) {
      if (atMs > nowMs) break;
      this.#fullAtMs.delete(each);
    }
    const owedMs = Math.max((this.#fullAtMs.get(key) ?? nowMs) - nowMs, 0) + this.#gapMs;
    // Half a gap of slack absorbs rounding.
    if (owedMs > this.#burstMs + this.#gapMs / 2) return false;
    this.#fullAtMs.delete(key);
    this.#fullAtMs.set(key, nowMs + owedMs);
    return true;
  }
}
