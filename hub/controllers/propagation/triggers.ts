import { type Cluster, isReady } from "../../../kube/api/cluster.ts";
import type { ResourceSelector } from "../../../kube/api/propagation-policy.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { type ObjectMeta, splitIdentity } from "../../../kube/meta/objects.ts";
import { latest } from "../../../kube/runtime/cache.ts";
import type { Priority } from "../../../kube/runtime/turns.ts";
import { asPolicy } from "../../model/multi-cluster-service.ts";
import { clusterChange } from "../../plan/cluster-change.ts";
import { selects } from "../../plan/match.ts";
import { NEVER_PROPAGATED, vainSelectors } from "../../plan/never-propagated.ts";
import { unknownClusters } from "../../plan/schedule/affinity.ts";
import { runChanged } from "../../plan/schedule/finished.ts";
import { isWildcard, kindsReached } from "../../plan/wildcard.ts";
import { PLACEMENT_BATCH_MS, SWEEP_BATCH_MS } from "../../timings.ts";
import type { Ports, Propagator } from "./propagator.ts";
import { placedIdentities } from "./sweeps.ts";

type Policy = { metadata: ObjectMeta; spec: { resourceSelectors?: readonly ResourceSelector[] } };

/** Whether anything but the status may have changed. */
export function declarationChanged(
  after: { metadata: ObjectMeta } | undefined,
  before: { metadata: ObjectMeta } | undefined,
): boolean {
  if (!after || !before) return true;
  const [a, b] = [after.metadata, before.metadata];
  if (a.uid !== b.uid || a.generation !== b.generation || a.deletionTimestamp !== b.deletionTimestamp) return true;
  return !jsonEqual([a.labels, a.annotations], [b.labels, b.annotations]);
}

function healthChanged(after: Cluster | undefined, before: Cluster | undefined): boolean {
  return Boolean(after && before && (isReady(after) !== isReady(before) || declarationChanged(after, before)));
}

/** Queues the templates that a change bears on, where people make it: in a template, a policy, a CRD or a Cluster. */
export function watchInputs(hub: Ports, propagator: Propagator): void {
  const { signal } = hub.client;
  const { templates, catalog } = hub;
  const { queue, sweeps } = propagator;

  templates.onChange((after, before) => {
    const { identity } = latest(after, before);
    if (!after && before) propagator.deleted.set(identity, before);
    const isAlike =
      after?.hash === before?.hash && after?.countOrigin === before?.countOrigin && after?.madeBy === before?.madeBy;
    if (isAlike && !declarationChanged(after, before)) {
      if (after && runChanged(catalog.interpreter.rulesOf(after), after.status, before?.status)) queue.add(identity);
      return;
    }
    // An edit or a deletion goes ahead of a backlog of new templates.
    queue.add(identity, before ? "urgent" : "normal");
    if (after?.metadata.deletionTimestamp && catalog.interpreter.rulesOf(after).isNamespace)
      sweeps.placed(after.metadata.name);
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
      if (selectors.length === 0) sweeps.placed(metadata.namespace, priority);
      for (const [kind, ofKind] of kindsReached(catalog, selectors, hub.discovery.served)) {
        // What a namespaced policy selects of a cluster-scoped kind is owed a warning.
        const namespace = templates.cacheOf(kind)?.resource.namespaced ? metadata.namespace : undefined;
        for (const template of templates.list(kind, namespace)) {
          if (ofKind.some((selector) => selects(selector, template, true))) queue.add(template.identity, priority);
        }
      }
    }
  };
  catalog.propagationPolicies.subscribe((after, before) => {
    sweeps.request("kinds");
    touchSelected(after, before);
    // To name a cluster that is not in the fleet may be meant, so it is no error.
    const message = after && unknownClusters(after, (name) => hub.clusters.get(name) !== undefined);
    if (message) hub.events.record(after, { type: "Warning", reason: "UnknownCluster", message });
    const vain = after && vainSelectors(after, hub.discovery);
    if (vain) hub.events.record(after, { type: "Warning", reason: NEVER_PROPAGATED, message: vain });
  }, signal);
  catalog.multiClusterServices.subscribe((after, before) => {
    if (!declarationChanged(after, before)) return;
    sweeps.request("kinds");
    touchSelected(asPolicy(latest(after, before)), undefined);
  }, signal);
  catalog.priorityClasses.subscribe((after, before) => {
    const { name } = latest(after, before).metadata;
    for (const policy of catalog.propagationPolicies.list())
      if (policy.spec.schedulePriority?.priorityClassName === name) touchSelected(policy, undefined);
  }, signal);
  catalog.overridePolicies.subscribe((after, before) => {
    sweeps.request("unscheduled");
    touchSelected(after, before, "urgent");
  }, signal);
  catalog.replicaSchedulingPolicies.subscribe((after, before) => touchSelected(after, before), signal);
  catalog.rollouts.policies.subscribe((after, before) => touchSelected(after, before), signal);
  catalog.editableKinds.onChange(() => {
    sweeps.request("placed", PLACEMENT_BATCH_MS);
    // A kind that joins `edit` joins the wildcards. It may need watching, or be watched already for another policy.
    sweeps.request("kinds");
    for (const policy of catalog.propagationPolicies.list())
      if (policy.spec.resourceSelectors.some(isWildcard)) touchSelected(policy, undefined);
  }, signal);
  hub.crds.subscribe((after, before) => {
    if (after && after.metadata.generation !== before?.metadata.generation) {
      for (const { identity } of templates.list(after.groupKind)) queue.add(identity);
    }
    if (!after) sweeps.request("unserved", SWEEP_BATCH_MS);
  }, signal);

  hub.clusters.subscribe((after, before) => {
    if (healthChanged(after, before)) sweeps.request("health", PLACEMENT_BATCH_MS);
    const change = clusterChange(after, before);
    if (change) sweeps.clusterChanged(change);
    // Free capacity never moves what is placed, but it may make room for what is not.
    else if (!jsonEqual(after?.status?.resourceSummary, before?.status?.resourceSummary))
      sweeps.request("unscheduled", SWEEP_BATCH_MS);
  }, signal);
  hub.discovery.onChange(() => {
    sweeps.request("kinds");
    sweeps.request("unserved", SWEEP_BATCH_MS);
  }, signal);
}
