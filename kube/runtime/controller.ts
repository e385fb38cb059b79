import { causeOf, hasStatus, messageOf, TerminalError } from "../meta/errors.ts";
import { aborted, type Backoff, turnIfDue } from "../meta/timing.ts";
import type { Logger } from "../telemetry/log.ts";
import { reconcileSeconds, reconciles, trackQueue } from "../telemetry/metrics.ts";
import { type QueueOptions, WorkQueue } from "./queue.ts";

/** runtime/ holds what controllers are built from: informers and their caches, the work queue, and leader election. */

export interface Requeue {
  readonly afterMs: number;
}

export interface ControllerOptions extends QueueOptions {
  /** Appears in logs and as a metric label. */
  readonly name: string;
  readonly workers: number;
  readonly log: Logger;
  readonly backoff?: Backoff;
  /** Brings one key to its wanted state. A rejection is retried with backoff, unless it holds a TerminalError. */
  // biome-ignore lint/suspicious/noConfusingVoidType: most reconcilers return nothing
  readonly reconcile: (key: string) => Promise<Requeue | undefined | void>;
}

/** A queue with workers. It alone retries, logs and counts. */
export class Controller extends WorkQueue {
  readonly #options: ControllerOptions;

  constructor(options: ControllerOptions) {
    super(options.backoff ?? { baseMs: 25, maxMs: 15_000 }, options);
    this.#options = options;
  }

  /** Resolves once `signal` has ended and every worker has finished its key. */
  async run(signal: AbortSignal): Promise<void> {
    const untrack = trackQueue(this.#options.name, this);
    const workers = Array.from({ length: this.#options.workers }, () => this.#work(signal));
    await aborted(signal);
    this.close();
    await Promise.all(workers);
    untrack();
  }

  async #work(signal: AbortSignal): Promise<void> {
    for (let key = await this.take(); key !== undefined; key = await this.take()) {
      await this.#process(key, signal);
      const turn = turnIfDue();
      if (turn) await turn;
    }
  }

  async #process(key: string, signal: AbortSignal): Promise<void> {
    const { name: controller, log, reconcile } = this.#options;
    const stopTimer = reconcileSeconds.startTimer({ controller });
    try {
      const requeue = await reconcile(key);
      this.forget(key);
      if (requeue) this.addAfter(key, requeue.afterMs);
      reconciles.inc({ controller, result: "ok" });
    } catch (error) {
      if (signal.aborted) return;
      const terminal = causeOf(error, TerminalError) !== undefined;
      if (terminal) this.forget(key);
      const failures = terminal ? 1 : this.retry(key);
      // A conflict only says that our cache was a moment behind. A lasting failure is logged ever more rarely.
      const routine = (hasStatus(error, 409) && failures < 4) || !Number.isInteger(Math.log2(failures));
      log[routine ? "debug" : "warn"]({ controller, key, failures, error: messageOf(error) }, "reconcile failed");
      reconciles.inc({ controller, result: terminal ? "terminal" : "retry" });
    } finally {
      stopTimer();
      this.done(key);
    }
  }
}
