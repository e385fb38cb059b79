import type { Binding } from "../../kube/api/binding.ts";
import { type BindingSpec, boundIdentity } from "../../kube/api/binding.ts";
import type { Cluster, ClusterTraits } from "../../kube/api/cluster.ts";
import { memoryOf } from "../../kube/api/scheduling.ts";
import { type ConditionDraft, findCondition } from "../../kube/meta/conditions.ts";
import { jsonEqual } from "../../kube/meta/json.ts";
import { groupCheck } from "../model/affinity.ts";
import { isAttached, targetsOf } from "../model/binding.ts";
import { occupied } from "../model/peers.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import type { Template } from "../model/template.ts";
import { isHealthTaint } from "./failover/taints.ts";
import { overridesFor } from "./render/override/select.ts";
import { traitsReadBy } from "./render/reads.ts";
import { entryOf } from "./render/variable-text.ts";
import { apiObstacle } from "./schedule/filters.ts";

/**
 * Which plans a change of a Cluster can alter. In doubt, it can. Readiness, the taints of ill health and free capacity
 * are no part of this: each plan says for itself whether it follows those.
 */

export interface ClusterChange {
  readonly name: string;
  /** The Cluster before and after. One that joins or goes has only one state. */
  readonly states: readonly Cluster[];
  /** It joins, enrols, leaves or changes in a way that no other field here covers. */
  readonly isMembership: boolean;
  readonly isOfTaints: boolean;
  readonly isOfApis: boolean;
  /** The labels, annotations and parts of its location that differ, each by the name of its variable. */
  readonly traits: readonly string[];
}

function changedTraits(after: ClusterTraits, before: ClusterTraits): string[] {
  const entries = (["labels", "annotations"] as const).flatMap((map) => {
    const [now, then] = [after.metadata[map] ?? {}, before.metadata[map] ?? {}];
    return Object.keys({ ...now, ...then }).flatMap((key) => (now[key] === then[key] ? [] : `cluster.${map}.${key}`));
  });
  const fields = Object.entries({ provider: "provider", region: "region", zone: "zones" } as const).flatMap(
    ([name, field]) => (jsonEqual(after.spec?.[field], before.spec?.[field]) ? [] : `cluster.${name}`),
  );
  return [...entries, ...fields];
}

function membershipOf({ metadata: { uid, deletionTimestamp }, spec }: Cluster): unknown {
  const covered = { provider: undefined, region: undefined, zones: undefined, taints: undefined, link: undefined };
  return [uid, deletionTimestamp, { ...spec, ...covered }];
}

/** Undefined where the change can alter no plan. */
export function clusterChange(after: Cluster | undefined, before: Cluster | undefined): ClusterChange | undefined {
  const states = [before ?? [], after ?? []].flat();
  const differs = (read: (cluster: Cluster) => unknown): boolean =>
    !after || !before || !jsonEqual(read(after), read(before));
  const isMembership = differs(membershipOf);
  const isOfTaints = differs(({ spec }) => spec?.taints?.filter((taint) => !isHealthTaint(taint)) ?? []);
  const isOfApis = differs(({ status }) => status?.apiEnablements);
  const traits = after && before ? changedTraits(after, before) : [];
  if (!states[0] || !(isMembership || isOfTaints || isOfApis || traits.length > 0)) return undefined;
  return { name: states[0].metadata.name, states, isMembership, isOfTaints, isOfApis, traits };
}

/**
 * Whether some terms of placement may read one of these traits. Affinities, weights and spread constraints all name a
 * label by its key, and a field by its name. None reads annotations.
 */
function mayRead(terms: unknown, traits: readonly string[]): boolean {
  const text = JSON.stringify(terms ?? null);
  return traits.some((name) => {
    const { map, key } = entryOf(name) ?? { map: "spec", key: name.replace("cluster.", "") };
    return map !== "annotations" && text.includes(JSON.stringify(key));
  });
}

/** Whether the template's placement, peers, Tenants, rendering or rollout may read the traits that have changed. */
function readsTraits(
  hub: HubSnapshot,
  template: Template,
  spec: BindingSpec | undefined,
  changes: readonly ClusterChange[],
): boolean {
  const traits = [...new Set(changes.flatMap((change) => change.traits))];
  if (traits.length === 0) return false;
  // A finished rollout still records which approval each cluster needs.
  const rollout = hub.rollouts?.rolloutOf(template.identity)?.status;
  if (spec?.workloadAffinityGroups || (rollout && (rollout.phase !== "Complete" || rollout.guard))) return true;
  const weights = hub.replicaPolicies(template.metadata.namespace).map((policy) => policy.spec);
  const { claims } = hub.tenancyOf(template.metadata.namespace ?? (spec ? undefined : template.metadata.name));
  if (mayRead([spec?.placement, weights, claims.map((claim) => claim.spec.clusters)], traits)) return true;
  return traitsReadBy(hub, template, overridesFor(hub, template)).some((name) => traits.includes(name));
}

/** The changes of clusters that the template could be placed in, is in, is leaving, or is kept from going back to. */
function withinReach(hub: HubSnapshot, binding: Binding, changes: readonly ClusterChange[]): ClusterChange[] {
  const { spec } = binding;
  const { clusterAffinity, clusterAffinities } = spec.placement ?? {};
  // A dependency has no placement of its own, and is planned again when its users' Works come or go.
  const groups = isAttached(binding) ? [] : clusterAffinities?.length ? clusterAffinities : [clusterAffinity];
  const mismatches = groups.map((group) => groupCheck(group));
  const { fitting = [], others = [] } = Object.groupBy(changes, ({ states }) =>
    states.some((cluster) => mismatches.some((mismatch) => !mismatch(cluster))) ? "fitting" : "others",
  );
  if (others.length === 0) return fitting;
  const involved = new Set([
    ...targetsOf(spec).map(({ name }) => name),
    ...occupied(spec),
    ...hub.worksOf(boundIdentity(binding)).keys(),
    ...memoryOf(binding).left,
  ]);
  return [...fitting, ...others.filter(({ name }) => involved.has(name))];
}

/**
 * Whether these changes may alter what the plan for a placed template writes, or the reasons that it stores.
 * `conditions` are those of its last plan.
 */
export function mayAffect(
  hub: HubSnapshot,
  template: Template,
  conditions: readonly ConditionDraft[] | undefined,
  changes: readonly ClusterChange[],
): boolean {
  const binding = hub.bindingOf(template.identity);
  // A Namespace goes everywhere, whatever a cluster's taints and APIs.
  if (!binding) return changes.some((each) => each.isMembership) || readsTraits(hub, template, undefined, changes);

  // Where nothing fits, the message gives every cluster's reason.
  const scheduled = findCondition(conditions, "Scheduled");
  if (scheduled?.reason === "NoClusterFit") return true;
  // The binding of a template that is on hold may not show the placement that its policy asks for.
  const near = scheduled?.status === "True" ? withinReach(hub, binding, changes) : changes;
  const isOfItsApi = ({ isOfApis, states }: ClusterChange): boolean =>
    isOfApis && new Set(states.map((cluster) => apiObstacle(cluster, binding.spec.resource))).size > 1;
  return (
    near.some((each) => each.isMembership || each.isOfTaints || isOfItsApi(each)) ||
    readsTraits(hub, template, binding.spec, near)
  );
}
