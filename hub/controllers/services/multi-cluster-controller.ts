import { isReady } from "../../../kube/api/cluster.ts";
import { Annotation, executionNamespace } from "../../../kube/api/keys.ts";
import {
  MULTI_CLUSTER_SERVICES,
  type MultiClusterService,
  providerWorkName,
} from "../../../kube/api/multi-cluster-service.ts";
import { findCondition, mergeConditions } from "../../../kube/meta/conditions.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { keyOf } from "../../../kube/meta/objects.ts";
import { forEachBounded } from "../../../kube/meta/timing.ts";
import { byNamespace, changedKey } from "../../../kube/runtime/cache.ts";
import { Controller, type Requeue } from "../../../kube/runtime/controller.ts";
import type { Removal } from "../../model/removal.ts";
import { kindRefusal } from "../../model/tenancy.ts";
import { clusterOf, isReported, templateOf, type WorkEntry } from "../../model/work.ts";
import { isUnknownTo } from "../../plan/schedule/shared-service.ts";
import { placeRefusal } from "../../plan/tenancy/bounds.ts";
import type { Catalog } from "../../state/catalog.ts";
import type { Uses } from "../../state/state.ts";
import { syncWorks, throwAny } from "../../state/sync.ts";
import { lostAtMs, type ServiceOptions } from "./controller.ts";
import { planSharing, type SharedWork } from "./multi-cluster-plan.ts";
import { type StatusInput, sharingConditions } from "./multi-cluster-status.ts";
import { followPodRanges } from "./pod-ranges.ts";
import { byMultiClusterService, byProvided, MULTI_CLUSTER_MANAGER, releaseSlice, sliceIn } from "./reported.ts";

type Ports = Uses<"clusters" | "works" | "interpreter" | "caches"> & { readonly catalog: Catalog };

const PARALLEL_WRITES = 16;
const SERVICE = "Service/";
const NOT_SHARED: Removal = { reason: "NotImported", message: "no MultiClusterService shares it there any more" };

const keyFor = ({ cluster, name }: SharedWork): string => keyOf({ namespace: executionNamespace(cluster), name });

function isStaying({ clusters }: Ports, cluster: string): boolean {
  return clusters.get(cluster) !== undefined && !clusters.get(cluster)?.metadata.deletionTimestamp;
}

function decide(hub: Ports, service: MultiClusterService, serving: readonly WorkEntry[]): StatusInput {
  const { catalog, works, clusters } = hub;
  const key = keyOf(service.metadata);
  const tenancy = catalog.tenancyOf(service.metadata.namespace);
  const forbidden =
    kindRefusal(tenancy, MULTI_CLUSTER_SERVICES) ?? kindRefusal(tenancy, { apiVersion: "v1", kind: "Service" });
  const isOpen = (cluster: string): boolean => isStaying(hub, cluster) && !placeRefusal(catalog, tenancy, cluster);
  const requestName = providerWorkName(key);
  const { requests = [], sent = [] } = Object.groupBy(works.find(byMultiClusterService, key), ({ metadata }) =>
    metadata.name === requestName ? "requests" : "sent",
  );
  const input = {
    service,
    placed: new Map([...catalog.worksOf(SERVICE + key)].filter(([cluster]) => isOpen(cluster))),
    joined: { providerClusters: new Set(requests.map(clusterOf)), consumerClusters: new Set(sent.map(clusterOf)) },
    isUnknown: (cluster: string) => isUnknownTo(catalog, service.metadata.namespace, cluster),
    slices: serving.map((work) => sliceIn(work, clusters)),
  };
  return {
    ...input,
    sharing: forbidden ? { providers: [], consumers: [], works: [] } : planSharing(input),
    isBound: catalog.bindingOf(SERVICE + key) !== undefined,
    refusal: (forbidden ?? tenancy.refusal)?.message,
    isReady: (cluster) => isReady(clusters.get(cluster)),
    stored: (work) => works.get(keyFor(work)),
  };
}

async function writeStatus({ client, catalog }: Ports, decided: StatusInput): Promise<void> {
  const { service } = decided;
  const status = { conditions: mergeConditions(sharingConditions(decided), service.status?.conditions) };
  if (jsonEqual(status, service.status)) return;
  const written = await client.replace(MULTI_CLUSTER_SERVICES, { ...service, status }, "status").catch(ignoring(404));
  if (written) catalog.multiClusterServices.absorb(written);
}

async function reconcile(hub: Ports, options: ServiceOptions, key: string): Promise<Requeue | undefined> {
  const { client, catalog, works, clusters } = hub;
  // To a cache that has lost its watch, a MultiClusterService may only seem to have gone.
  await hub.caches.waitForSync(client.signal, catalog);
  const service = catalog.multiClusterServices.get(key);
  const leftMs = (work: WorkEntry): number =>
    lostAtMs(clusters.get(clusterOf(work))) + options.endpointGraceMs - Date.now();
  const reported = works.find(byProvided, key);
  const serving = reported.filter((work) => leftMs(work) > 0);
  const decided = service && !service.metadata.deletionTimestamp ? decide(hub, service, serving) : undefined;

  const drafts = decided?.sharing.works ?? [];
  const wanted = new Set(drafts.map(keyFor));
  const departures = works
    .find(byMultiClusterService, key)
    .filter((work) => isStaying(hub, clusterOf(work)) && !wanted.has(keyOf(work.metadata)))
    .map((work) => ({ work, removal: NOT_SHARED }));
  const { errors } = await syncWorks(hub, { annotation: Annotation.multiClusterService, key }, drafts, departures);

  const providers = new Set(decided?.sharing.providers);
  const over = reported.filter((work) => !providers.has(clusterOf(work)) || leftMs(work) <= 0);
  const failures = await forEachBounded(over, PARALLEL_WRITES, (work) =>
    releaseSlice(hub, work, [MULTI_CLUSTER_MANAGER]),
  );
  if (decided) await writeStatus(hub, decided);
  throwAny([...errors, ...failures.map(({ error }) => error)]);
  const afterMs = serving.reduce((soonest, work) => Math.min(soonest, leftMs(work)), Number.POSITIVE_INFINITY);
  return Number.isFinite(afterMs) ? { afterMs: Math.max(afterMs, 0) } : undefined;
}

/** Whether only the status has changed, and says of the Work what it said before. */
function isOldNews(after: WorkEntry | undefined, before: WorkEntry | undefined): boolean {
  const gist = (work: WorkEntry): unknown => {
    const { status, reason, message } = findCondition(work.status?.conditions, "Applied") ?? {};
    const isAnswered = templateOf(work) && isReported(work);
    return [work.specHash, { ...work.metadata, resourceVersion: "" }, status, reason, message, isAnswered];
  };
  return Boolean(after && before && jsonEqual(gist(after), gist(before)));
}

/** Asks each MultiClusterService's providers for their slices, and delivers those to its consumers. */
export async function runMultiClusterServiceController(hub: Ports, options: ServiceOptions): Promise<void> {
  const { client, log, catalog, works, clusters } = hub;
  const services = catalog.multiClusterServices;
  const controller = new Controller({
    name: "multi-cluster-service",
    workers: 8,
    log,
    reconcile: (key) => reconcile(hub, options, key),
  });
  const touch = (key: string): void => {
    if (services.get(key)) controller.add(key);
  };
  const touchAll = (all: readonly MultiClusterService[]): void => {
    for (const { metadata } of all) controller.add(keyOf(metadata));
  };
  const keysOf = (work: WorkEntry | undefined): string[] => {
    if (!work) return [];
    const template = templateOf(work);
    if (!template) return [...byMultiClusterService(work), ...byProvided(work)];
    const key = template.slice(SERVICE.length);
    return template.startsWith(SERVICE) && services.get(key) ? [key] : [];
  };

  services.subscribe((after, before) => controller.add(changedKey(after, before)), client.signal);
  works.subscribe((after, before) => {
    const keys = [...keysOf(after), ...keysOf(before)];
    if (keys.length > 0 && !isOldNews(after, before)) for (const key of keys) controller.add(key);
  }, client.signal);
  catalog.bindings.subscribe((after, before) => {
    const resource = after && before ? undefined : (after ?? before)?.spec.resource;
    if (resource?.kind === "Service") touch(keyOf(resource));
  }, client.signal);
  catalog.tenants.subscribe((namespace) => touchAll(services.find(byNamespace, namespace)), client.signal);
  clusters.subscribe((after, before) => {
    const [now, then] = [after, before].map((each) => [
      isReady(each),
      String(lostAtMs(each)),
      { ...each?.metadata, resourceVersion: "" },
    ]);
    if (!jsonEqual(now, then)) touchAll(services.list());
  }, client.signal);
  followPodRanges(hub, touch);
  await controller.run(client.signal);
}
