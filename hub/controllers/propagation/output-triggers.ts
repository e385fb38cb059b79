import { type Binding, boundIdentity } from "../../../kube/api/binding.ts";
import { Annotation, Label } from "../../../kube/api/keys.ts";
import { shortHash } from "../../../kube/api/names.ts";
import { rolledIdentity } from "../../../kube/api/rollout.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { keyOf } from "../../../kube/meta/objects.ts";
import { changedKey, type Indexer, latest } from "../../../kube/runtime/cache.ts";
import { unschedulableIn } from "../../model/causes.ts";
import {
  allUses,
  bindingKeyOf,
  clusterOf,
  isApplied,
  isUpToDate,
  originOf,
  statusIn,
  templateOf,
  type WorkEntry,
  workloadNamespaces,
} from "../../model/work.ts";
import { exportOf } from "../../plan/exports.ts";
import { isDrained } from "../../plan/failover/causes.ts";
import type { Plan } from "../../plan/model.ts";
import { runChanged } from "../../plan/schedule/finished.ts";
import { byTemplate } from "../../state/work-cache.ts";
import { DEPARTURE_BATCH_MS, SWEEP_BATCH_MS } from "../../timings.ts";
import type { Ports, Propagator } from "./propagator.ts";
import { bringsDependencies } from "./sweeps.ts";
import { declarationChanged } from "./triggers.ts";

const byRevisionOwner: Indexer<Binding> = (binding) =>
  binding.spec.requiredBy ? [shortHash(boundIdentity(binding))] : [];

/** Whether the Work is just what the plan under way has written. */
function isPlanned(plan: Plan | undefined, work: WorkEntry | undefined): boolean {
  const rendering = work && plan?.action === "sync" ? plan.works.get(clusterOf(work)) : undefined;
  if (!work || !rendering || "blocked" in rendering) return false;
  return !work.metadata.deletionTimestamp && isUpToDate(work, rendering);
}

/** Whether the Work's status tells of pods that cannot be scheduled, or that its workload has finished. */
function isNewsToPlan(
  hub: Ports,
  identity: string,
  after: WorkEntry | undefined,
  before: WorkEntry | undefined,
): boolean {
  if (unschedulableIn(after) > 0) return true;
  const template = hub.templates.get(identity);
  const rules = template && hub.interpreter.rulesOf(template);
  if (!rules?.hasRun) return false;
  return runChanged(rules, statusIn(after, identity)?.status, statusIn(before, identity)?.status);
}

/**
 * Queues the templates that a change bears on, where propagation itself writes: in a binding, a Work, a rollout or a
 * revision. Someone may have edited it, or a dependency may follow from it. A Work's status queues only the plans that
 * follow health, and those that it brings news.
 */
export function watchOutputs(hub: Ports, propagator: Propagator): void {
  const { signal } = hub.client;
  const { catalog } = hub;
  const { queue, sweeps } = propagator;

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

  catalog.bindings.subscribe((after, before) => {
    if (!declarationChanged(after, before)) return;
    for (const binding of [before ?? [], after ?? []].flat()) {
      const planned = propagator.underWay.get(boundIdentity(binding))?.binding;
      const isOurs = !before && planned?.name === binding.metadata.name && jsonEqual(planned.spec, binding.spec);
      if (!isOurs) sweeps.touch(boundIdentity(binding), !after);
    }
    // Its terms, and where it is placed, bear on what it needs.
    const key = changedKey(after, before);
    if (!after?.spec.propagateDeps && !before?.spec.propagateDeps) return;
    const needed = [...catalog.worksOfBinding(key).flatMap(allUses), ...catalog.requiredFor(key).map(boundIdentity)];
    for (const identity of new Set(needed)) sweeps.touch(identity, false);
  }, signal);
  /** Touches what a Work has begun or ceased to use. */
  const touchUsed = (after: WorkEntry | undefined, before: WorkEntry | undefined): void => {
    const work = latest(after, before);
    const isRelinked =
      after && before && !jsonEqual([after.livesIn, allUses(after)], [before.livesIn, allUses(before)]);
    if (!after || isRelinked) sweeps.request("holders", DEPARTURE_BATCH_MS);
    // While the workload had no Work in this cluster, all that it used before was kept for it.
    if (!before)
      for (const needed of catalog.requiredFor(bindingKeyOf(work) ?? "")) sweeps.touch(boundIdentity(needed), false);
    if ([after, before].every((each) => !each || allUses(each).length === 0)) return;
    const [now, then] = [after, before].map((each) => new Set(each && allUses(each))) as [Set<string>, Set<string>];
    // A user that is applied again no longer counts as left behind.
    const isBack = after && before && isApplied(after) && !isApplied(before);
    for (const identity of isBack ? now.union(then) : now.symmetricDifference(then)) {
      if (bringsDependencies(catalog, work) || hub.works.find(byTemplate, identity).length > 0)
        sweeps.touch(identity, false);
    }
  };
  hub.works.subscribe((after, before) => {
    touchUsed(after, before);
    const follower = exportOf(templateOf(latest(after, before)));
    if (follower && hub.templates.get(follower) && !(after && before && originOf(after) === originOf(before)))
      queue.add(follower);
    // What a drain left in a cluster for the sake of its workloads may now follow them.
    const wasWorkload = before && workloadNamespaces(before).length > 0;
    if (wasWorkload && (!after || after.metadata.deletionTimestamp) && isDrained(hub.clusters.get(clusterOf(before))))
      sweeps.request("health", SWEEP_BATCH_MS);
    if (after?.metadata.annotations?.[Annotation.configVersion])
      touchStagedUsers(catalog.binding(bindingKeyOf(after) ?? ""));
    const identity = (before && templateOf(before)) ?? (after && templateOf(after));
    if (identity && isPlanned(propagator.underWay.get(identity), after) && declarationChanged(after, before)) return;
    if (identity && declarationChanged(after, before)) sweeps.touch(identity, !after);
    else if (identity && (propagator.followsHealth.has(identity) || isNewsToPlan(hub, identity, after, before)))
      queue.add(identity);
  }, signal);
}
