import { Counter, Gauge, Histogram } from "prom-client";

/** telemetry/ holds the logger, and the metrics that the hub and the agent both export. */

const LATENCY_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60];

export const reconciles = new Counter({
  name: "towline_reconciles_total",
  help: "Reconciles, by controller and result (ok, retry or terminal).",
  labelNames: ["controller", "result"],
});

export const reconcileSeconds = new Histogram({
  name: "towline_reconcile_duration_seconds",
  help: "How long one reconcile takes.",
  labelNames: ["controller"],
  buckets: LATENCY_BUCKETS,
});

export const informerRestarts = new Counter({
  name: "towline_informer_restarts_total",
  help: "Lists forced by a failed watch, by cause (expired or error).",
  labelNames: ["cause"],
});
for (const cause of ["expired", "error"]) informerRestarts.inc({ cause }, 0);

interface QueueLoad {
  readonly depth: number;
  readonly active: number;
}

const queues = new Map<QueueLoad, string>();

new Gauge({
  name: "towline_queue_depth",
  help: "Keys that wait for a worker.",
  labelNames: ["controller"],
  collect(): void {
    this.reset();
    for (const [queue, controller] of queues) this.inc({ controller }, queue.depth);
  },
});

new Gauge({
  name: "towline_queue_active",
  help: "Keys that a worker is reconciling.",
  labelNames: ["controller"],
  collect(): void {
    this.reset();
    for (const [queue, controller] of queues) this.inc({ controller }, queue.active);
  },
});

/** Reports a queue's load until the returned function is called. */
export function trackQueue(controller: string, queue: QueueLoad): () => void {
  queues.set(queue, controller);
  return () => queues.delete(queue);
}

/** Times many waits at once, on this process's own monotonic clock. Only a wait in progress takes memory. */
export class Stopwatches {
  readonly #startedMs = new Map<string, number>();
  readonly #observe: (seconds: number) => void;

  constructor(observe: (seconds: number) => void) {
    this.#observe = observe;
  }

  /** A wait that is in progress keeps its start. */
  start(key: string): void {
    if (!this.#startedMs.has(key)) this.#startedMs.set(key, performance.now());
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
