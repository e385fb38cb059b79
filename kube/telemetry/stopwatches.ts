/** Times many waits at once, on this process's own monotonic clock. Only a wait in progress takes memory. */
export class Stopwatches {
  readonly #startedMs = new Map<string, number>();
  readonly #observe: (seconds: number) => void;

  constructor(observe: (seconds: number) => void) {
    this.#observe = observe;
  }

  keys(): Iterable<string> {
    return this.#startedMs.keys();
  }

  has(key: string): boolean {
    return this.#startedMs.has(key);
  }

  /** A wait that is in progress keeps its start. */
  start(key: string): void {
    if (!this.has(key)) this.#startedMs.set(key, performance.now());
  }

  /** Records the wait, if there is one. */
  stop(key: string): void {
    const startedMs = this.#startedMs.get(key);
    if (startedMs !== undefined) this.#observe((performance.now() - startedMs) / 1_000);
    this.cancel(key);
  }

  cancel(key: string): void {
    this.#startedMs.delete(key);
  }
}
