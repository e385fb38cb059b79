import { Shares } from "./shares.ts";

export interface PrecedenceOptions {
  /** How many of the tasks that give way may run at once. */
  readonly parallel: number;
  /** A task that has gone ahead for this long is waited for no longer. */
  readonly patienceMs: number;
}

/**
 * Lets a steady stream of tasks give way to occasional ones that use the same server. A task gives way only to those
 * that are under way when its turn comes, and not to later ones, so the stream slows down but never stops.
 */
export class Precedence {
  readonly #turns: Shares;
  readonly #patienceMs: number;
  /** When each task that goes ahead began, by a promise of its end. */
  readonly #ahead = new Map<Promise<void>, number>();

  constructor({ parallel, patienceMs }: PrecedenceOptions) {
    this.#turns = new Shares(parallel);
    this.#patienceMs = patienceMs;
  }

  /** Runs the task at once. */
  async ahead<T>(task: () => Promise<T>): Promise<T> {
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#ahead.set(promise, performance.now());
    try {
      return await task();
    } finally {
      this.#ahead.delete(promise);
      resolve();
    }
  }

  /** Each `line` has turns of its own. */
  behind<T>(task: () => Promise<T>, line = ""): Promise<T> {
    return this.#turns.run(line, async () => {
      if (this.#ahead.size > 0) await this.#giveWay();
      return task();
    });
  }

  async #giveWay(): Promise<void> {
    const recent = [...this.#ahead].filter(([, sinceMs]) => performance.now() < sinceMs + this.#patienceMs);
    const newestMs = recent.at(-1)?.[1];
    if (newestMs === undefined) return;
    const { promise: overdue, resolve } = Promise.withResolvers<void>();
    const timer = setTimeout(resolve, newestMs + this.#patienceMs - performance.now());
    await Promise.race([Promise.all(recent.map(([ended]) => ended)), overdue]);
    clearTimeout(timer);
  }
}
