import { CLUSTER_RESOURCE_BINDINGS, RESOURCE_BINDINGS } from "../../kube/api/binding.ts";
import { CLUSTERS } from "../../kube/api/cluster.ts";
import { FOOS } from "../../kube/api/foo.ts";
import { Annotation } from "../../kube/api/keys.ts";
import { POLICY_CRDS } from "../../kube/api/restore.ts";
import { retainOf } from "../../kube/api/retain.ts";
import { WORKS } from "../../kube/api/work.ts";
import { CRDS, NAMESPACES } from "../../kube/client/builtin.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import type { Resource } from "../../kube/client/resources.ts";
import { type ObjectMeta, splitApiVersion } from "../../kube/meta/objects.ts";
import type { Departure } from "../model/removal.ts";

/**
 * Deleting a Namespace or a CRD deletes every object in it or of it. These functions tell such a cascade from a deletion
 * that someone meant, so that a lost namespace or CRD on the hub removes nothing from a member.
 */

export function crdName({ apiVersion, plural }: Pick<Resource, "apiVersion" | "plural">): string {
  return `${plural}.${splitApiVersion(apiVersion).group}`;
}

const TEMPLATE_CRDS = [...POLICY_CRDS, crdName(RESOURCE_BINDINGS), crdName(CLUSTER_RESOURCE_BINDINGS)];

/** A Namespace or CRD whose deletion would cascade to an object. */
export interface Parent {
  readonly resource: typeof CRDS | typeof NAMESPACES;
  readonly name: string;
}

export function parentsOf({ namespace = "", annotations = {} }: ObjectMeta): Parent[] {
  const crds = [
    crdName(WORKS),
    crdName(CLUSTERS),
    ...(annotations[Annotation.foo] ? [crdName(FOOS)] : []),
    ...(annotations[Annotation.template] ? TEMPLATE_CRDS : []),
  ];
  return [{ resource: NAMESPACES, name: namespace }, ...crds.map((name) => ({ resource: CRDS, name }))];
}

/** Whether a parent, read after the object was seen deleted, may have caused that. Both times are the API server's. */
export function mayHaveCascaded(parent: ObjectMeta | undefined, object: ObjectMeta): boolean {
  if (!parent || parent.deletionTimestamp) return true;
  const madeMs = Date.parse(parent.creationTimestamp ?? "");
  // Times are in whole seconds, so a parent of the deletion's own second may have come after it. A namespace, which
  // alone has no dot in its name, cannot have: it does not go before the object in it does.
  const deletedMs = Date.parse(object.deletionTimestamp ?? "");
  return parent.name.includes(".") ? madeMs >= deletedMs : madeMs > deletedMs;
}

/** From the API server: no cache is sure to hear of the cause before another hears of its effect. */
export async function readParent(client: KubeClient, { resource, name }: Parent): Promise<ObjectMeta | undefined> {
  const found = await client.list(resource, { fieldSelector: `metadata.name=${name}`, metadataOnly: true });
  return found.find(({ metadata }) => metadata.name === name)?.metadata;
}

/** Whether a Namespace or a CRD has been deleted, or deleted and made again, since `object` was made. */
export function wasDeletedSince(parent: ObjectMeta | undefined, object: ObjectMeta): boolean {
  if (!parent || parent.deletionTimestamp) return true;
  return Date.parse(parent.creationTimestamp ?? "") > Date.parse(object.creationTimestamp ?? "");
}

/** What becomes of the copies of something in a hub Namespace, if that has been deleted since `object` was made. */
export async function removalWithNamespace(
  client: KubeClient,
  name: string,
  object: ObjectMeta,
): Promise<Pick<Departure, "removal" | "retain"> | undefined> {
  const metadata = await readParent(client, { resource: NAMESPACES, name });
  if (!wasDeletedSince(metadata, object)) return undefined;
  const message = `its Namespace ${name} was deleted on the hub`;
  const retain = metadata?.deletionTimestamp ? retainOf({ metadata }) : undefined;
  if (retain === "false") return { removal: { reason: "Deleted", message } };
  const cause = { apiVersion: NAMESPACES.apiVersion, kind: NAMESPACES.kind, name };
  return { removal: { reason: "NamespaceDeleted", cause, message }, retain };
}
