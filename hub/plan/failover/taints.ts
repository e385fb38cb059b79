import { type Cluster, isReady, type Taint } from "../../../kube/api/cluster.ts";
import { TaintKey } from "../../../kube/api/keys.ts";
import { type Condition, findCondition, timestamp } from "../../../kube/meta/conditions.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import type { Clock } from "../../model/snapshot.ts";
import { LOSS_SETTLE_MS, LOST_TOGETHER_MS } from "../../timings.ts";

const SUSPECTED = "hub-suspected";

/** Whether the hub itself sets and removes this taint. */
export function isHealthTaint({ key }: Taint): boolean {
  return key === TaintKey.notReady || key === TaintKey.unreachable;
}

export function isSuspected({ spec }: Cluster): boolean {
  return spec?.taints?.some((taint) => isHealthTaint(taint) && taint.value === SUSPECTED) ?? false;
}

function illness({ metadata, spec, status }: Cluster): Condition | undefined {
  const ready = findCondition(status?.conditions, "Ready");
  return spec?.registrationId && !metadata.deletionTimestamp && ready?.status !== "True" ? ready : undefined;
}

/** Whether a Cluster's change can alter any taint. A new connection or new facts cannot, and a large fleet has many. */
export function bearsOnTaints(after: Cluster | undefined, before: Cluster | undefined): boolean {
  const inputsOf = (cluster: Cluster | undefined): unknown =>
    cluster && [{ ...cluster.metadata, resourceVersion: undefined }, cluster.spec, cluster.status?.conditions];
  return !jsonEqual(inputsOf(after), inputsOf(before));
}

/** The clusters that vanished together with more than half of those that were there. */
export function vanishedAtOnce(clusters: readonly Cluster[]): Set<string> {
  const ready = clusters.filter(isReady).length;
  const lost = clusters.flatMap((cluster) => {
    const { status, lastTransitionTime = "" } = illness(cluster) ?? {};
    return status === "Unknown" ? { name: cluster.metadata.name, atMs: Date.parse(lastTransitionTime) } : [];
  });
  const company = (atMs: number): number =>
    lost.filter((each) => Math.abs(each.atMs - atMs) <= LOST_TOGETHER_MS).length;
  // Times are whole seconds, so even a large fleet has few. One cluster alone is no sign of trouble at the hub.
  const groups = [...Map.groupBy(lost, ({ atMs }) => atMs)].filter(([atMs]) => company(atMs) > Math.max(ready, 1));
  return new Set(groups.flatMap(([, together]) => together.map(({ name }) => name)));
}

/** The taints that a cluster should have, and when to look again. */
export function planTaints(
  cluster: Cluster,
  isHubSuspected: boolean,
  { nowMs, judgingFromMs }: Clock,
): { taints: Taint[]; recheckAtMs?: number } {
  const now = timestamp(new Date(nowMs));
  const all = cluster.spec?.taints ?? [];
  // A toleration's seconds count from this time.
  const others = all
    .filter((taint) => !isHealthTaint(taint))
    .map((taint) => (taint.effect === "NoExecute" ? { ...taint, timeAdded: taint.timeAdded ?? now } : taint));
  const ready = illness(cluster);
  if (!ready) return { taints: others };

  const held = all.find(isHealthTaint);
  const settledMs = Date.parse(ready.lastTransitionTime) + LOSS_SETTLE_MS;
  const dueMs = isHubSuspected ? (held ? 0 : settledMs) : Math.max(settledMs, judgingFromMs);
  if (nowMs < dueMs) return { taints: held ? [...others, held] : others, recheckAtMs: dueMs };
  const key = ready.status === "Unknown" ? TaintKey.unreachable : TaintKey.notReady;
  const verdict = isHubSuspected
    ? ({ value: SUSPECTED, effect: "NoSchedule" } as const)
    : ({ effect: "NoExecute" } as const);
  return {
    taints: [...others, { key, ...verdict, timeAdded: (held?.effect === verdict.effect && held.timeAdded) || now }],
  };
}
