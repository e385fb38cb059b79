import { isReady } from "../../../kube/api/cluster.ts";
import { executionNamespace } from "../../../kube/api/keys.ts";
import { hookOf } from "../../../kube/kinds/helm.ts";
import { findCondition, isTrue } from "../../../kube/meta/conditions.ts";
import { dig } from "../../../kube/meta/json.ts";
import { compareText, keyOf } from "../../../kube/meta/objects.ts";
import { latest } from "../../../kube/runtime/cache.ts";
import { type Leaving, type ListWorksRequest, Work, type WorkObject } from "../../../proto/towline/v1/status.ts";
import { bundleRef } from "../../model/bundle.ts";
import { removalOf } from "../../model/removal.ts";
import { clusterOf, healthIn, isReported, isSuppressed, specOf, templateOf, type WorkEntry } from "../../model/work.ts";
import { type Caches, followStaleness, joinKey, type Listing, labelFilter, splitKey, worksIn } from "./listing.ts";
import { blank, conditionViews, dateOf, healthView, leavingView, refView, staleOf } from "./parts.ts";

function isApplied(work: WorkEntry): boolean {
  return isReported(work) && isTrue(work.status?.conditions, "Applied");
}

/** Only a manifest's identity is shown: the rest may be a Secret's data. */
function objectsOf(work: WorkEntry): WorkObject[] {
  const statuses = new Map(work.status?.manifestStatuses?.map((each) => [each.identifier.ordinal, each]));
  // A Bundle's status leaves out healthy objects. It leaves out others too only if more fail than it can list.
  const { tally } = work.status ?? {};
  const listed = [...statuses.values()].filter((each) => healthIn(each) !== "Healthy").length;
  const isRestHealthy = tally && isApplied(work) && listed === tally.unhealthy + tally.progressing + tally.unknown;
  const manifests = work.objects?.map((each) => [each.ordinal, each] as const) ?? [
    ...(specOf(work).workload?.manifests ?? []).entries(),
  ];
  return manifests.map(([ordinal, manifest]) => {
    const { apiVersion, kind } = manifest;
    const name = dig(manifest, "metadata", "name");
    const last = statuses.get(ordinal);
    // Until the agent speaks of an edited Work, an ordinal may still mean another object.
    const reported = last?.identifier.kind === kind && last?.identifier.name === name ? last : undefined;
    const namespace = reported ? reported.identifier.namespace : dig(manifest, "metadata", "namespace");
    return {
      ref: refView({ apiVersion, kind, namespace, name }),
      health: healthView(!reported && isRestHealthy && !hookOf(manifest) ? "Healthy" : healthIn(reported)),
      statusJson: reported?.status ? JSON.stringify(reported.status) : "",
    };
  });
}

export function workView({ clusters }: Caches, work: WorkEntry): Work {
  const { metadata } = work;
  const [objects, template] = [objectsOf(work), templateOf(work)];
  return {
    cluster: clusterOf(work),
    name: metadata.name,
    labels: metadata.labels ?? {},
    // No override may change an object's identity, so the manifest's is the template's.
    template: template && work.content ? refView(bundleRef(template)) : template ? objects[0]?.ref : undefined,
    applied: isApplied(work),
    deleting: metadata.deletionTimestamp !== undefined,
    conditions: conditionViews(work.status?.conditions),
    objects,
    stale: staleOf(clusters.get(clusterOf(work))),
    created: dateOf(metadata.creationTimestamp),
  };
}

export function findWork({ works }: Caches, cluster: string, name: string): WorkEntry | undefined {
  return works.get(keyOf({ namespace: executionNamespace(cluster), name }));
}

/** A Work that only records something is never sent, so it would look like a failure. Lists leave it out. */
export function workListing(caches: Caches, { cluster, labelSelector, applied }: ListWorksRequest): Listing<Work> {
  const hasLabels = labelFilter(labelSelector);
  const keysOf = (work: WorkEntry): string[] => {
    const own = clusterOf(work);
    return own && (!cluster || own === cluster) ? [joinKey(own, work.metadata.name)] : [];
  };
  return {
    keys: () => (cluster ? worksIn(caches, cluster) : caches.works.list()).flatMap(keysOf),
    get(key) {
      const [own = "", name = ""] = splitKey(key);
      const work = findWork(caches, own, name);
      if (!work || isSuppressed(work) || !hasLabels(work.metadata.labels)) return undefined;
      return applied === undefined || isApplied(work) === applied ? workView(caches, work) : undefined;
    },
    tombstone(key) {
      const [own = "", name = ""] = splitKey(key);
      return { ...blank(Work), cluster: own, name };
    },
    follow(changed, signal) {
      const touch = (work: WorkEntry): void => keysOf(work).forEach(changed);
      caches.works.follow((after, before) => touch(latest(after, before)), signal);
      followStaleness(caches, (name) => worksIn(caches, name).forEach(touch), signal);
    },
  };
}

/** Why a Work that is being deleted has not gone. */
function whyStillThere(caches: Caches, work: WorkEntry): string {
  if (!isReady(caches.clusters.get(clusterOf(work)))) return "the cluster is not Ready";
  const applied = findCondition(work.status?.conditions, "Applied");
  return (isReported(work) && applied?.status === "False" && applied.message) || "waiting for the agent";
}

/** The copies that outlast their template's binding, each with what keeps it. */
export function leavingViews(caches: Caches, works: Iterable<WorkEntry>): Leaving[] {
  return [...works]
    .flatMap((work) => {
      const removal = removalOf(work);
      if (!work.metadata.deletionTimestamp) return removal ? leavingView(work, removal) : [];
      return leavingView(work, { reason: removal?.reason ?? "Deleted", message: whyStillThere(caches, work) });
    })
    .sort((a, b) => compareText(a.cluster, b.cluster));
}
