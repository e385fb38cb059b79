/** Statuses that wait are let through one at a time at this pace, so that they trickle but never stop. */
const TRICKLE_MS = 700;
/** So many unanswered Works are a burst, for as long as orders or answers keep coming. */
const BURST_SIZE = 24;
const LULL_MS = 1_200;

export interface Traffic {
  /** Whether templates are waiting to be turned into Works. */
  isDelivering(): boolean;
  /** Works that a connected agent has yet to answer. It may stop counting at `enough`. */
  unanswered(enough: number): number;
}

/** Keeps the answers to a burst of Works from taking the API server's time until the burst has been delivered. */
export class RightOfWay {
  readonly #traffic: Traffic;
  readonly #release: (key: string) => void;
  /** Answers to a change go before those to a new Work. */
  readonly #waiting = { changed: new Set<string>(), fresh: new Set<string>() };
  #movedAtMs = Number.NEGATIVE_INFINITY;
  #timer: NodeJS.Timeout | undefined;

  constructor(traffic: Traffic, release: (key: string) => void) {
    this.#traffic = traffic;
    this.#release = release;
  }

  /** A Work was ordered, or answered. */
  moved(): void {
    this.#movedAtMs = performance.now();
  }

  has(key: string): boolean {
    return this.#waiting.changed.has(key) || this.#waiting.fresh.has(key);
  }

  /** Whether the key has to wait. It is then released later. */
  holds(key: string, isFresh: boolean): boolean {
    if (this.has(key)) return true;
    if (!this.#isBurst()) return false;
    this.#waiting[isFresh ? "fresh" : "changed"].add(key);
    this.#timer ??= setInterval(() => this.#tick(), TRICKLE_MS);
    return true;
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  #isBurst(): boolean {
    const isMoving = performance.now() < this.#movedAtMs + LULL_MS;
    return isMoving && (this.#traffic.isDelivering() || this.#traffic.unanswered(BURST_SIZE) >= BURST_SIZE);
  }

  #tick(): void {
    const isBurst = this.#isBurst();
    for (const keys of Object.values(this.#waiting)) {
      for (const key of keys) {
        keys.delete(key);
        this.#release(key);
        if (isBurst) return;
      }
    }
    this.stop();
  }
}
