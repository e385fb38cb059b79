import type { KubeClient } from "../../kube/client/client.ts";
import { splitApiVersion } from "../../kube/meta/objects.ts";
import type { ObjectRef } from "../index.ts";

interface ListedResource {
  readonly resource: string;
  readonly singularResource?: string;
  readonly shortNames?: readonly string[];
  readonly responseKind?: { readonly kind: string };
  readonly scope: string;
  readonly verbs?: readonly string[];
}

/** One group of an aggregated discovery answer. Its preferred version comes first. */
export interface ListedGroup {
  readonly metadata: { readonly name?: string };
  readonly versions?: readonly { readonly version: string; readonly resources?: readonly ListedResource[] }[];
}

const AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/** Reads `TYPE/NAME` or `TYPE NAME`. */
export function splitRef(args: readonly string[]): { type: string; name: string } {
  const [type, name, ...rest] = args.length === 1 ? (args[0]?.split("/") ?? []) : args;
  if (type && name && rest.length === 0 && !`${type}${name}`.includes("/")) return { type, name };
  throw new Error(`expected TYPE/NAME or TYPE NAME, such as deploy/web, not "${args.join(" ")}"`);
}

/** `deployment.apps/web`: what `resolveRef`, and kubectl, read back. */
export function typedName({ apiVersion, kind, name }: ObjectRef): string {
  const { group } = splitApiVersion(apiVersion);
  return `${kind.toLowerCase()}${group && `.${group}`}/${name}`;
}

/** Reads `RESOURCE[.VERSION][.GROUP]` as kubectl does: full names before short ones, then in the server's order. */
export function findType(
  groups: readonly ListedGroup[],
  type: string,
): { apiVersion: string; kind: string; namespaced: boolean } {
  const [word = "", ...rest] = type.toLowerCase().split(".");
  const qualifier = rest.join(".");
  const candidates = groups.flatMap(({ metadata: { name: group = "" }, versions = [] }) =>
    versions
      .filter(({ version }) => ["", group, `${version}.${group}`].includes(qualifier))
      .flatMap(({ version, resources = [] }) =>
        resources.map((each) => ({ ...each, apiVersion: group ? `${group}/${version}` : version })),
      ),
  );
  const found =
    candidates.find((each) =>
      [each.resource, each.singularResource, each.responseKind?.kind.toLowerCase()].includes(word),
    ) ?? candidates.find(({ shortNames }) => shortNames?.includes(word));
  if (!word || !found?.responseKind) throw new Error(`the hub has no resource type "${type}"`);
  return { apiVersion: found.apiVersion, kind: found.responseKind.kind, namespaced: found.scope === "Namespaced" };
}

export async function listGroups(kube: KubeClient): Promise<ListedGroup[]> {
  const answers = await Promise.all(
    ["/api", "/apis"].map((path) =>
      kube.request<{ items?: ListedGroup[] }>({ method: "GET", path, accept: AGGREGATED }),
    ),
  );
  return answers.flatMap(({ items }) => items ?? []);
}

/** The object that kubectl would take these arguments to mean. It need not exist. */
export async function resolveRef(kube: KubeClient, namespace: string, args: readonly string[]): Promise<ObjectRef> {
  const { type, name } = splitRef(args);
  const { apiVersion, kind, namespaced } = findType(await listGroups(kube), type);
  return { apiVersion, kind, namespace: namespaced ? namespace : "", name };
}
