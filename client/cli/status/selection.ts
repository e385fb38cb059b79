// Which templates `towline status` is about, when it is given files, a label selector or a whole namespace.

import type { Resource } from "../../../kube/client/resources.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { groupKind, identityOf } from "../../../kube/meta/objects.ts";
import type { ObjectRef } from "../../index.ts";
import type { Hub } from "../connection.ts";
import type { Source } from "../manifests/manifests.ts";
import { findType, type ListedGroup, listGroups } from "../refs.ts";

const CONCURRENCY = 8;
/** Policies and the like, which act on the hub. A Namespace travels without a binding. */
const NO_WORKLOAD = /^(Namespace|Event(\.events\.k8s\.io)?)$|\.(karmada\.io|toolkit\.firefly\.io|towline\.dev)$/;

/** Like `map`, with a few calls under way at a time. */
export async function mapFew<T, R>(items: readonly T[], call: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (let at = 0; at < items.length; at += CONCURRENCY) {
    results.push(...(await Promise.all(items.slice(at, at + CONCURRENCY).map(call))));
  }
  return results;
}

function distinct(refs: readonly ObjectRef[]): ObjectRef[] {
  return [...new Map(refs.map((ref) => [identityOf(ref), ref])).values()];
}

/** The templates among the objects of some files. */
export async function refsInFiles(hub: Hub, sources: readonly Source[]): Promise<ObjectRef[]> {
  const groups = await listGroups(hub.kube);
  const refs = sources.flatMap(({ object: { apiVersion, kind, metadata } }) => {
    const type = groupKind({ apiVersion, kind });
    if (NO_WORKLOAD.test(type)) return [];
    const namespace = String(metadata.namespace || hub.namespace);
    return { apiVersion, kind, name: metadata.name, namespace: findType(groups, type).namespaced ? namespace : "" };
  });
  return distinct(refs);
}

function namespacedKinds(groups: readonly ListedGroup[]): Resource[] {
  const all = groups.flatMap(({ metadata: { name: group }, versions = [] }) =>
    versions.flatMap(({ version, resources = [] }) =>
      resources.flatMap(({ resource: plural, responseKind, scope, verbs }) => {
        if (!responseKind || scope !== "Namespaced" || !verbs?.includes("watch")) return [];
        const apiVersion = group ? `${group}/${version}` : version;
        return { apiVersion, kind: responseKind.kind, plural, namespaced: true };
      }),
    ),
  );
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
  { kube, api, namespace }: Hub,
  labelSelector: string,
  signal: AbortSignal,
): Promise<{ bound: ObjectRef[]; unbound: ObjectRef[] }> {
  const bound: ObjectRef[] = [];
  let pageToken = "";
  do {
    const page = await api.listWorkloads({ namespace, labelSelector, pageToken }, { signal });
    bound.push(...page.workloads.flatMap(({ ref }) => ref ?? []));
    pageToken = page.nextPageToken;
  } while (pageToken);

  const stored = await mapFew(namespacedKinds(await listGroups(kube)), async (resource) => {
    const { apiVersion, kind } = resource;
    const objects = await kube
      .list(resource, { namespace, labelSelector, metadataOnly: true })
      .catch(ignoring(403, 404));
    return (objects ?? []).map(({ metadata: { name } }) => ({ apiVersion, kind, namespace, name }));
  });
  const known = new Set(bound.map(identityOf));
  return { bound, unbound: stored.flat().filter((ref) => !known.has(identityOf(ref))) };
}
