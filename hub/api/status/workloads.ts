import { type Binding, boundIdentity, failureIn, type TargetCluster } from "../../../kube/api/binding.ts";
import { Annotation, Label } from "../../../kube/api/keys.ts";
import { MULTI_CLUSTER_SERVICES } from "../../../kube/api/multi-cluster-service.ts";
import { CLUSTER_PROPAGATION_POLICIES, PROPAGATION_POLICIES } from "../../../kube/api/propagation-policy.ts";
import { ownerOf } from "../../../kube/api/scheduling.ts";
import { manifestIn } from "../../../kube/api/work.ts";
import type { KindRules, MemberStatus } from "../../../kube/kinds/rules.ts";
import { countReplicas } from "../../../kube/kinds/workload.ts";
import { findCondition } from "../../../kube/meta/conditions.ts";
import { dig, digCount, isObject } from "../../../kube/meta/json.ts";
import { compareText, describe, nameOfKey, type StringMap } from "../../../kube/meta/objects.ts";
import { lruCache } from "../../../kube/runtime/cache.ts";
import {
  Health,
  type ObjectRef,
  type Placement,
  type Replicas,
  type Workload,
} from "../../../proto/towline/v1/status.ts";
import { targetState } from "../../controllers/status/aggregate.ts";
import { isSuspended, targetsOf } from "../../model/binding.ts";
import { groupCauses } from "../../model/causes.ts";
import { removalOf } from "../../model/removal.ts";
import { specOf, statusIn, templateOf, type WorkEntry } from "../../model/work.ts";
import { replicasOf } from "../../plan/replicas.ts";
import { ROLLED_OUT } from "../../plan/rollout/outcome.ts";
import type { Catalog } from "../../state/catalog.ts";
import { bundleObjects, failedHook } from "./bundle-objects.ts";
import type { Caches } from "./listing.ts";
import {
  conditionViews,
  dateOf,
  healthView,
  leavingView,
  refView,
  revisionFinder,
  rolloutView,
  staleOf,
  uint32,
} from "./parts.ts";
import { whyNotReady } from "./symptoms.ts";

/** What a view needs of a Work's manifest. */
interface Declared {
  /** The rules by which it was read. */
  readonly rules: KindRules;
  readonly labels: StringMap;
  readonly replicas: number | undefined;
  /** The member may have chosen another count. */
  readonly yields: boolean;
}

/** By template and spec. Most Works of a template have the same spec, and a new status leaves it as it is. */
const declarations = lruCache<Declared>(20_000);

function declaredIn(work: WorkEntry, rules: KindRules): Declared {
  const key = `${templateOf(work)} ${work.specHash}`;
  const known = declarations.get(key);
  if (known?.rules === rules) return known;
  const manifest = manifestIn(specOf(work), templateOf(work) ?? "");
  const labels = dig(manifest, "metadata", "labels");
  const entries = Object.entries(isObject(labels) ? labels : {}).map(([key, value]) => [key, String(value)]);
  const yields =
    dig(manifest, "metadata", "annotations", Annotation.yieldsReplicas) !== undefined ||
    String(dig(labels, Label.retainReplicas)).toLowerCase() === "true";
  const declared = { rules, labels: Object.fromEntries(entries), replicas: replicasOf(manifest, rules), yields };
  declarations.set(key, declared);
  return declared;
}

function replicasView(
  rules: KindRules,
  desired: number | undefined,
  entry: Pick<MemberStatus, "status" | "health">,
): Replicas | undefined {
  const counts = (rules.countReplicas ?? countReplicas)(entry.status, desired, entry.health);
  return counts && { desired: uint32(counts.desired), ready: uint32(counts.ready), updated: uint32(counts.updated) };
}

function placementView(
  caches: Caches,
  binding: Binding,
  rules: KindRules,
  { name: cluster, replicas: scheduled }: TargetCluster,
  work: WorkEntry | undefined,
): Placement {
  const delivery = work && { uid: work.metadata.uid ?? "", generation: work.metadata.generation ?? 0 };
  const { entry, observed } = targetState(cluster, work, delivery);
  // Only the leader knows why a Work could not be written, as when an override fails. It says so in the binding.
  const blocked = failureIn(binding, cluster);
  const applied = entry.applied === true && !blocked;
  const status = entry.status ?? {};
  const declared = work && declaredIn(work, rules);
  const desired = (declared?.yields && digCount(status, "replicas")) || (declared?.replicas ?? scheduled);
  const replicas = replicasView(rules, desired, { status, health: entry.health ?? "Unknown" });
  const suspended = isSuspended(binding.spec, cluster) ? "dispatching is suspended" : undefined;
  const { causes, problem } = statusIn(work, work && templateOf(work)) ?? {};
  const unready = whyNotReady({ health: entry.health, observed, status, replicas, causes, problem }, rules);
  return {
    cluster,
    work: work?.metadata.name ?? "",
    applied,
    observed: applied && observed,
    health: healthView(entry.health),
    replicas,
    error: applied ? unready : (blocked ?? suspended ?? entry.appliedMessage ?? ""),
    stale: staleOf(caches.clusters.get(cluster)),
    tally: undefined,
    objects: [],
  };
}

/** An applied Bundle is as unwell as its worst object, which comes first. */
function withObjects(placement: Placement, parts: Pick<Placement, "tally" | "objects">): Placement {
  const [worst] = parts.objects;
  const why = worst?.ref && worst.error ? `${describe(worst.ref)}: ${worst.error}` : "";
  return { ...placement, ...parts, error: placement.applied ? why : placement.error };
}

function policyOf(binding: Binding): ObjectRef | undefined {
  const owner = ownerOf(binding);
  if (!owner) return undefined;
  const name = nameOfKey(owner);
  if (binding.metadata.annotations?.[Annotation.multiClusterServiceName])
    return refView({ ...MULTI_CLUSTER_SERVICES, ...name });
  return refView({ ...(name.namespace ? PROPAGATION_POLICIES : CLUSTER_PROPAGATION_POLICIES), ...name });
}

function sumReplicas(placements: readonly Placement[], declared: number | undefined): Replicas | undefined {
  const counted = placements.flatMap(({ replicas }) => replicas ?? []);
  if (counted.length === 0)
    return declared === undefined ? undefined : { desired: uint32(declared), ready: 0, updated: 0 };
  const sum = (field: keyof Replicas): number => uint32(counted.reduce((total, each) => total + each[field], 0));
  return { desired: sum("desired"), ready: sum("ready"), updated: sum("updated") };
}

export function overallHealth(placements: readonly Placement[]): Health {
  for (const worst of [Health.HEALTH_UNHEALTHY, Health.HEALTH_PROGRESSING]) {
    if (placements.some(({ health }) => health === worst)) return worst;
  }
  const isHealthy = placements.length > 0 && placements.every(({ health }) => health === Health.HEALTH_HEALTHY);
  return isHealthy ? Health.HEALTH_HEALTHY : Health.HEALTH_UNKNOWN;
}

/** A binding, with what its Works say now. Only the leader caches templates, so the labels are those of a Work. */
export function workloadView(
  caches: Caches,
  catalog: Pick<Catalog, "content" | "interpreter" | "worksOf" | "rollouts">,
  binding: Binding,
): Workload {
  const { metadata, spec, status } = binding;
  const rules = catalog.interpreter.rulesOf(spec.resource);
  const identity = boundIdentity(binding);
  const works = catalog.worksOf(identity);
  const rollout = catalog.rollouts.rolloutOf(identity)?.status;
  const revisionOf = rollout && revisionFinder(rollout);
  const targets = targetsOf(spec);
  const placements = targets.map((target) => {
    const work = works.get(target.name);
    const placement = { ...placementView(caches, binding, rules, target, work), revision: revisionOf?.(target.name) };
    return work?.content ? withObjects(placement, bundleObjects(catalog, work, targets.length)) : placement;
  });
  const labelled = targets.map(({ name }) => works.get(name)).find(Boolean);
  const health = overallHealth(placements);
  // Until the leader has spoken of this generation, the Works may be those of the last one.
  const fullyApplied = findCondition(status?.conditions, "FullyApplied");
  const isCarriedOut = fullyApplied?.status === "True" && fullyApplied.observedGeneration === metadata.generation;
  const runIn = ({ cluster }: Placement): string | undefined =>
    rules.runState?.(statusIn(works.get(cluster), identity)?.status);
  const failed = placements.find(
    (each) => (each.observed && runIn(each) === "Failed") || failedHook(works.get(each.cluster)),
  );
  return {
    ref: refView({ ...spec.resource, namespace: metadata.namespace }),
    labels: labelled ? declaredIn(labelled, rules).labels : {},
    policy: policyOf(binding),
    binding: metadata.name,
    conditions: conditionViews(status?.conditions),
    health,
    replicas: sumReplicas(placements, spec.replicas),
    placements,
    ready:
      isCarriedOut &&
      (!rollout || rollout.phase === "Complete") &&
      (rollout !== undefined || findCondition(status?.conditions, ROLLED_OUT)?.status !== "False") &&
      !metadata.deletionTimestamp &&
      findCondition(status?.conditions, "Scheduled")?.status !== "False" &&
      health === Health.HEALTH_HEALTHY &&
      placements.every((each) => each.observed && !each.stale && runIn(each) !== "Unfinished"),
    failure: failed ? `it failed in ${failed.cluster}: ${failed.error}` : "",
    causes: groupCauses(targets.map(({ name }) => works.get(name))).map((each) => ({
      ...each,
      object: each.object ?? "",
    })),
    created: dateOf(metadata.creationTimestamp),
    rollout: rollout && rolloutView(rollout),
    leaving: [...works.values()]
      .flatMap((work) => {
        const removal = removalOf(work);
        return removal ? leavingView(work, removal) : [];
      })
      .sort((a, b) => compareText(a.cluster, b.cluster)),
  };
}
