// Reads which kinds a server serves, from its aggregated discovery.

import type { Manifest } from "../meta/objects.ts";
import type { KubeClient } from "./client.ts";
import type { Resource } from "./resources.ts";

export interface ServedResource extends Resource<Manifest> {
  readonly watchable: boolean;
  readonly subresources: readonly string[];
  readonly singular?: string;
  readonly shortNames?: readonly string[];
}

export interface ServedVersion {
  readonly apiVersion: string;
  /** It is registered, but does not answer. */
  readonly isStale: boolean;
  readonly resources: readonly ServedResource[];
}

interface ListedResource {
  resource: string;
  singularResource?: string;
  shortNames?: string[];
  responseKind?: { kind: string };
  scope: string;
  verbs?: string[];
  subresources?: { subresource: string }[];
}

interface ListedGroup {
  metadata: { name?: string };
  versions?: { version: string; freshness?: string; resources?: ListedResource[] }[];
}

const AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

function servedAs(apiVersion: string, listed: ListedResource): ServedResource | [] {
  if (!listed.responseKind?.kind) return [];
  return {
    apiVersion,
    kind: listed.responseKind.kind,
    plural: listed.resource,
    singular: listed.singularResource,
    shortNames: listed.shortNames,
    namespaced: listed.scope === "Namespaced",
    watchable: listed.verbs?.includes("watch") ?? false,
    subresources: listed.subresources?.map(({ subresource }) => subresource) ?? [],
  };
}

export function versionsIn({ metadata, versions = [] }: ListedGroup): ServedVersion[] {
  return versions.map(({ version, freshness, resources = [] }) => {
    const apiVersion = metadata.name ? `${metadata.name}/${version}` : version;
    const served = resources.flatMap((listed) => servedAs(apiVersion, listed));
    return { apiVersion, isStale: freshness === "Stale", resources: served };
  });
}

/** In the server's order, which puts a group's preferred version first. */
export async function listServed(client: KubeClient): Promise<ServedVersion[]> {
  const read = async (path: string): Promise<ServedVersion[]> => {
    const { items } = await client.request<{ items?: ListedGroup[] }>({ method: "GET", path, accept: AGGREGATED });
    if (!items) throw new Error(`${client.server} is older than Kubernetes 1.30`);
    return items.flatMap(versionsIn);
  };
  return (await Promise.all(["/api", "/apis"].map(read))).flat();
}
