import type { Binding } from "../../../kube/api/binding.ts";
import { boundIdentity } from "../../../kube/api/binding.ts";
import type { Cluster } from "../../../kube/api/cluster.ts";
import { isReady } from "../../../kube/api/cluster.ts";
import { Annotation, Label } from "../../../kube/api/keys.ts";
import { shortHash } from "../../../kube/api/names.ts";
import type { ResourceSelector } from "../../../kube/api/propagation-policy.ts";
import { rolledIdentity } from "../../../kube/api/rollout.ts";
import { manifestsIn } from "../../../kube/api/work.ts";
import type { Interpreter } from "../../../kube/kinds/interpreter.ts";
import { findCondition } from "../../../kube/meta/conditions.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { groupKind, keyOf, type ObjectMeta, splitIdentity } from "../../../kube/meta/objects.ts";
import { changedKey, type Indexer, latest } from "../../../kube/runtime/cache.ts";
import { Controller } from "../../../kube/runtime/controller.ts";
import type { Priority } from "../../../kube/runtime/turns.ts";
import { removalOf } from "../../model/removal.ts";
import { isReserved } from "../../model/template.ts";
import {
  allUses,
  bindingKeyOf,
  clusterOf,
  isApplied,
  isUpToDate,
  specOf,
  templateOf,
  type WorkEntry,
  workloadNamespaces,
} from "../../model/work.ts";
import { isDrained } from "../../plan/failover/causes.ts";
import { isHealthTaint } from "../../plan/failover/taints.ts";
import { selects } from "../../plan/match.ts";
import type { Plan } from "../../plan/model.ts";
import { unknownClusters } from "../../plan/schedule/affinity.ts";
import type { Catalog } from "../../state/catalog.ts";
import type { Need } from "../../state/template-store.ts";
import { byTemplate } from "../../state/work-cache.ts";
import type { Ports, Propagator } from "./propagator.ts";

type Policy = { metadata: ObjectMeta; spec: { resourceSelectors?: readonly ResourceSelector[] } };

const byRevisionOwner: Indexer<Binding> = (binding) =>
  binding.spec.requiredBy ? [shortHash(boundIdentity(binding))] : [];

const leavingHolders =
  (interpreter: Interpreter): Indexer<WorkEntry> =>
  (work) => {
    const manifests = removalOf(work) && templateOf(work) ? manifestsIn(specOf(work)) : [];
    return manifests.some((each) => interpreter.rulesOf(each).holdsOthers) ? ["leaving"] : [];
  };

/** Whether anything but the status may have changed. */
function declarationChanged(
  after: { metadata: ObjectMeta } | undefined,
  before: { metadata: ObjectMeta } | undefined,
): boolean {
  if (!after || !before) return true;
  const [a, b] = [after.metadata, before.metadata];
  if (a.uid !== b.uid || a.generation !== b.generation || a.deletionTimestamp !== b.deletionTimestamp) return true;
  return !jsonEqual([a.labels, a.annotations], [b.labels, b.annotations]);
}

/** The taints of ill health are left out: they concern only the watchful. */
function affectsPlacement(after: Cluster | undefined, before: Cluster | undefined): boolean {
  if (!after || !before) return true;
  const traits = ({ metadata: { uid, labels, annotations, deletionTimestamp }, spec, status }: Cluster): unknown => {
    const taints = spec?.taints?.filter((taint) => !isHealthTaint(taint)) ?? [];
    return [uid, labels, annotations, deletionTimestamp, { ...spec, taints }, status?.apiEnablements];
  };
  return !jsonEqual(traits(after), traits(before));
}

function healthChanged(after: Cluster | undefined, before: Cluster | undefined): boolean {
  return Boolean(after && before && (isReady(after) !== isReady(before) || declarationChanged(after, before)));
}

function isPlanned(plan: Plan | undefined, work: WorkEntry | undefined): boolean {
  const rendering = work && plan?.action === "sync" ? plan.works.get(clusterOf(work)) : undefined;
  if (!work || !rendering || "blocked" in rendering) return false;
  return !work.metadata.deletionTimestamp && isUpToDate(work, rendering);
}

function bringsDependencies(catalog: Catalog, work: WorkEntry): boolean {
  return Boolean(catalog.binding(bindingKeyOf(work) ?? "")?.spec.propagateDeps);
}

/** Every template that has a binding or a Work, or that a workload needs. */
function placedIdentities({ works, catalog }: Ports): Set<string> {
  return new Set([
    ...catalog.bindings.list().map(boundIdentity),
    ...works
      .list()
      .flatMap((work) => [templateOf(work) ?? [], bringsDependencies(catalog, work) ? allUses(work) : []].flat()),
  ]);
}

function neededKinds(hub: Ports): Need[] {
  const named = [
    ...hub.catalog.propagationPolicies.list().flatMap(({ spec }) => spec.resourceSelectors),
    ...hub.catalog.bindings.list().map(({ spec }) => spec.resource),
  ];
  return [
    { groupKind: "Namespace" },
    ...named.map((type) => ({ groupKind: groupKind(type), apiVersion: type.apiVersion })),
    ...Array.from(placedIdentities(hub), splitIdentity),
  ];
}

/** Decides which change calls for which template to be looked at again. A status write calls for none but the watchful. */
export async function connectTriggers(hub: Ports, propagator: Propagator): Promise<void> {
  const { signal } = hub.client;
  const { templates, catalog, outcomes } = hub;
  const { queue } = propagator;
  const byLeavingHolder = leavingHolders(hub.interpreter);

  const touchPlaced = (namespace?: string, priority?: Priority): void => {
    for (const binding of catalog.bindings.list()) {
      if (!namespace || binding.metadata.namespace === namespace) queue.add(boundIdentity(binding), priority);
    }
    if (namespace) return;
    // Each cluster has a reserved one.
    for (const template of templates.list("Namespace"))
      if (!isReserved(catalog.interpreter, template)) queue.add(template.identity, priority);
  };
  // Each of these walks over everything, so a burst of changes shares one walk.
  const walks: Record<string, () => void> = {
    kinds: () => templates.watch(neededKinds(hub)),
    placed: touchPlaced,
    watchful() {
      for (const identity of propagator.watchful) queue.add(identity);
    },
    // A Namespace or a CRD that is leaving waits for the Works inside it.
    holders() {
      for (const work of hub.works.find(byLeavingHolder, "leaving")) queue.add(templateOf(work) ?? "");
    },
    // Nothing announces the end of the templates whose kind is no longer served.
    unserved() {
      for (const identity of placedIdentities(hub)) if (!templates.isServed(identity)) queue.add(identity);
    },
    unscheduled() {
      for (const [identity, { conditions }] of outcomes.entries()) {
        const reason = findCondition(conditions, "Scheduled")?.reason;
        const isStuck = findCondition(conditions, "Evicted")?.reason === "NoReplacement";
        if (reason === "NoClusterFit" || reason === "MissingOverrides" || isStuck) queue.add(identity);
      }
    },
  };
  const chores = new Controller({
    name: "propagation-chores",
    workers: 1,
    log: hub.log,
    reconcile: async (walk) => walks[walk]?.(),
  });
  const touch = (identity: string, gone: boolean): void => {
    queue.add(identity);
    if (gone) chores.addAfter("kinds", 5_000);
    else if (!templates.cacheOf(splitIdentity(identity).groupKind)) chores.addAfter("kinds", 10);
  };

  templates.onChange((after, before) => {
    const { identity } = latest(after, before);
    if (!after && before) propagator.deleted.set(identity, before);
    const isAlike = after?.hash === before?.hash && after?.countOrigin === before?.countOrigin;
    if (isAlike && !declarationChanged(after, before)) return;
    // An edit or a deletion goes ahead of a backlog of new templates.
    queue.add(identity, before ? "urgent" : "normal");
    if (after?.metadata.deletionTimestamp && catalog.interpreter.rulesOf(after).isNamespace)
      touchPlaced(after.metadata.name);
  });
  templates.onSynced((kind) => {
    for (const identity of placedIdentities(hub)) {
      if (splitIdentity(identity).groupKind === kind) queue.add(identity);
    }
  });

  /** Touches what the policy selects, and what it selected before. An override without selectors selects all. */
  const touchSelected = (after: Policy | undefined, before: Policy | undefined, priority?: Priority): void => {
    for (const { metadata, spec } of [after ?? [], before ?? []].flat()) {
      const selectors = spec.resourceSelectors ?? [];
      if (selectors.length === 0) touchPlaced(metadata.namespace, priority);
      for (const [kind, ofKind] of Map.groupBy(selectors, groupKind)) {
        for (const template of templates.list(kind, metadata.namespace)) {
          if (ofKind.some((selector) => selects(selector, template))) queue.add(template.identity, priority);
        }
      }
    }
  };
  catalog.propagationPolicies.subscribe((after, before) => {
    chores.add("kinds");
    touchSelected(after, before);
    // To name a cluster that is not in the fleet may be meant, so it is no error.
    const message = after && unknownClusters(after, (name) => hub.clusters.get(name) !== undefined);
    if (message) hub.events.record(after, { type: "Warning", reason: "UnknownCluster", message });
  }, signal);
  catalog.overridePolicies.subscribe((after, before) => {
    chores.add("unscheduled");
    touchSelected(after, before, "urgent");
  }, signal);
  catalog.replicaSchedulingPolicies.subscribe((after, before) => touchSelected(after, before), signal);
  catalog.rollouts.policies.subscribe((after, before) => touchSelected(after, before), signal);
  catalog.editableKinds.onChange(() => chores.addAfter("placed", 20), signal);
  catalog.rollouts.rollouts.subscribe((after, before) => {
    if (declarationChanged(after, before))
      queue.add(rolledIdentity(latest(after, before)), before ? "urgent" : "normal");
    // Its progress decides which version of its configuration each cluster gets.
    const binding = catalog.bindingOf(rolledIdentity(latest(after, before)));
    for (const needed of binding ? catalog.requiredFor(keyOf(binding.metadata)) : [])
      queue.add(boundIdentity(needed), "urgent");
  }, signal);
  /** Touches the staged workloads that bring this object. */
  const touchStagedUsers = (needed: Binding | undefined): void => {
    for (const name of needed?.spec.requiredBy ?? []) {
      const user = catalog.binding(keyOf(name));
      if (user && catalog.rollouts.rolloutOf(boundIdentity(user))) queue.add(boundIdentity(user), "urgent");
    }
  };
  catalog.rollouts.revisions.subscribe((after, before) => {
    touchStagedUsers(
      catalog.bindings.find(byRevisionOwner, latest(after, before).metadata.labels?.[Label.revisionOf] ?? "")[0],
    );
  }, signal);
  hub.crds.subscribe((after, before) => {
    if (after && after.metadata.generation !== before?.metadata.generation) {
      for (const { identity } of templates.list(after.groupKind)) queue.add(identity);
    }
    if (!after) chores.addAfter("unserved", 200);
  }, signal);

  catalog.bindings.subscribe((after, before) => {
    if (!declarationChanged(after, before)) return;
    for (const binding of [before ?? [], after ?? []].flat()) {
      const planned = propagator.underWay.get(boundIdentity(binding))?.binding;
      const isOurs = !before && planned?.name === binding.metadata.name && jsonEqual(planned.spec, binding.spec);
      if (!isOurs) touch(boundIdentity(binding), !after);
    }
    // Its terms, and where it is placed, bear on what it needs.
    const key = changedKey(after, before);
    if (!after?.spec.propagateDeps && !before?.spec.propagateDeps) return;
    const needed = [...catalog.worksOfBinding(key).flatMap(allUses), ...catalog.requiredFor(key).map(boundIdentity)];
    for (const identity of new Set(needed)) touch(identity, false);
  }, signal);
  /** Touches what a Work has begun or ceased to use. */
  const touchUsed = (after: WorkEntry | undefined, before: WorkEntry | undefined): void => {
    const work = latest(after, before);
    if (!after || (before && !jsonEqual(after.livesIn, before.livesIn))) chores.addAfter("holders", 50);
    // While the workload had no Work in this cluster, all that it used before was kept for it.
    if (!before)
      for (const needed of catalog.requiredFor(bindingKeyOf(work) ?? "")) touch(boundIdentity(needed), false);
    if ([after, before].every((each) => !each || allUses(each).length === 0)) return;
    const [now, then] = [after, before].map((each) => new Set(each && allUses(each))) as [Set<string>, Set<string>];
    // A user that is applied again no longer counts as left behind.
    const isBack = after && before && isApplied(after) && !isApplied(before);
    for (const identity of isBack ? now.union(then) : now.symmetricDifference(then)) {
      if (bringsDependencies(catalog, work) || hub.works.find(byTemplate, identity).length > 0) touch(identity, false);
    }
  };
  hub.works.subscribe((after, before) => {
    touchUsed(after, before);
    // What a drain left in a cluster for the sake of its workloads may now follow them.
    const wasWorkload = before && workloadNamespaces(before).length > 0;
    if (wasWorkload && (!after || after.metadata.deletionTimestamp) && isDrained(hub.clusters.get(clusterOf(before))))
      chores.addAfter("watchful", 200);
    if (after?.metadata.annotations?.[Annotation.configVersion])
      touchStagedUsers(catalog.binding(bindingKeyOf(after) ?? ""));
    const identity = (before && templateOf(before)) ?? (after && templateOf(after));
    if (identity && isPlanned(propagator.underWay.get(identity), after) && declarationChanged(after, before)) return;
    if (identity && declarationChanged(after, before)) touch(identity, !after);
    else if (identity && propagator.watchful.has(identity)) queue.add(identity);
  }, signal);
  hub.clusters.subscribe((after, before) => {
    if (healthChanged(after, before)) chores.addAfter("watchful", 20);
    if (affectsPlacement(after, before)) chores.addAfter("placed", 20);
    // Free capacity never moves what is placed, but it may make room for what is not.
    else if (!jsonEqual(after?.status?.resourceSummary, before?.status?.resourceSummary))
      chores.addAfter("unscheduled", 200);
  }, signal);
  hub.discovery.onChange(() => {
    chores.add("kinds");
    chores.addAfter("unserved", 200);
  }, signal);

  chores.add("kinds");
  await chores.run(signal);
}
