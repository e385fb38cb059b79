import { CLUSTERS, type Cluster } from "../../../kube/api/cluster.ts";
import { deleteTokens } from "../../../kube/api/join.ts";
import { Annotation, executionNamespace, Finalizer } from "../../../kube/api/keys.ts";
import { hasUnlistedTasks, isScheduledByUs } from "../../../kube/api/scheduling.ts";
import { CRDS, NAMESPACES } from "../../../kube/client/builtin.ts";
import type { Interpreter } from "../../../kube/kinds/interpreter.ts";
import { findCondition } from "../../../kube/meta/conditions.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { forEachOrThrow } from "../../../kube/meta/timing.ts";
import { byNamespace } from "../../../kube/runtime/cache.ts";
import { hasFinalizer, setFinalizer } from "../../../kube/runtime/finalizers.ts";
import { type Departure, isCountedOnUnjoin, isForced, type Removal } from "../../model/removal.ts";
import {
  allUses,
  clusterOf,
  describeObjects,
  isAmong,
  isSuppressed,
  templateOf,
  type WorkEntry,
} from "../../model/work.ts";
import { isQuotaReason } from "../../plan/quota/limits.ts";
import { clusterRef } from "../../plan/schedule/dropped.ts";
import { crdName, mayHaveCascaded, readParent } from "../../state/cascade.ts";
import type { Catalog } from "../../state/catalog.ts";
import { passGate } from "../../state/gate.ts";
import type { Uses } from "../../state/state.ts";
import { annotateWork } from "../../state/work-writer.ts";

/** A forced unjoin tells even a connected agent nothing, so that what is listed as left behind really is. */
const LEFT_BEHIND = { [Annotation.force]: "true", [Annotation.abandoned]: "true" };

/** Whether the Work's template is still to be placed elsewhere, or its replacement has yet to serve. */
function awaitsReplacement(catalog: Catalog | undefined, work: WorkEntry): boolean {
  const binding = catalog?.bindingOf(templateOf(work) ?? "");
  if (!binding || binding.metadata.deletionTimestamp) return false;
  const cluster = clusterOf(work);
  const { clusters, gracefulEvictionTasks: tasks } = binding.spec;
  const scheduled = findCondition(binding.status?.conditions, "Scheduled");
  const mayMove = isScheduledByUs(binding) && (scheduled?.status !== "False" || isQuotaReason(scheduled.reason));
  return (
    Boolean(tasks?.some(({ fromCluster, suppressDeletion }) => fromCluster === cluster && !suppressDeletion)) ||
    (clusters?.some(({ name }) => name === cluster) ? mayMove : hasUnlistedTasks(binding.spec))
  );
}

/** A plain `kubectl delete cluster` is a withdrawal like any other. `towline unjoin` has shown it all, and asked. */
function departuresFrom(
  interpreter: Interpreter,
  catalog: Catalog | undefined,
  cluster: Cluster,
  works: readonly WorkEntry[],
): Departure[] {
  const { name, annotations } = cluster.metadata;
  const told = annotations?.[Annotation.unjoin];
  const preserve = told === "keep";
  const isConfirmed = preserve || told === "confirmed" || isForced(cluster);
  const unjoined: Removal = { reason: "Unjoined", message: `${name} was unjoined` };
  const deleted: Removal = {
    reason: "ClusterDeleted",
    cause: clusterRef(name),
    message: `Cluster ${name} was deleted`,
  };

  const moving = new Set(preserve || isForced(cluster) ? [] : works.filter((work) => awaitsReplacement(catalog, work)));
  const isUsed = isAmong([...moving].flatMap(allUses));
  return works.map((work) => ({
    work,
    preserve,
    removal: isConfirmed || !isCountedOnUnjoin(interpreter, work) ? unjoined : deleted,
    waitsUntil: moving.has(work) || isUsed(work) ? "its replacements are healthy" : undefined,
  }));
}

/** One step of unjoining: the Works go first, then the execution namespace, then the Cluster. */
export async function unjoin(
  hub: Uses<"clusters" | "works" | "catalog" | "interpreter">,
  cluster: Cluster,
  namespace: Manifest | undefined,
): Promise<void> {
  if (!hasFinalizer(cluster, Finalizer.cluster)) return;
  const { name } = cluster.metadata;
  if (mayHaveCascaded(await readParent(hub.client, { resource: CRDS, name: crdName(CLUSTERS) }), cluster.metadata)) {
    hub.log.warn({ cluster: name }, "the Cluster went down with its CRD; its Works and their objects stay");
    return setFinalizer(hub.client, CLUSTERS, cluster, Finalizer.cluster, false);
  }
  const forced = isForced(cluster);
  const works = hub.works.find(byNamespace, executionNamespace(name));

  const abandoned = forced ? works.filter(({ metadata }) => metadata.annotations?.[Annotation.force] !== "true") : [];
  if (abandoned.length > 0) {
    const objects = abandoned.filter((work) => !isSuppressed(work)).flatMap(describeObjects);
    hub.log.warn({ cluster: name, objects }, "forced unjoin leaves objects behind");
    const message = `Left in the cluster (${objects.length}; the hub's log has them all): ${objects.join(", ")}`;
    hub.events.record(cluster, { type: "Warning", reason: "LeftBehind", message });
  }
  // Said on the Work itself: a replica may hear that the Work is deleted before it hears that the Cluster is.
  const marks = { [Annotation.unjoining]: "true", ...(forced && LEFT_BEHIND) };
  await forEachOrThrow(works, 8, (work) => annotateWork(hub, work, marks));
  const departures = departuresFrom(hub.interpreter, hub.catalog, cluster, works);
  await passGate(hub, departures);
  const waiting = departures.filter(({ work, waitsUntil }) => waitsUntil && !work.metadata.deletionTimestamp);
  if (waiting.length > 0) {
    const objects = waiting.flatMap(({ work }) => describeObjects(work)).sort();
    const message = `These stay until their replacements elsewhere are healthy: ${objects.join(", ")}`;
    hub.events.record(cluster, { type: "Normal", reason: "WaitingForReplacement", message });
  }
  if (works.length > 0) return;

  if (namespace && !namespace.metadata.deletionTimestamp) await hub.client.delete(NAMESPACES, namespace.metadata);
  // The name stays taken until the namespace has gone, so that a rejoin starts clean.
  if (namespace) return;
  // A used token would let the same key back in.
  await deleteTokens(hub.client, (token) => token.cluster === name && token.usedBy !== undefined);
  await setFinalizer(hub.client, CLUSTERS, cluster, Finalizer.cluster, false);
  hub.log.info({ cluster: name }, "cluster unjoined");
}
