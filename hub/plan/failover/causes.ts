import type { BindingSpec, EvictionTask } from "../../../kube/api/binding.ts";
import { type Cluster, isReady, type Taint } from "../../../kube/api/cluster.ts";
import { TaintKey } from "../../../kube/api/keys.ts";
import type { Toleration } from "../../../kube/api/placement.ts";
import { isBundle } from "../../model/bundle.ts";
import type { Clock, HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import type { WorkEntry } from "../../model/work.ts";
import { tolerates } from "../schedule/filters.ts";
import { isHealthTaint } from "./taints.ts";

export type Terms = Pick<BindingSpec, "placement" | "failover">;

/** Why a workload should leave a cluster, and from when. */
export interface Cause extends Pick<EvictionTask, "reason" | "producer" | "gracePeriodSeconds"> {
  readonly message: string;
  readonly purgeMode: NonNullable<EvictionTask["purgeMode"]>;
  readonly dueMs: number;
}

/** Under `failover.cluster` without a toleration. It outlasts the restart of an agent's pod. */
const DEFAULT_TOLERATION_SECONDS = 20;
const HEALTH_TAINTS: Taint[] = [TaintKey.notReady, TaintKey.unreachable].map((key) => ({ key, effect: "NoExecute" }));

/** As in Kubernetes, the shortest counts. Infinity where it is tolerated for good, and undefined where not at all. */
function secondsFor(tolerations: readonly Toleration[], taints: readonly Taint[]): number | undefined {
  const matching = tolerations.filter((toleration) => taints.some((taint) => tolerates(toleration, taint)));
  return matching.length > 0 ? Math.min(...matching.map((each) => each.tolerationSeconds ?? Infinity)) : undefined;
}

/** Infinity where the policy has not asked to leave because of this taint. */
function patienceSeconds({ placement, failover }: Terms, taint: Taint): number {
  const tolerations = placement?.clusterTolerations ?? [];
  const own = secondsFor(tolerations, [taint]);
  if (own !== undefined) return own;
  if (!isHealthTaint(taint)) return failover?.cluster ? 0 : Infinity;
  // Seconds for one of the two taints also hold for the other.
  const other = secondsFor(tolerations, HEALTH_TAINTS) ?? Infinity;
  return other === Infinity && failover?.cluster ? DEFAULT_TOLERATION_SECONDS : other;
}

export function leavesLostClusters(terms: Terms): boolean {
  return HEALTH_TAINTS.some((taint) => patienceSeconds(terms, taint) < Infinity);
}

export const DRAINED = { reason: "Drained", message: "it is drained" } as const;

export function isDrained(cluster: Cluster | undefined): boolean {
  return cluster?.spec?.taints?.some(({ key, effect }) => key === TaintKey.drain && effect === "NoExecute") ?? false;
}

/** The causes that a cluster's taints give. A drain asks no policy, and outranks the others. */
export function taintCauses(terms: Terms, cluster: Cluster, { nowMs, judgingFromMs }: Clock): Cause[] {
  const purgeMode = terms.failover?.cluster?.purgeMode ?? "Gracefully";
  const cause = { purgeMode, producer: "TaintManager" };
  const taints = (cluster.spec?.taints ?? []).filter(({ effect }) => effect === "NoExecute");
  if (isDrained(cluster)) return [{ ...cause, ...DRAINED, dueMs: 0 }];
  return taints.flatMap((taint): Cause | [] => {
    if (isHealthTaint(taint) && isReady(cluster)) return [];
    const expiresMs = (taint.timeAdded ? Date.parse(taint.timeAdded) : nowMs) + patienceSeconds(terms, taint) * 1000;
    const dueMs = isHealthTaint(taint) ? Math.max(expiresMs, judgingFromMs) : expiresMs;
    const message = `its taint ${taint.key}:NoExecute is not tolerated any longer`;
    return dueMs < Infinity ? { ...cause, reason: "TaintUntolerated", message, dueMs } : [];
  });
}

export const APPLICATION_FAILURE = "ApplicationFailure";
const PURGE_MODES = { Immediately: "Directly", Graciously: "Gracefully" } as const;

export function applicationCauses({ failover }: Terms, unhealthySince: string | undefined, clock: Clock): Cause[] {
  if (!failover?.application || !unhealthySince) return [];
  const { decisionConditions, purgeMode = "Gracefully", gracePeriodSeconds } = failover.application;
  const { tolerationSeconds = 300 } = decisionConditions;
  return [
    {
      reason: APPLICATION_FAILURE,
      producer: "ApplicationFailover",
      message: `the workload was unhealthy there for ${tolerationSeconds} s`,
      purgeMode: purgeMode === "Immediately" || purgeMode === "Graciously" ? PURGE_MODES[purgeMode] : purgeMode,
      gracePeriodSeconds,
      dueMs: Math.max(Date.parse(unhealthySince) + tolerationSeconds * 1000, clock.judgingFromMs),
    },
  ];
}

/**
 * No manifest says which Services, roles or policies a pod relies on. So in a drain, an object that runs no pods stays
 * for as long as any workload of its namespace is in that cluster, or, for a cluster-scoped one, any workload at all.
 */
export function workloadsAround(hub: HubSnapshot, template: Template, cluster: string): readonly WorkEntry[] {
  const runsPods = isBundle(template)
    ? hub.worksOf(template.identity).get(cluster)?.podsIn.length
    : hub.interpreter.rulesOf(template).hasPods;
  return runsPods ? [] : hub.workloadsIn(cluster, template.metadata.namespace);
}
