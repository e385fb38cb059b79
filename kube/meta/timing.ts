import { setImmediate as nextTurn } from "node:timers/promises";

export interface Backoff {
  readonly baseMs: number;
  readonly maxMs: number;
}

/** The longest wait after so many failures in a row: it doubles each time. */
export function backoffMs({ baseMs, maxMs }: Backoff, failures: number): number {
  return Math.min(maxMs, baseMs * 2 ** Math.max(failures - 1, 0));
}

/** Anywhere from nothing up to the backoff, so that a fleet does not return in step. */
export function fullJitterMs(backoff: Backoff, failures: number): number {
  return Math.random() * backoffMs(backoff, failures);
}

const MAX_TIMER_MS = 2 ** 31 - 1;

/** Waits, at most 24 days, and returns early when `signal` ends. It never rejects. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve();
    };
    // The global timer, because that is the one which the simulation replaces.
    const timer = setTimeout(end, Math.min(Math.max(ms, 0), MAX_TIMER_MS));
    signal.addEventListener("abort", end);
  });
}

export function aborted(signal: AbortSignal): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => signal.addEventListener("abort", () => resolve(), { once: true }));
}

/** Settles as `work` does, or rejects once `signal` ends. The work itself goes on. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** Runs `each` on every item, `limit` at a time. One failure stops no other item; all failures are returned. */
export async function forEachBounded<T>(
  items: readonly T[],
  limit: number,
  each: (item: T) => Promise<unknown>,
): Promise<{ item: T; error: unknown }[]> {
  const failures: { item: T; error: unknown }[] = [];
  const queue = items.values();
  const worker = async (): Promise<void> => {
    for (const item of queue) {
      try {
        await each(item);
      } catch (error) {
        failures.push({ item, error });
      }
    }
  };
  await Promise.all(Array.from({ length: Math.min(limit, items.length) }, worker));
  return failures;
}

/** The same, but once every item has had its turn it rejects with the first failure. */
export async function forEachOrThrow<T>(
  items: readonly T[],
  limit: number,
  each: (item: T) => Promise<unknown>,
): Promise<void> {
  const [failure] = await forEachBounded(items, limit, each);
  if (failure) throw failure.error;
}

/** A server accepts one connection in each turn of the event loop, so a long turn soon has a fleet's dials time out. */
const SLICE_MS = 10;

/** Since when promises have kept the process busy without a break. All controllers share this, as they do the thread. */
let busySinceMs: number | undefined;
let turn: Promise<void> | undefined;

/**
 * A backlog that needs no request would hold up every ping and Lease until it is done. So between two items, a worker
 * awaits what this returns, if anything. A timer would not do: Node runs all that fall due before it reads a socket.
 */
export function turnIfDue(): Promise<void> | undefined {
  if (turn) return turn;
  if (busySinceMs === undefined) {
    busySinceMs = performance.now();
    // This runs once no promise has anything left to do.
    process.nextTick(() => {
      busySinceMs = undefined;
    });
  }
  if (performance.now() < busySinceMs + SLICE_MS) return undefined;
  turn = nextTurn().then(() => {
    turn = undefined;
  });
  return turn;
}

/** For a long computation to call between its steps. Now and then, it lets the event loop run. */
export function timeSlicer(signal: AbortSignal): () => Promise<void> {
  return async () => {
    await turnIfDue()?.then(() => signal.throwIfAborted());
  };
}
