// Which templates `towline status` is about, when it is given files, a label selector or a whole namespace.

import type { Resource } from "../../../kube/client/resources.ts";
import { listServed, type ServedVersion } from "../../../kube/client/served.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { groupKind, identityOf } from "../../../kube/meta/objects.ts";
import type { ObjectRef } from "../../index.ts";
import type { Hub } from "../connection.ts";
import { fetchAll, workloads } from "../get/listings.ts";
import type { Source } from "../manifests/manifests.ts";
import { findType } from "../refs.ts";

const CONCURRENCY = 8;
/** Policies and the like, which act on the hub. A Namespace travels without a binding. */
const NO_WORKLOAD =
  /^(Namespace|Event(\.events\.k8s\.io)?)$|^(?!(Cluster)?Bundle\.towline\.dev$).*\.(karmada\.io|towline\.dev)$/;

/** Like `map`, with a few calls under way at a time. */
export async function mapFew<T, R>(items: readonly T[], call: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (let at = 0; at < items.length; at += CONCURRENCY) {
    results.push(...(await Promise.all(items.slice(at, at + CONCURRENCY).map(call))));
  }
  return results;
}

/** The templates among the objects of some files, each once. */
export async function refsInFiles(hub: Hub, sources: readonly Source[]): Promise<ObjectRef[]> {
  const versions = await listServed(hub.kube);
  const refs = sources.flatMap(({ object: { apiVersion, kind, metadata } }) => {
    const type = groupKind({ apiVersion, kind });
    if (NO_WORKLOAD.test(type)) return [];
    const namespace = String(metadata.namespace || hub.namespace);
    return { apiVersion, kind, name: metadata.name, namespace: findType(versions, type).namespaced ? namespace : "" };
  });
  return [...new Map(refs.map((ref) => [identityOf(ref), ref])).values()];
}

function namespacedKinds(versions: readonly ServedVersion[]): Resource[] {
  const all = versions.flatMap(({ resources }) => resources).filter((each) => each.namespaced && each.watchable);
  // A group lists its preferred version first.
  return [...Map.groupBy(all, groupKind)].flatMap(([type, [preferred]]) =>
    NO_WORKLOAD.test(type) ? [] : (preferred ?? []),
  );
}

/**
 * What matches in the namespace. A template that was applied a moment ago has no binding yet, so the API server is
 * asked as well, for each kind that the user may list. What only it knows of is `unbound`.
 */
export async function refsMatching(
  hub: Hub,
  labelSelector: string,
): Promise<{ bound: ObjectRef[]; unbound: ObjectRef[] }> {
  const { kube, namespace } = hub;
  const listing = workloads(hub, { namespace, labelSelector, cluster: "", name: "" });
  const bound = (await fetchAll(listing)).flatMap(({ ref }) => ref ?? []);
  const stored = await mapFew(namespacedKinds(await listServed(kube)), async (resource) => {
    const { apiVersion, kind } = resource;
    const objects = await kube
      .list(resource, { namespace, labelSelector, metadataOnly: true })
      .catch(ignoring(403, 404));
    return (objects ?? []).map(({ metadata: { name } }) => ({ apiVersion, kind, namespace, name }));
  });
  const known = new Set(bound.map(identityOf));
  return { bound, unbound: stored.flat().filter((ref) => !known.has(identityOf(ref))) };
}
