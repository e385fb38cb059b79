import type { Resource } from "../../kube/client/resources.ts";
import { groupKind, keyOf, type Manifest, type ObjectMeta, type ObjectRef } from "../../kube/meta/objects.ts";
import type { MemberContext } from "./context.ts";

const CLAIMS: Resource<Manifest> = {
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  plural: "persistentvolumeclaims",
  namespaced: true,
};
/** An operator's resource may own a StatefulSet that owns the claims, but no real chain is longer than this. */
const MAX_DEPTH = 5;

type Owner = NonNullable<ObjectMeta["ownerReferences"]>[number];

/** The owners from this one up to the object with `uid`, or undefined where it does not lead there. */
async function chainTo(
  member: MemberContext,
  uid: string | undefined,
  owner: Owner,
  namespace: string | undefined,
  depth = 1,
): Promise<ObjectRef[] | undefined> {
  const [resource] = member.discovery.versionsOf(groupKind(owner));
  // A pod's claim is an ephemeral volume, which is meant to go with it.
  if (!resource || depth > MAX_DEPTH || member.interpreter.rulesOf(owner).isPod) return undefined;
  const ref = {
    apiVersion: resource.apiVersion,
    kind: owner.kind,
    name: owner.name,
    namespace: resource.namespaced ? namespace : undefined,
  };
  if (owner.uid === uid) return [ref];
  for (const next of (await member.client.get(resource, ref))?.metadata.ownerReferences ?? []) {
    const chain = await chainTo(member, uid, next, namespace, depth + 1);
    if (chain) return [ref, ...chain];
  }
  return undefined;
}

/** Before a withdrawal deletes an object: takes away the ownerReferences by which claims would be deleted with it. */
export async function detachClaims(
  member: MemberContext,
  { namespace, uid }: Pick<ObjectMeta, "namespace" | "uid">,
): Promise<void> {
  const { client, discovery, interpreter, log } = member;
  const isDoomed = new Map<string, boolean>();
  for (const { metadata } of await client.list(CLAIMS, { namespace, metadataOnly: true })) {
    const owners = metadata.ownerReferences ?? [];
    for (const owner of owners.filter((each) => !isDoomed.has(each.uid))) {
      const [direct] = (await chainTo(member, uid, owner, metadata.namespace)) ?? [];
      isDoomed.set(owner.uid, direct !== undefined);
      const [resource, patch] = direct ? [discovery.find(direct), interpreter.rulesOf(direct).disownClaims] : [];
      if (direct && resource && patch) await client.patch(resource, direct, patch);
    }
    const ownerReferences = owners.filter((owner) => !isDoomed.get(owner.uid));
    if (ownerReferences.length === owners.length) continue;
    const { resourceVersion } = metadata;
    await client.patch(CLAIMS, metadata, { metadata: { resourceVersion, ownerReferences } });
    log.info({ claim: keyOf(metadata) }, "a claim stays, although its owner is withdrawn");
  }
}
