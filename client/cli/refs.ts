import type { KubeClient } from "../../kube/client/client.ts";
import { listServed, type ServedResource, type ServedVersion } from "../../kube/client/served.ts";
import { splitApiVersion } from "../../kube/meta/objects.ts";
import type { ObjectRef } from "../index.ts";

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
export function findType(versions: readonly ServedVersion[], type: string): ServedResource {
  const [word = "", ...rest] = type.toLowerCase().split(".");
  const candidates = versions.flatMap(({ apiVersion, resources }) => {
    const { group, version } = splitApiVersion(apiVersion);
    return ["", group, `${version}.${group}`].includes(rest.join(".")) ? resources : [];
  });
  const found =
    candidates.find(({ plural, singular, kind }) => [plural, singular, kind.toLowerCase()].includes(word)) ??
    candidates.find(({ shortNames }) => shortNames?.includes(word));
  if (!word || !found) throw new Error(`the hub has no resource type "${type}"`);
  return found;
}

/** The object that kubectl would take these arguments to mean. It need not exist. */
export async function resolveRef(kube: KubeClient, namespace: string, args: readonly string[]): Promise<ObjectRef> {
  const { type, name } = splitRef(args);
  const { apiVersion, kind, namespaced } = findType(await listServed(kube), type);
  return { apiVersion, kind, namespace: namespaced ? namespace : "", name };
}
