import type { Cluster } from "../../../kube/api/cluster.ts";
import { Annotation, clusterOfNamespace, executionNamespace } from "../../../kube/api/keys.ts";
import { manifestsIn, type WorkSpec } from "../../../kube/api/work.ts";
import { findCondition } from "../../../kube/meta/conditions.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { compareText, keyOf, nameOfKey } from "../../../kube/meta/objects.ts";
import { forEachBounded } from "../../../kube/meta/timing.ts";
import { byNamespace, type Indexer } from "../../../kube/runtime/cache.ts";
import { Controller, type Requeue } from "../../../kube/runtime/controller.ts";
import type { Removal } from "../../model/removal.ts";
import { clusterOf, specOf, templateOf, type WorkDraft, type WorkEntry } from "../../model/work.ts";
import type { Uses } from "../../state/state.ts";
import { syncWorks } from "../../state/sync.ts";
import { customaryImportName, type Exported, planImport } from "./plan.ts";
import { followPodRanges } from "./pod-ranges.ts";
import {
  byExport,
  byImport,
  byReported,
  exportsFrom,
  importsIn,
  releaseSlice,
  serviceOf,
  sliceIn,
  sliceNameOf,
} from "./reported.ts";
import { serviceStatusWriter } from "./status.ts";

/**
 * This folder shares Services between clusters. An exporter's agent reports its EndpointSlices, recorder.ts stores them
 * on the hub, and this controller delivers them to each cluster that imports the Service.
 */

export interface ServiceOptions {
  readonly endpointGraceMs: number;
}

const PARALLEL_WRITES = 16;

const byDerived: Indexer<WorkEntry> = ({ metadata }) => [metadata.annotations?.[Annotation.serviceImport] ?? []].flat();
const byImportName: Indexer<WorkEntry> = (work) =>
  byReported(work).map(
    (service) => `${nameOfKey(service).namespace}/${customaryImportName(clusterOf(work), sliceNameOf(work))}`,
  );
const byImportNamespace: Indexer<WorkEntry> = (work) => byImport(work).map((key) => nameOfKey(key).namespace ?? "");
const holdsService = (spec: WorkSpec): boolean => manifestsIn(spec).some(({ kind }) => kind === "Service");
const NOT_IMPORTED: Removal = { reason: "NotImported", message: "it is no longer imported" };

/** When the cluster's stream was found lost. Its pods usually go on serving, so that alone withdraws nothing. */
function lostAtMs(cluster: Cluster | undefined): number {
  const ready = findCondition(cluster?.status?.conditions, "Ready");
  return ready?.status === "Unknown" ? Date.parse(ready.lastTransitionTime) : Number.POSITIVE_INFINITY;
}

/** Turns reported slices into each importer's Works. Its key is a Service's, and it has a queue of its own. */
export async function runServiceController(
  hub: Uses<"clusters" | "works" | "interpreter" | "watches" | "keepsTemplates" | "catalog">,
  options: ServiceOptions,
): Promise<void> {
  const { client, log, works, clusters } = hub;

  const rivalsOf = (work: WorkEntry): WorkEntry[] =>
    byImportName(work).flatMap((name) => works.find(byImportName, name));
  const toExported = (work: WorkEntry): Exported => {
    return {
      ...sliceIn(work, clusters),
      isNameTaken: rivalsOf(work).some((rival) => compareText(keyOf(rival.metadata), keyOf(work.metadata)) < 0),
    };
  };

  const deliver = async (service: string, slices: readonly Exported[]): Promise<readonly unknown[]> => {
    const plans = new Map<string, Map<string, WorkDraft>>();
    const wanted = new Map<string, WorkDraft>();
    const byTemplates = new Set<string>();
    const isStaying = (work: WorkEntry): boolean =>
      clusters.get(clusterOf(work))?.metadata.deletionTimestamp === undefined;
    for (const importer of works.find(byImport, service).filter(isStaying)) {
      const spec = importsIn(importer).get(service)?.spec;
      const { serviceAccountName } = specOf(importer);
      const variant = JSON.stringify([spec, serviceAccountName]);
      const drafts = plans.get(variant) ?? planImport(service, spec, slices, serviceAccountName);
      plans.set(variant, drafts);
      if (templateOf(importer)) byTemplates.add(clusterOf(importer));
      for (const [name, draft] of drafts)
        wanted.set(keyOf({ namespace: executionNamespace(clusterOf(importer)), name }), draft);
    }
    const stale = works.find(byDerived, service).filter((work) => isStaying(work) && !wanted.has(keyOf(work.metadata)));
    // A Service's addresses cannot change, so its new Work waits until the old one has gone.
    const occupied = new Set(stale.filter((old) => holdsService(specOf(old))).map(clusterOf));
    const drafts = [...wanted].flatMap(([key, content]) => {
      const { namespace, name } = nameOfKey(key);
      const cluster = clusterOfNamespace(namespace) ?? "";
      return !works.get(key) && occupied.has(cluster) && holdsService(content.spec)
        ? []
        : { cluster, name, content, isAdmins: !byTemplates.has(cluster) };
    });
    const departures = stale.map((work) => ({ work, removal: NOT_IMPORTED }));
    return (await syncWorks(hub, { annotation: Annotation.serviceImport, key: service }, drafts, departures)).errors;
  };

  const reconcile = async (service: string): Promise<Requeue | undefined> => {
    const reported = works.find(byReported, service);
    const leftMs = (work: WorkEntry): number =>
      exportsFrom(hub, clusterOf(work), service)
        ? lostAtMs(clusters.get(clusterOf(work))) + options.endpointGraceMs - Date.now()
        : 0;
    const { serving = [], over = [] } = Object.groupBy(reported, (work) => (leftMs(work) > 0 ? "serving" : "over"));
    const slices = serving.map(toExported);
    const errors = await deliver(service, slices);
    const [failure] = await forEachBounded(over, PARALLEL_WRITES, (work) => releaseSlice(hub, work));
    await writeStatus?.(service, slices);
    if (errors[0] ?? failure) throw errors[0] ?? failure?.error;
    const afterMs = serving.reduce((soonest, work) => Math.min(soonest, leftMs(work)), Number.POSITIVE_INFINITY);
    return Number.isFinite(afterMs) ? { afterMs } : undefined;
  };

  const controller = new Controller({ name: "service", workers: 8, log, reconcile });
  // Without templates there is no ServiceExport or ServiceImport on the hub to bear a status.
  const writeStatus = hub.keepsTemplates ? serviceStatusWriter(hub, (service) => controller.add(service)) : undefined;
  works.subscribe((after, before) => {
    const isStatusOnly =
      after &&
      before &&
      after.specHash === before.specHash &&
      jsonEqual({ ...after.metadata, resourceVersion: "" }, { ...before.metadata, resourceVersion: "" });
    for (const work of isStatusOnly ? [] : [after ?? [], before ?? []].flat()) {
      const services = [byExport, byImport, byReported, byDerived].flatMap((index) => index(work));
      for (const service of [...services, ...rivalsOf(work).flatMap((rival) => serviceOf(rival) ?? [])])
        controller.add(service);
    }
  }, client.signal);
  hub.catalog?.tenants.subscribe((namespace) => {
    for (const service of works.find(byImportNamespace, namespace).flatMap(byImport)) controller.add(service);
  }, client.signal);
  clusters.subscribe((after, before) => {
    if (lostAtMs(after) === lostAtMs(before) || !after) return;
    for (const work of works.find(byNamespace, executionNamespace(after.metadata.name))) {
      for (const service of byReported(work)) controller.add(service);
    }
  }, client.signal);
  followPodRanges(hub, (service) => controller.add(service));
  await controller.run(client.signal);
}
