import { Annotation, Label } from "../../kube/api/keys.ts";
import { CRDS } from "../../kube/builtin.ts";
import { cloneJson, dig, digObjects, isObject } from "../../kube/json.ts";
import { retentionFor } from "../../kube/kinds/retention.ts";
import type { FieldPath } from "../../kube/kinds/rules.ts";
import { rulesFor } from "../../kube/kinds/table.ts";
import { type Manifest, splitApiVersion } from "../../kube/objects.ts";
import type { MemberContext } from "./context.ts";
import { retainedPathOf } from "./fields.ts";
import type { Wanted } from "./wanted.ts";

function retainsReplicas({ metadata }: Manifest): boolean {
  return String(metadata.labels?.[Label.retainReplicas]).toLowerCase() === "true";
}

/** Whether the count was set through the scale subresource, as by an autoscaler or `kubectl scale`. */
function wasScaled({ metadata }: Manifest): boolean {
  return metadata.managedFields?.some(({ subresource }) => subresource === "scale") ?? false;
}

/** Where the replica count lies, if the manifest leaves it to the member. A custom kind's CRD says where. */
export async function findRetainedPath(
  { client, discovery }: MemberContext,
  { manifest, resource }: Wanted,
): Promise<FieldPath | undefined> {
  if (!retainsReplicas(manifest) && !manifest.metadata.annotations?.[Annotation.yieldsReplicas]) return undefined;
  if (!discovery.find(resource)?.subresources.includes("scale")) return rulesFor(resource).replicasPath;
  const { group, version } = splitApiVersion(resource.apiVersion);
  const crd = group.includes(".") ? await client.get(CRDS, { name: `${resource.plural}.${group}` }) : undefined;
  const served = digObjects(crd, "spec", "versions").find(({ name }) => name === version);
  const path = dig(served, "subresources", "scale", "specReplicasPath");
  return typeof path === "string"
    ? path.split(".").slice(1)
    : (rulesFor(resource).replicasPath ?? ["spec", "replicas"]);
}

/** Whether an update of this marked manifest has to start from the object as it is. */
export function retainsAnything(manifest: Manifest): boolean {
  return retainedPathOf(manifest) !== undefined || retentionFor(manifest).retain !== undefined;
}

/** The marked manifest with the values that the member keeps. */
export function withRetained(manifest: Manifest, live: Manifest): Manifest {
  const copy = cloneJson(manifest);
  retentionFor(copy).retain?.(copy, live);
  const path = retainedPathOf(copy);
  const count = path && (retainsReplicas(copy) || wasScaled(live)) ? dig(live, ...path) : undefined;
  const parent = path && dig(copy, ...path.slice(0, -1));
  if (path && count !== undefined && isObject(parent)) parent[path.at(-1) as string] = count;
  return copy;
}
