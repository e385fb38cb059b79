import { Annotation, Label } from "../../../kube/api/keys.ts";
import { MULTI_CLUSTER_SERVICES } from "../../../kube/api/multi-cluster-service.ts";
import { SERVICE_EXPORTS, SERVICE_IMPORTS } from "../../../kube/api/services.ts";
import { endpointsAskedIn, manifestsIn, WORKS } from "../../../kube/api/work.ts";
import { objectPath } from "../../../kube/client/resources.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { dig, type JsonObject, jsonEqual } from "../../../kube/meta/json.ts";
import { groupKind, keyOf } from "../../../kube/meta/objects.ts";
import type { Indexer } from "../../../kube/runtime/cache.ts";
import { clusterOf, isSuppressed, specOf, type WorkEntry } from "../../model/work.ts";
import type { WorkStore } from "../../state/work-writer.ts";
import { byMemberExport, memberRefusal } from "./exporters.ts";
import type { Exported } from "./plan.ts";
import { cleanServicePorts, cleanSlice, confineSlice } from "./slices.ts";

/** What Works say about Services. A Service's key is `namespace/name`. */

/** Our entry in a reported slice's set of managers. It is Karmada's word. */
const MANAGER = "ServiceExport";
/** The entry of a MultiClusterService, which shares the slice. */
export const MULTI_CLUSTER_MANAGER = MULTI_CLUSTER_SERVICES.kind;
export const OUR_MANAGERS = [MANAGER, MULTI_CLUSTER_MANAGER];

/** The manifests of one multi-cluster kind that a Work delivers, by Service. */
function held(work: WorkEntry, type: { apiVersion: string; kind: string }): Map<string, JsonObject> {
  // Nearly every Work fails this test, which saves parsing it.
  if (!work.specJson.includes(`"${type.kind}"`) || work.metadata.deletionTimestamp || isSuppressed(work))
    return new Map();
  const manifests = (specOf(work).workload?.manifests ?? []).filter(
    ({ apiVersion, kind }) => groupKind({ apiVersion: String(apiVersion), kind: String(kind) }) === groupKind(type),
  );
  const keyFor = (manifest: JsonObject): string =>
    keyOf({
      namespace: String(dig(manifest, "metadata", "namespace") || "default"),
      name: String(dig(manifest, "metadata", "name")),
    });
  return new Map(manifests.map((manifest) => [keyFor(manifest), manifest]));
}

export const importsIn = (work: WorkEntry): Map<string, JsonObject> => held(work, SERVICE_IMPORTS);
export const byImport: Indexer<WorkEntry> = (work) => [...importsIn(work).keys()];
export const byDeliveredExport: Indexer<WorkEntry> = (work) => [...held(work, SERVICE_EXPORTS).keys()];
/** Works that deliver a ServiceExport, and the records of those that were made in a member. */
export const byExport: Indexer<WorkEntry> = (work) => [...byDeliveredExport(work), ...byMemberExport(work)];

export function managersOf(work: WorkEntry | undefined): string[] {
  return work?.metadata.labels?.[Label.sliceManagers]?.split(".").filter(Boolean) ?? [];
}

/** The Service of a reported slice, whoever keeps it. */
export function serviceOf(work: WorkEntry): string | undefined {
  const { [Label.sliceNamespace]: namespace, [Label.sliceService]: name } = work.metadata.labels ?? {};
  return isSuppressed(work) && namespace && name ? keyOf({ namespace, name }) : undefined;
}

function keptBy(managers: readonly string[]): Indexer<WorkEntry> {
  return (work) => {
    const service = serviceOf(work);
    const isKept =
      service && !work.metadata.deletionTimestamp && managersOf(work).some((each) => managers.includes(each));
    return isKept ? [service] : [];
  };
}

/** Reported slices by Service: those of a ServiceExport, those of a MultiClusterService, and those of either. */
export const byReported = keptBy([MANAGER]);
export const byProvided = keptBy([MULTI_CLUSTER_MANAGER]);
export const byRecorded = keptBy(OUR_MANAGERS);

/** The Works that the hub makes for a MultiClusterService: one for each provider, and each consumer's slices. */
export const byMultiClusterService: Indexer<WorkEntry> = ({ metadata }) =>
  [metadata.annotations?.[Annotation.multiClusterService] ?? []].flat();

/** The Works that make their clusters providers of a MultiClusterService. */
export const byProvider: Indexer<WorkEntry> = (work) => {
  const service = work.metadata.annotations?.[Annotation.multiClusterService];
  return service && !work.metadata.deletionTimestamp && endpointsAskedIn(work.specJson) === service ? [service] : [];
};

/** The Works that give a MultiClusterService's slices to its consumers. */
export const byConsumer: Indexer<WorkEntry> = (work) =>
  work.metadata.deletionTimestamp || byProvider(work).length > 0 ? [] : byMultiClusterService(work);

export function sliceNameOf(work: WorkEntry): string {
  return work.metadata.annotations?.[Annotation.sliceName] ?? work.metadata.name;
}

export function exportsFrom(hub: WorkStore, cluster: string, service: string): boolean {
  const { works, clusters } = hub;
  const counts = (work: WorkEntry): boolean => !isSuppressed(work) || !memberRefusal(hub, cluster, service);
  const isStaying = clusters.get(cluster) !== undefined && !clusters.get(cluster)?.metadata.deletionTimestamp;
  return isStaying && works.find(byExport, service).some((work) => clusterOf(work) === cluster && counts(work));
}

/** Those of our managers that want this cluster's slices of the Service. */
export function keepersOf(hub: WorkStore, cluster: string, service: string): string[] {
  const { works, clusters } = hub;
  const isStaying = clusters.get(cluster) !== undefined && !clusters.get(cluster)?.metadata.deletionTimestamp;
  const provides = isStaying && works.find(byProvider, service).some((work) => clusterOf(work) === cluster);
  return [exportsFrom(hub, cluster, service) ? MANAGER : [], provides ? MULTI_CLUSTER_MANAGER : []].flat();
}

/** Takes our entry out of the Work's managers, and deletes the Work if it was the last. */
export async function releaseSlice(
  { client, works }: WorkStore,
  work: WorkEntry,
  leaving: readonly string[] = [MANAGER],
): Promise<void> {
  const { uid, resourceVersion } = work.metadata;
  const others = managersOf(work).filter((manager) => !leaving.includes(manager));
  if (others.length > 0) {
    const patch = { metadata: { resourceVersion, labels: { [Label.sliceManagers]: others.join(".") } } };
    works.absorb(await client.patch(WORKS, work.metadata, patch));
    return;
  }
  // At this very version, since another manager may be joining.
  const body = { preconditions: { uid, resourceVersion } };
  await client.text({ method: "DELETE", path: objectPath(WORKS, work.metadata), body }).catch(ignoring(404));
}

/** `outside` holds the addresses that its cluster's pod ranges have dropped. */
type StoredSlice = Exported & { readonly outside: readonly string[] };

const lastRead = new WeakMap<WorkEntry, { podCIDRs: readonly string[] | undefined; slice: StoredSlice }>();

/**
 * The slice that a Work records, within its cluster's pod ranges. It is checked again, since anyone who can write Works
 * could have written this one. The answer is the same object until the Work or the ranges change.
 */
export function sliceIn(work: WorkEntry, clusters: Pick<WorkStore["clusters"], "get">): StoredSlice {
  const cluster = clusterOf(work);
  const podCIDRs = clusters.get(cluster)?.spec?.podCIDRs;
  const known = lastRead.get(work);
  if (known && jsonEqual(known.podCIDRs, podCIDRs)) return known.slice;
  const manifest = manifestsIn(specOf(work)).find(({ kind }) => kind === "EndpointSlice");
  const slice = {
    cluster,
    name: sliceNameOf(work),
    servicePorts: cleanServicePorts(Buffer.from(work.metadata.annotations?.[Annotation.servicePorts] ?? "")),
    ...confineSlice(cleanSlice(Buffer.from(JSON.stringify(manifest ?? null))).body, podCIDRs),
    isNameTaken: false,
  };
  lastRead.set(work, { podCIDRs, slice });
  return slice;
}
