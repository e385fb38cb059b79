import { pause } from "../../kube/meta/timing.ts";
import { HANDOVER, POLL_MS } from "../timings.ts";

/** A replica that is stopping, and the clusters whose streams it holds. */
export interface Departing {
  served(): string[];
  /** Ends the cluster's stream, so that its agent dials again. */
  sendAway(cluster: string): void;
  /** Whether another replica has claimed the cluster. */
  hasMoved(cluster: string): boolean;
}

/** So many agents are between two replicas at a time. Each costs the other a TLS handshake and a write. */
export const MOVING_AT_ONCE = 32;

/**
 * Sends agents away as fast as other replicas claim them, and serves the rest meanwhile. It returns once the rest are
 * few enough to go at once, or no other replica takes them. Resolves with how many have moved.
 */
export async function handOver(replica: Departing, signal: AbortSignal): Promise<number> {
  const startedMs = performance.now();
  const sentAtMs = new Map<string, number>();
  let [moved, movedAtMs] = [0, startedMs];
  for (; !signal.aborted; await pause(POLL_MS, signal)) {
    const nowMs = performance.now();
    for (const [cluster, atMs] of sentAtMs) {
      const hasMoved = replica.hasMoved(cluster);
      if (hasMoved) [moved, movedAtMs] = [moved + 1, nowMs];
      // An agent on a slow link, or one that has died, gives its place to the next.
      if (hasMoved || nowMs >= atMs + HANDOVER.patienceMs) sentAtMs.delete(cluster);
    }
    const served = replica.served();
    const room = MOVING_AT_ONCE - sentAtMs.size;
    const isLate = nowMs >= Math.min(movedAtMs + HANDOVER.patienceMs, startedMs + HANDOVER.limitMs);
    if (served.length <= room || isLate) break;
    for (const cluster of served.slice(0, room)) {
      sentAtMs.set(cluster, nowMs);
      replica.sendAway(cluster);
    }
  }
  return moved;
}
