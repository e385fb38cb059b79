import type { Cluster } from "../../../kube/api/cluster.ts";
import { executionNamespace } from "../../../kube/api/keys.ts";
import { findCondition } from "../../../kube/meta/conditions.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { compareText, keyOf, nameOfKey } from "../../../kube/meta/objects.ts";
import { forEachBounded } from "../../../kube/meta/timing.ts";
import { byNamespace, type Indexer } from "../../../kube/runtime/cache.ts";
import { Controller, type Requeue } from "../../../kube/runtime/controller.ts";
import { clusterOf, originOf, templateOf, type WorkEntry } from "../../model/work.ts";
import type { Uses } from "../../state/state.ts";
import { judgeExports, summarise } from "./contract.ts";
import { byDerived, deliverImports } from "./deliver.ts";
import { byExporter, exportersOf, tellExporter } from "./exporters.ts";
import { automaticImports, byNamespaceGiven, exportsOf } from "./importers.ts";
import { judgements } from "./metrics.ts";
import { conflictOf, customaryImportName, type Exported } from "./plan.ts";
import { followPodRanges } from "./pod-ranges.ts";
import {
  byExport,
  byImport,
  byReported,
  exportsFrom,
  releaseSlice,
  serviceOf,
  sliceIn,
  sliceNameOf,
} from "./reported.ts";
import { serviceStatusWriter } from "./status.ts";

/**
 * This folder shares Services between clusters. An exporter's agent reports its EndpointSlices, recorder.ts stores them
 * on the hub, and this controller delivers them to each cluster that imports the Service. With automatic
 * imports, contract.ts judges the exports, and importers.ts finds the clusters that import with nobody having asked.
 */

export interface ServiceOptions {
  readonly endpointGraceMs: number;
}

const PARALLEL_WRITES = 16;

const byImportName: Indexer<WorkEntry> = (work) =>
  byReported(work).map(
    (service) => `${nameOfKey(service).namespace}/${customaryImportName(clusterOf(work), sliceNameOf(work))}`,
  );
/** The Works that export or import a Service, by its namespace, and all of them under "". */
const bySharedNamespace: Indexer<WorkEntry> = (work) => [
  ...new Set(servicesIn(work).flatMap((key) => [nameOfKey(key).namespace ?? "", ""])),
];
const servicesIn = (work: WorkEntry): string[] => [...byImport(work), ...byExport(work)];

/** When the cluster's stream was found lost. Its pods usually go on serving, so that alone withdraws nothing. */
export function lostAtMs(cluster: Cluster | undefined): number {
  const ready = findCondition(cluster?.status?.conditions, "Ready");
  return ready?.status === "Unknown" ? Date.parse(ready.lastTransitionTime) : Number.POSITIVE_INFINITY;
}

/** Turns reported slices into each importer's Works. Its key is a Service's, and it has a queue of its own. */
export async function runServiceController(
  hub: Uses<"clusters" | "works" | "interpreter" | "watches" | "keepsTemplates" | "catalog" | "automaticImports">,
  options: ServiceOptions,
): Promise<void> {
  const { client, log, works, clusters } = hub;
  /** The Services with an import that waits for other copies to leave its cluster. */
  const lingering = new Set<string>();

  const rivalsOf = (work: WorkEntry): WorkEntry[] =>
    byImportName(work).flatMap((name) => works.find(byImportName, name));
  const toExported = (work: WorkEntry): Exported => {
    return {
      ...sliceIn(work, clusters),
      isNameTaken: rivalsOf(work).some((rival) => compareText(keyOf(rival.metadata), keyOf(work.metadata)) < 0),
    };
  };

  const reconcile = async (service: string): Promise<Requeue | undefined> => {
    const nowMs = Date.now();
    const leftMs = (cluster: string): number => lostAtMs(clusters.get(cluster)) + options.endpointGraceMs - nowMs;
    const exports = exportsOf(hub, service).map((each) => ({ ...each, isLost: leftMs(each.cluster) <= 0 }));
    const reachable = new Set(
      exports.flatMap(({ cluster, isLost }) => (isLost || !exportsFrom(hub, cluster, service) ? [] : cluster)),
    );
    const { serving = [], over = [] } = Object.groupBy(works.find(byReported, service), (work) =>
      reachable.has(clusterOf(work)) ? "serving" : "over",
    );
    const refused = new Set(exports.flatMap(({ cluster, facts }) => (facts?.refusal ? cluster : [])));
    const slices = serving.filter((work) => !refused.has(clusterOf(work))).map(toExported);

    const judgement = judgeExports(exports);
    if (hub.automaticImports && exports.length > 0) judgements.set(service, judgement);
    else judgements.delete(service);
    const { manifests, isLingering } = automaticImports(hub, service, judgement);
    if (isLingering) lingering.add(service);
    else lingering.delete(service);
    const automatic = { manifests, slices: slices.filter(({ cluster }) => judgement.sources.has(cluster)) };

    const errors = await deliverImports(hub, service, { slices, automatic });
    const failures = [
      ...(await forEachBounded(over, PARALLEL_WRITES, (work) => releaseSlice(hub, work))),
      ...(await forEachBounded(exportersOf(hub, service), PARALLEL_WRITES, async (exporter) => {
        const conditions = judgement.conditions.get(exporter.cluster);
        // The record may have changed meanwhile, which queues the Service again.
        const judged = exports.find(({ cluster }) => cluster === exporter.cluster)?.facts;
        if (conditions && judged?.uid === exporter.uid && judged.generation === exporter.generation)
          await tellExporter(hub, exporter, conditions);
      })),
    ];
    const delivered = exports.flatMap(({ cluster, facts }) => (facts?.isMemberMade ? [] : cluster));
    await writeStatus?.(service, slices, hub.automaticImports ? summarise(judgement, delivered) : [conflictOf(slices)]);
    if (errors[0] ?? failures[0]) throw errors[0] ?? failures[0]?.error;
    const afterMs = Math.min(...Array.from(reachable, leftMs));
    return Number.isFinite(afterMs) ? { afterMs } : undefined;
  };

  const controller = new Controller({ name: "service", workers: 8, log, reconcile });
  // Without templates there is no ServiceExport or ServiceImport on the hub to bear a status.
  const writeStatus = hub.keepsTemplates ? serviceStatusWriter(hub, (service) => controller.add(service)) : undefined;
  const touchNamespace = (namespace: string): void => {
    for (const service of works.find(bySharedNamespace, namespace).flatMap(servicesIn)) controller.add(service);
  };
  works.subscribe((after, before) => {
    const isStatusOnly =
      after &&
      before &&
      after.specHash === before.specHash &&
      jsonEqual({ ...after.metadata, resourceVersion: "" }, { ...before.metadata, resourceVersion: "" });
    if (!after && before && templateOf(before)) {
      for (const service of lingering) {
        if (before.livesIn.includes(`Namespace/${nameOfKey(service).namespace}`)) controller.add(service);
      }
    }
    // A Bundle's content may arrive after its Work, which changes neither its spec nor its metadata.
    if (!isStatusOnly || after.objects !== before.objects) {
      const [now, then] = [new Set(after && byNamespaceGiven(after)), new Set(before && byNamespaceGiven(before))];
      for (const namespace of now.symmetricDifference(then)) touchNamespace(namespace);
    }
    if (isStatusOnly && originOf(after) !== originOf(before)) {
      for (const service of byDerived(after)) controller.add(service);
    }
    for (const work of isStatusOnly ? [] : [after ?? [], before ?? []].flat()) {
      const services = [byExport, byExporter, byImport, byReported, byDerived].flatMap((index) => index(work));
      for (const service of [...services, ...rivalsOf(work).flatMap((rival) => serviceOf(rival) ?? [])])
        controller.add(service);
    }
  }, client.signal);
  hub.catalog?.tenants.subscribe(touchNamespace, client.signal);
  clusters.subscribe((after, before) => {
    // A cluster that joins gets the imports of `default`, and a Tenant may choose its clusters by any trait.
    const [now, then] = [after, before].map((each) => [
      each?.metadata.labels,
      each?.metadata.deletionTimestamp,
      each?.spec,
    ]);
    if (!after || !before || !jsonEqual(now, then)) touchNamespace("");
    if (lostAtMs(after) === lostAtMs(before) || !after) return;
    for (const work of works.find(byNamespace, executionNamespace(after.metadata.name))) {
      for (const service of [...byReported(work), ...byExport(work)]) controller.add(service);
    }
  }, client.signal);
  followPodRanges(hub, (service) => controller.add(service));
  await controller.run(client.signal).finally(() => judgements.clear());
}
