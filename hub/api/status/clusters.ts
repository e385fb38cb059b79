import type { Cluster as StoredCluster } from "../../../kube/api/cluster.ts";
import { clusterOfNamespace } from "../../../kube/api/keys.ts";
import type { StringMap } from "../../../kube/meta/objects.ts";
import { latest } from "../../../kube/runtime/cache.ts";
import { Cluster, type ListClustersRequest } from "../../../proto/towline/v1/status.ts";
import { isSuppressed } from "../../model/work.ts";
import { followSight, isClusterOf, type SightSources } from "../sight.ts";
import { type Caches, type Listing, labelFilter, worksIn } from "./listing.ts";
import { blank, conditionViews, dateOf, staleOf, uint32 } from "./parts.ts";

function quantities(amounts: Readonly<Record<string, unknown>> = {}): StringMap {
  return Object.fromEntries(Object.entries(amounts).map(([name, amount]) => [name, String(amount)]));
}

function clusterView(caches: Caches, cluster: StoredCluster): Cluster {
  const { metadata, spec, status } = cluster;
  const stale = staleOf(cluster);
  return {
    name: metadata.name,
    labels: metadata.labels ?? {},
    ready: !stale,
    conditions: conditionViews(status?.conditions),
    kubernetesVersion: status?.kubernetesVersion ?? "",
    agentVersion: status?.connection?.agentVersion ?? "",
    provider: spec?.provider ?? "",
    region: spec?.region ?? "",
    zones: spec?.zones ?? [],
    taints: (spec?.taints ?? []).map(({ key, value = "", effect }) => ({ key, value, effect })),
    nodes: uint32(status?.nodeSummary?.totalNum),
    readyNodes: uint32(status?.nodeSummary?.readyNum),
    allocatable: quantities(status?.resourceSummary?.allocatable),
    allocated: quantities(status?.resourceSummary?.allocated),
    works: worksIn(caches, metadata.name).filter((work) => !isSuppressed(work)).length,
    orphanedWorks: uint32(status?.orphanedWorks?.count),
    unjoining: metadata.deletionTimestamp !== undefined,
    stale,
    created: dateOf(metadata.creationTimestamp),
  };
}

/** With `own`, the namespaces of a tenant: only a cluster that one of them may use, and nothing of others' Works. */
export function clusterSeenBy(
  caches: Caches & SightSources,
  name: string,
  own: ReadonlySet<string> | undefined,
): Cluster | undefined {
  const cluster = caches.clusters.get(name);
  if (!cluster || !own) return cluster && clusterView(caches, cluster);
  if (!own.values().some((namespace) => isClusterOf(caches, namespace, name))) return undefined;
  const holders = new Set(Array.from(own, (namespace) => `Namespace/${namespace}`));
  const works = worksIn(caches, name).filter(
    (work) => !isSuppressed(work) && work.livesIn.some((each) => holders.has(each)),
  );
  const view = clusterView(caches, cluster);
  const conditions = view.conditions.filter(({ type }) => type === "Ready");
  return { ...view, conditions, works: works.length, orphanedWorks: 0 };
}

/** A key is a cluster's name. */
export function clusterListing(
  caches: Caches & SightSources,
  { labelSelector, ready }: ListClustersRequest,
  own: ReadonlySet<string> | undefined,
): Listing<Cluster> {
  const { clusters, works } = caches;
  const hasLabels = labelFilter(labelSelector);
  const keys = (): string[] => clusters.list().map(({ metadata }) => metadata.name);
  return {
    keys,
    get(name) {
      const view = hasLabels(clusters.get(name)?.metadata.labels) ? clusterSeenBy(caches, name, own) : undefined;
      return ready === undefined || view?.ready === ready ? view : undefined;
    },
    tombstone: (name) => ({ ...blank(Cluster), name }),
    follow(changed, signal) {
      clusters.subscribe((after, before) => changed(latest(after, before).metadata.name), signal);
      works.follow((after, before) => {
        const cluster = clusterOfNamespace(latest(after, before).metadata.namespace);
        if (cluster && !(after && before)) changed(cluster);
      }, signal);
      if (own) followSight(caches, () => keys().forEach(changed), signal);
    },
  };
}
