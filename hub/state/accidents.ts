import { CLUSTER_RESOURCE_BINDINGS, RESOURCE_BINDINGS } from "../../kube/api/binding.ts";
import { CLUSTERS } from "../../kube/api/cluster.ts";
import { FOOS } from "../../kube/api/foo.ts";
import { Annotation } from "../../kube/api/keys.ts";
import { CLUSTER_OVERRIDE_POLICIES, OVERRIDE_POLICIES } from "../../kube/api/override-policy.ts";
import { CLUSTER_PROPAGATION_POLICIES, PROPAGATION_POLICIES } from "../../kube/api/propagation-policy.ts";
import { REPLICA_SCHEDULING_POLICIES } from "../../kube/api/replica-scheduling-policy.ts";
import { retainOf } from "../../kube/api/retain.ts";
import { WORKS } from "../../kube/api/work.ts";
import { CRDS, NAMESPACES } from "../../kube/client/builtin.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import type { Resource } from "../../kube/client/resources.ts";
import { type ObjectMeta, splitApiVersion } from "../../kube/meta/objects.ts";
import type { Departure } from "../model/removal.ts";

/** Tells a Work that someone meant to delete from one that goes down with its namespace, or with one of our CRDs. */

export function crdName({ apiVersion, plural }: Pick<Resource, "apiVersion" | "plural">): string {
  return `${plural}.${splitApiVersion(apiVersion).group}`;
}

/** Their UIDs go into a hash that Works keep, so the list must never change. */
export const POLICY_CRDS: readonly string[] = [
  PROPAGATION_POLICIES,
  CLUSTER_PROPAGATION_POLICIES,
  OVERRIDE_POLICIES,
  CLUSTER_OVERRIDE_POLICIES,
  REPLICA_SCHEDULING_POLICIES,
].map(crdName);
const TEMPLATE_CRDS = [...POLICY_CRDS, crdName(RESOURCE_BINDINGS), crdName(CLUSTER_RESOURCE_BINDINGS)];

/** An object whose deletion would bring about a Work's. */
export interface Support {
  readonly resource: typeof CRDS | typeof NAMESPACES;
  readonly name: string;
}

export function supportsOf({ namespace = "", annotations = {} }: ObjectMeta): Support[] {
  const crds = [
    crdName(WORKS),
    crdName(CLUSTERS),
    ...(annotations[Annotation.foo] ? [crdName(FOOS)] : []),
    ...(annotations[Annotation.template] ? TEMPLATE_CRDS : []),
  ];
  return [{ resource: NAMESPACES, name: namespace }, ...crds.map((name) => ({ resource: CRDS, name }))];
}

/** Whether a support, read after the Work was seen deleted, may have caused that. Both times are the API server's. */
export function mayHaveTakenDown(support: ObjectMeta | undefined, work: ObjectMeta): boolean {
  if (!support || support.deletionTimestamp) return true;
  const madeMs = Date.parse(support.creationTimestamp ?? "");
  // Times are in whole seconds, so a support of the deletion's own second may have come after it. A namespace, which
  // alone has no dot in its name, cannot have: it does not go before the Work in it does.
  const deletedMs = Date.parse(work.deletionTimestamp ?? "");
  return support.name.includes(".") ? madeMs >= deletedMs : madeMs > deletedMs;
}

/** From the API server: no cache is sure to hear of the cause before another hears of its effect. */
export async function readSupport(client: KubeClient, { resource, name }: Support): Promise<ObjectMeta | undefined> {
  const found = await client.list(resource, { fieldSelector: `metadata.name=${name}`, metadataOnly: true });
  return found.find(({ metadata }) => metadata.name === name)?.metadata;
}

/** Whether a Namespace or a CRD has been deleted, or deleted and made again, since `object` was made. */
export function hasFallenSince(support: ObjectMeta | undefined, object: ObjectMeta): boolean {
  if (!support || support.deletionTimestamp) return true;
  return Date.parse(support.creationTimestamp ?? "") > Date.parse(object.creationTimestamp ?? "");
}

/** What becomes of the copies of something in a hub Namespace, if that has been deleted since `object` was made. */
export async function fallWithNamespace(
  client: KubeClient,
  name: string,
  object: ObjectMeta,
): Promise<Pick<Departure, "removal" | "retain"> | undefined> {
  const metadata = await readSupport(client, { resource: NAMESPACES, name });
  if (!hasFallenSince(metadata, object)) return undefined;
  const message = `its Namespace ${name} was deleted on the hub`;
  const retain = metadata?.deletionTimestamp ? retainOf({ metadata }) : undefined;
  if (retain === "false") return { removal: { reason: "Deleted", message } };
  const cause = { apiVersion: NAMESPACES.apiVersion, kind: NAMESPACES.kind, name };
  return { removal: { reason: "NamespaceDeleted", cause, message }, retain };
}
