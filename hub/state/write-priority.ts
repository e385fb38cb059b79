import { ANSWER_DELAY_MS, ANSWERS_QUIET_MS } from "../timings.ts";

/**
 * What a write waits for, until its deadline at the latest. Delivery goes before status, because both take the API
 * server's time.
 *
 * - `urgent` waits for nothing, and overtakes the keys that wait for a worker.
 * - `normal` waits for nothing.
 * - `batch` waits for its deadline, so that one write holds every change until then.
 * - `low` waits while a burst of Works is being delivered.
 * - `idle` waits while agents' answers to Works keep being stored.
 */
export type WriteRequest = { readonly priority: "urgent" | "normal" } | Deferrable;

export interface Deferrable {
  readonly priority: "batch" | "low" | "idle";
  readonly deadlineMs: number;
}

/** What the hub is busy with. */
export interface Load {
  readonly isBurst: boolean;
  /** The time since an agent's answer to a Work was last stored. */
  readonly quietMs: number;
}

/** How much longer a write must wait, which has waited for `waitedMs`. With 0 it goes now. */
export function writeDelayMs(request: WriteRequest, waitedMs: number, load: Load): number | "after the burst" {
  if (!("deadlineMs" in request) || waitedMs >= request.deadlineMs) return 0;
  const leftMs = request.deadlineMs - waitedMs;
  switch (request.priority) {
    case "batch":
      return leftMs;
    case "low":
      return load.isBurst ? "after the burst" : Math.min(Math.max(ANSWER_DELAY_MS - waitedMs, 0), leftMs);
    case "idle": {
      const untilQuietMs = ANSWERS_QUIET_MS - Math.min(waitedMs, load.quietMs);
      // Thousands may be waiting, so each is looked at ever more rarely.
      return untilQuietMs > 0 ? Math.min(Math.max(untilQuietMs, waitedMs / 2), leftMs) : 0;
    }
  }
}
