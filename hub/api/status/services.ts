import { findCondition } from "../../../kube/meta/conditions.ts";
import { dig } from "../../../kube/meta/json.ts";
import { compareText, keyOf, nameOfKey } from "../../../kube/meta/objects.ts";
import { type ListServicesRequest, Service } from "../../../proto/towline/v1/status.ts";
import { judgeExports } from "../../controllers/services/contract.ts";
import { byExporter } from "../../controllers/services/exporters.ts";
import { exportsOf } from "../../controllers/services/importers.ts";
import { conflictOf } from "../../controllers/services/plan.ts";
import { followPodRanges } from "../../controllers/services/pod-ranges.ts";
import {
  byConsumer,
  byExport,
  byImport,
  byProvider,
  byRecorded,
  sliceIn,
} from "../../controllers/services/reported.ts";
import { clusterOf, type WorkEntry } from "../../model/work.ts";
import type { HubState } from "../../state/state.ts";
import type { WorkStore } from "../../state/work-writer.ts";
import { followSight, type Sight, type SightSources } from "../sight.ts";
import { followStaleness, joinKey, type Listing, splitKey, worksIn } from "./listing.ts";
import { blank, staleOf } from "./parts.ts";

export type ServiceSources = WorkStore & SightSources & Pick<HubState, "automaticImports">;

export function serviceView(hub: ServiceSources, namespace: string, name: string, sight: Sight): Service {
  const { works, clusters } = hub;
  const clustersOf = (found: readonly WorkEntry[]): string[] =>
    [...new Set(found.map(clusterOf))].filter((each) => each && sight.shows(namespace, each)).sort(compareText);
  const key = keyOf({ namespace, name });
  const exporting = clustersOf([...works.find(byExport, key), ...works.find(byProvider, key)]);
  const reported = works.find(byRecorded, key).filter((work) => exporting.includes(clusterOf(work)));
  const slices = reported.map((work) => sliceIn(work, clusters));
  const judgement = hub.automaticImports
    ? judgeExports(exportsOf(hub, key).filter(({ cluster }) => exporting.includes(cluster)))
    : undefined;
  const problemOf = (cluster: string): string => {
    const ready = findCondition(judgement?.conditions.get(cluster), "Ready");
    if (ready && ready.status !== "True") return ready.message;
    const dropped = slices.reduce((sum, slice) => sum + (slice.cluster === cluster ? slice.outside.length : 0), 0);
    return dropped > 0 ? `Addresses outside its pod ranges are dropped: ${dropped}.` : "";
  };
  const exporters = exporting.map((cluster) => {
    const endpoints = slices.flatMap((slice) => (slice.cluster === cluster ? slice.body.endpoints : []));
    // Kubernetes reads an unknown readiness as ready.
    const readyEndpoints = endpoints.filter((each) => dig(each, "conditions", "ready") !== false).length;
    return {
      cluster,
      endpoints: endpoints.length,
      readyEndpoints,
      stale: staleOf(clusters.get(cluster)),
      problem: problemOf(cluster),
    };
  });
  const { status, message } = judgement?.merged?.conflict ?? conflictOf(slices);
  const importers = clustersOf([...works.find(byImport, key), ...works.find(byConsumer, key)]);
  return { namespace, name, exporters, importers, conflict: status === "True" ? message : "" };
}

export function serviceListing(
  caches: ServiceSources,
  { namespace, cluster }: ListServicesRequest,
  sight: Sight,
): Listing<Service> {
  const keysOf = (work: WorkEntry | undefined): string[] =>
    (work ? [byExport, byExporter, byImport, byProvider, byConsumer, byRecorded].flatMap((index) => index(work)) : [])
      .map(nameOfKey)
      .filter((service) => !namespace || service.namespace === namespace)
      .map((service) => joinKey(service.namespace ?? "", service.name));
  const keys = (): string[] => (cluster ? worksIn(caches, cluster) : caches.works.list()).flatMap(keysOf);
  return {
    keys,
    get(key) {
      const [own = "", name = ""] = splitKey(key);
      const view = serviceView(caches, own, name, sight);
      const involved = [...view.exporters.map((each) => each.cluster), ...view.importers];
      return (cluster ? involved.includes(cluster) : involved.length > 0) ? view : undefined;
    },
    tombstone(key) {
      const [own = "", name = ""] = splitKey(key);
      return { ...blank(Service), namespace: own, name };
    },
    follow(changed, signal) {
      caches.works.follow((after, before) => [before, after].flatMap(keysOf).forEach(changed), signal);
      followStaleness(caches, (name) => worksIn(caches, name).flatMap(keysOf).forEach(changed), signal);
      followPodRanges(
        caches,
        (key) => caches.works.find(byRecorded, key).slice(0, 1).flatMap(keysOf).forEach(changed),
        signal,
      );
      followSight(caches, () => keys().forEach(changed), signal);
    },
  };
}
