import type { Cluster } from "../../../kube/api/cluster.ts";
import type { RolloutStatus } from "../../../kube/api/rollout.ts";
import type { Health as HealthWord } from "../../../kube/api/schema.ts";
import { findCondition, type Condition as StoredCondition } from "../../../kube/meta/conditions.ts";
import {
  type Condition,
  Health,
  type Leaving,
  type ObjectRef,
  type Rollout,
  type Stale,
} from "../../../proto/towline/v1/status.ts";
import { isHeld, type Removal } from "../../model/removal.ts";
import { clusterOf, type WorkEntry } from "../../model/work.ts";

/** The small messages that the views share. */

const HEALTHS: Readonly<Record<HealthWord, Health>> = {
  Healthy: Health.HEALTH_HEALTHY,
  Progressing: Health.HEALTH_PROGRESSING,
  Unhealthy: Health.HEALTH_UNHEALTHY,
  Unknown: Health.HEALTH_UNKNOWN,
};

export function healthView(health: HealthWord | undefined): Health {
  return HEALTHS[health ?? "Unknown"];
}

export function dateOf(time: string | undefined): Date | undefined {
  const ms = Date.parse(time ?? "");
  return Number.isNaN(ms) ? undefined : new Date(ms);
}

/** One stray number in a member's status must not make a whole answer unwritable. */
export function uint32(value: unknown): number {
  return typeof value === "number" && value > 0 ? Math.min(Math.floor(value), 2 ** 32 - 1) : 0;
}

export function refView(ref: { readonly [Field in keyof ObjectRef]?: unknown }): ObjectRef {
  const text = (value: unknown): string => (typeof value === "string" ? value : "");
  return {
    apiVersion: text(ref.apiVersion),
    kind: text(ref.kind),
    namespace: text(ref.namespace),
    name: text(ref.name),
  };
}

export function conditionViews(conditions: readonly StoredCondition[] = []): Condition[] {
  return conditions.map(({ type, status, reason, message, lastTransitionTime }) => ({
    type,
    status,
    reason: reason ?? "",
    message: message ?? "",
    lastTransitionTime: dateOf(lastTransitionTime),
  }));
}

export function rolloutView(status: RolloutStatus): Rollout {
  const {
    policy,
    phase,
    stage = "",
    revision,
    stableRevision,
    message,
    expired = false,
    clusterPolicy = false,
  } = status;
  return {
    policy,
    phase,
    stage,
    revision: uint32(revision),
    stableRevision: uint32(stableRevision),
    message,
    expired,
    clusterPolicy,
  };
}

/** Gives the revision that a rollout has a cluster on. */
export function revisionFinder({ clusters, stableRevision }: RolloutStatus): (cluster: string) => number {
  const revisions = new Map(clusters?.map(({ name, revision }) => [name, revision]));
  return (cluster) => uint32(revisions.get(cluster) ?? stableRevision);
}

/** Undefined while the cluster is Ready. One that is not in the fleet is stale since nobody knows when. */
export function staleOf(cluster: Cluster | undefined, nowMs: number = Date.now()): Stale | undefined {
  const ready = findCondition(cluster?.status?.conditions, "Ready");
  if (ready?.status === "True") return undefined;
  const since = dateOf(ready?.lastTransitionTime ?? cluster?.metadata.creationTimestamp);
  return { since, ageSeconds: uint32(since && (nowMs - since.getTime()) / 1_000) };
}

/** A message with every field at its default. */
export function blank<Message>(type: { decode(bytes: Uint8Array): Message }): Message {
  return type.decode(new Uint8Array());
}

export function leavingView(work: WorkEntry, { reason, message }: Removal, waitsUntil = ""): Leaving {
  return { cluster: clusterOf(work), reason, message, held: isHeld(work), waitsUntil };
}
