import type { ClusterStatus } from "../../kube/api/cluster.ts";
import { findCondition, isTrue } from "../../kube/meta/conditions.ts";
import { DUPLICATE } from "../controllers/clusters/status.ts";
import { CONTENDER_TIMEOUT_MS, VACANCY_MS } from "../timings.ts";

/**
 * Who gets a cluster's stream when two agents have its credentials.
 *
 * A successor and a clone say the same, since a clone has copied everything. Only the incumbent tells them apart: a
 * predecessor falls silent. So a newcomer names itself in the status as the contender, and the incumbent's replica
 * answers there, by giving way or by calling it a duplicate. Each replica times this on its own clock.
 *
 * The status has room for one contender. A duplicate remembers its verdict in its own cluster, so the verdict outlasts
 * a restart, and the room can go to the next newcomer.
 */

/** A stream that is not served yet, as its own replica sees it. */
export interface Newcomer {
  readonly replica: string;
  readonly instance: string;
  /** Whether its agent remembers having been called a duplicate. */
  readonly wasDuplicate: boolean;
  readonly healthy: boolean;
  /** Whether this replica serves another stream of the cluster. */
  readonly hasIncumbent: boolean;
  /** For how long the status has named it as the contender. */
  readonly contendedMs: number;
  /** For how long the status has shown no connection. */
  readonly vacantMs: number;
}

export function isDuplicate(status: ClusterStatus | undefined, instance: string): boolean {
  return status?.contender?.instance === instance && isTrue(status.conditions, DUPLICATE);
}

/** `contend` means that the status should name it as the contender, through this replica. */
export function decideClaim(status: ClusterStatus | undefined, newcomer: Newcomer): "claim" | "contend" | "wait" {
  const { replica, instance, wasDuplicate, healthy, hasIncumbent, contendedMs, vacantMs } = newcomer;
  const { connection, contender, conditions } = status ?? {};
  const hasRival = contender !== undefined && contender.instance !== instance;
  if (isDuplicate(status, instance) || (wasDuplicate && connection?.instance !== instance)) {
    if (!connection && vacantMs >= VACANCY_MS) return "claim";
    return hasRival ? "wait" : "contend";
  }
  if (!connection?.instance || connection.instance === instance) return "claim";
  if (connection.replica === replica && !hasIncumbent) return "claim";
  // An agent that is cut off from its API server cannot learn that its standby has taken the Lease.
  if (!healthy) return "wait";
  if (findCondition(conditions, "Ready")?.status === "False") return "claim";
  if (hasRival) return isTrue(conditions, DUPLICATE) ? "contend" : "wait";
  return connection.replica !== replica && contendedMs >= CONTENDER_TIMEOUT_MS ? "claim" : "contend";
}
