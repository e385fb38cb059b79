import { CLUSTERS, type Cluster } from "../../kube/api/cluster.ts";
import { Annotation, executionNamespace, Finalizer } from "../../kube/api/keys.ts";
import { WORKS, type WorkSpec } from "../../kube/api/work.ts";
import { CRDS, NAMESPACES } from "../../kube/builtin.ts";
import { byNamespace } from "../../kube/cache.ts";
import { ignoring } from "../../kube/errors.ts";
import { hasFinalizer, setFinalizer } from "../../kube/finalizers.ts";
import { dig } from "../../kube/json.ts";
import { keyOf, type Manifest } from "../../kube/objects.ts";
import { forEachOrThrow } from "../../kube/timing.ts";
import type { HubContext } from "../context.ts";
import { isForced } from "../controllers/work-finalizers/controller.ts";
import { isSuppressed, specOf, type WorkEntry } from "../model/work.ts";
import { crdName, mayHaveTakenDown, readSupport } from "../state/accidents.ts";
import { orderDeletion } from "../state/work-writer.ts";
import { deleteTokens } from "./tokens.ts";

/** The objects that these Works put in their cluster, for people. */
export function objectsOf(specs: readonly WorkSpec[]): string[] {
  const manifests = specs.flatMap(({ workload }) => workload?.manifests ?? []);
  return manifests.map((manifest) => {
    const [namespace, name] = ["namespace", "name"].map((field) => String(dig(manifest, "metadata", field) ?? ""));
    return `${manifest.kind} ${keyOf({ namespace, name: name ?? "" })}`;
  });
}

async function withdraw(hub: HubContext, work: WorkEntry, forced: boolean): Promise<void> {
  // Said on the Work itself: a replica may hear that the Work is deleted before it hears that the Cluster is.
  const annotations = { [Annotation.unjoining]: "true", ...(forced && { [Annotation.force]: "true" }) };
  if (Object.keys(annotations).some((key) => work.metadata.annotations?.[key] !== "true")) {
    const marked = await hub.client.patch(WORKS, work.metadata, { metadata: { annotations } }).catch(ignoring(404));
    if (marked) hub.works.absorb(marked);
  }
  await orderDeletion(hub, work);
}

/** One step of unjoining: the Works go first, then the execution namespace, then the Cluster. */
export async function unjoin(hub: HubContext, cluster: Cluster, namespace: Manifest | undefined): Promise<void> {
  if (!hasFinalizer(cluster, Finalizer.cluster)) return;
  const { name } = cluster.metadata;
  if (mayHaveTakenDown(await readSupport(hub.client, { resource: CRDS, name: crdName(CLUSTERS) }), cluster.metadata)) {
    hub.log.warn({ cluster: name }, "the Cluster went down with its CRD; its Works and their objects stay");
    return setFinalizer(hub.client, CLUSTERS, cluster, Finalizer.cluster, false);
  }
  const forced = isForced(cluster);
  const works = hub.works.find(byNamespace, executionNamespace(name));

  const abandoned = forced ? works.filter(({ metadata }) => metadata.annotations?.[Annotation.force] !== "true") : [];
  if (abandoned.length > 0) {
    const objects = objectsOf(abandoned.filter((work) => !isSuppressed(work)).map(specOf));
    hub.log.warn({ cluster: name, objects }, "forced unjoin leaves objects behind");
    const message = `Left in the cluster (${objects.length}; the hub's log has them all): ${objects.join(", ")}`;
    hub.events.record(cluster, { type: "Warning", reason: "LeftBehind", message });
  }
  await forEachOrThrow(works, 8, (work) => withdraw(hub, work, forced));
  if (works.length > 0) return;

  if (namespace && !namespace.metadata.deletionTimestamp) await hub.client.delete(NAMESPACES, namespace.metadata);
  // The name stays taken until the namespace has gone, so that a rejoin starts clean.
  if (namespace) return;
  // A used token would let the same key back in.
  await deleteTokens(hub.client, (token) => token.cluster === name && token.usedBy !== undefined);
  await setFinalizer(hub.client, CLUSTERS, cluster, Finalizer.cluster, false);
  hub.log.info({ cluster: name }, "cluster unjoined");
}
