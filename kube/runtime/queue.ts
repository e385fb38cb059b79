import { type Backoff, backoffMs } from "../meta/timing.ts";
import { type Priority, Turns } from "./turns.ts";

export type { Priority };

export interface QueueOptions {
  /** Groups of keys, such as namespaces, take turns. Without it, all keys are one group. */
  readonly groupOf?: (key: string) => string;
  /** Within a group, a key of a higher rank goes first. Undefined while no key has a rank. */
  readonly rankOf?: (key: string) => number | undefined;
  /** The most workers that one group may hold, so that another finds one free however slow those keys are. */
  readonly share?: number;
}

/** A queue of keys. A key waits in it at most once, and is never with two workers at a time. */
export class WorkQueue {
  readonly #backoff: Backoff;
  readonly #groupOf: (key: string) => string;
  readonly #rankOf: QueueOptions["rankOf"];
  readonly #waiting: Turns;
  /** Keys that a worker holds, each with the priority at which it was added again meanwhile. */
  readonly #active = new Map<string, Priority | undefined>();
  readonly #timers = new Map<string, { dueMs: number; timer: NodeJS.Timeout }>();
  readonly #failures = new Map<string, number>();
  readonly #takers: ((key: string | undefined) => void)[] = [];
  #closed = false;

  constructor(backoff: Backoff, { groupOf = () => "", rankOf, share }: QueueOptions = {}) {
    this.#groupOf = groupOf;
    this.#rankOf = rankOf;
    this.#waiting = new Turns(share);
    this.#backoff = backoff;
  }

  /** Keys that wait for a worker, not counting delayed ones. */
  get depth(): number {
    return this.#waiting.size;
  }

  /** Keys that are with a worker. */
  get active(): number {
    return this.#active.size;
  }

  /** Whether the key waits for a worker or is with one. */
  has(key: string): boolean {
    return this.#active.has(key) || this.#waiting.has(key);
  }

  add(key: string, priority: Priority = "normal"): void {
    if (this.#closed) return;
    if (this.#active.has(key)) {
      if (this.#active.get(key) !== "urgent") this.#active.set(key, priority);
      return;
    }
    const rank = this.#rankOf?.(key);
    this.#waiting.add(key, priority, this.#groupOf(key), rank);
    // Keys that are added together must all be in line before an idle worker takes the first.
    if (rank === undefined) this.#wakeTaker();
    else queueMicrotask(() => this.#wakeTaker());
  }

  /** Adds again each key that is with a worker now. */
  repeatActive(): void {
    for (const key of this.#active.keys()) this.add(key);
  }

  /** Of several delays for one key, the shortest wins. A run of the key in the meantime cancels it. */
  addAfter(key: string, delayMs: number): void {
    const dueMs = Date.now() + delayMs;
    if (this.#closed || (this.#timers.get(key)?.dueMs ?? Number.POSITIVE_INFINITY) <= dueMs) return;
    this.#cancelTimer(key);
    const fire = (): void => {
      this.#timers.delete(key);
      this.add(key);
    };
    this.#timers.set(key, { dueMs, timer: setTimeout(fire, Math.min(Math.max(delayMs, 0), 2 ** 31 - 1)) });
  }

  /** Adds the key after its backoff, and returns how often it has failed in a row. */
  retry(key: string): number {
    const failures = (this.#failures.get(key) ?? 0) + 1;
    this.#failures.set(key, failures);
    this.addAfter(key, backoffMs(this.#backoff, failures) * (0.75 + Math.random() / 4));
    return failures;
  }

  /** Resets the key's backoff. */
  forget(key: string): void {
    this.#failures.delete(key);
  }

  /** The next key, or undefined once the queue is closed. Hand it back with `done`. */
  take(): Promise<string | undefined> {
    if (this.#closed) return Promise.resolve(undefined);
    const key = this.#waiting.shift();
    if (key !== undefined) return Promise.resolve(this.#activate(key));
    return new Promise((resolve) => this.#takers.push(resolve));
  }

  done(key: string): void {
    const again = this.#active.get(key);
    this.#active.delete(key);
    this.#waiting.done(key);
    if (again) this.add(key, again);
    this.#wakeTaker();
  }

  close(): void {
    this.#closed = true;
    for (const key of this.#timers.keys()) this.#cancelTimer(key);
    for (const taker of this.#takers.splice(0)) taker(undefined);
  }

  #wakeTaker(): void {
    const key = this.#takers.length > 0 ? this.#waiting.shift() : undefined;
    if (key !== undefined) this.#takers.shift()?.(this.#activate(key));
  }

  #activate(key: string): string {
    this.#cancelTimer(key);
    this.#active.set(key, undefined);
    return key;
  }

  #cancelTimer(key: string): void {
    clearTimeout(this.#timers.get(key)?.timer);
    this.#timers.delete(key);
  }
}
