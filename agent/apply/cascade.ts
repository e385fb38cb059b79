import { Annotation } from "../../kube/api/keys.ts";
import { isRetentionRecord } from "../../kube/api/retain.ts";
import { CLAIMS, CRDS } from "../../kube/client/builtin.ts";
import type { Resource } from "../../kube/client/resources.ts";
import { definedKind } from "../../kube/kinds/custom-resource-definition.ts";
import { causeOf, hasStatus, ignoring, messageOf, TerminalError } from "../../kube/meta/errors.ts";
import {
  describe,
  groupKind,
  identityOf,
  keyOf,
  type Manifest,
  type ObjectMeta,
  type ObjectRef,
  type OwnerReference,
  refOf,
} from "../../kube/meta/objects.ts";
import type { MemberContext } from "./context.ts";

/**
 * Keeps a deletion from cascading to what must stay. A Namespace or a CRD takes everything in it along, so it is looked
 * into first. An owner takes its claims along, so they are detached first.
 */

type Stub = Pick<Manifest, "apiVersion" | "kind" | "metadata">;

/** Follows ownerReferences, to tell the pods of our own Deployment from somebody else's. */
class Ownership {
  readonly #member: MemberContext;
  /** By the owner's UID. */
  readonly #verdicts = new Map<string, boolean>();

  constructor(member: MemberContext) {
    this.#member = member;
  }

  /** Whether every owner of the object is ours, or has gone so that the object is garbage. */
  async isOwnedByUs({ metadata: { namespace, ownerReferences = [] } }: Stub): Promise<boolean> {
    for (const owner of ownerReferences) {
      if (!this.#verdicts.has(owner.uid)) {
        // Until the answer is in, which also ends a cycle.
        this.#verdicts.set(owner.uid, false);
        this.#verdicts.set(owner.uid, await this.#isOursOrGone({ ...owner, namespace }, owner.uid));
      }
      if (!this.#verdicts.get(owner.uid)) return false;
    }
    return ownerReferences.length > 0;
  }

  async #isOursOrGone(ref: ObjectRef, uid: string): Promise<boolean> {
    const { client, discovery, store } = this.#member;
    const [resource] = discovery.versionsOf(groupKind(ref));
    if (!resource) return false;
    const name = { name: ref.name, namespace: resource.namespaced ? ref.namespace : undefined };
    const owner = await client.get(resource, name);
    if (owner?.metadata.uid !== uid) return true;
    const holders = store.holdersOf(identityOf({ ...ref, ...name }));
    const isOurs = holders.some((work) => !work.retainedBecause && work.inventory.some((entry) => entry.uid === uid));
    return isOurs || this.isOwnedByUs(owner);
  }
}

/** The collections that would go with the holder. It asks the server afresh, since a kind may be only seconds old. */
async function collectionsIn(
  { client, discovery, interpreter }: MemberContext,
  holder: ObjectRef,
): Promise<Resource<Manifest>[]> {
  await discovery.refresh();
  if (!interpreter.rulesOf(holder).isNamespace) {
    const [resource] = discovery.versionsOf(definedKind(await client.get(CRDS, holder)));
    if (!resource) throw new TerminalError("NotServed", "no version of it is served");
    return [resource];
  }
  if (discovery.stale[0]) throw new TerminalError("NotServed", `the API ${discovery.stale[0]} does not answer`);
  const stored = [...discovery.served.values()].flat().filter(({ namespaced, watchable }) => namespaced && watchable);
  const kinds = new Set(stored.filter((each) => !interpreter.rulesOf(each).isDisposable).map(groupKind));
  return [...kinds].flatMap((kind) => discovery.versionsOf(kind).slice(0, 1));
}

/** Why a Namespace or CRD must stay, or undefined where nothing would be lost with it. Our own objects have left. */
export async function findOccupant(member: MemberContext, holder: ObjectRef): Promise<string | undefined> {
  const ownership = new Ownership(member);
  const namespace = member.interpreter.rulesOf(holder).isNamespace ? holder.name : undefined;
  const firstOccupant = async (resource: Resource<Manifest>): Promise<Stub | undefined> => {
    const { isAutomatic } = member.interpreter.rulesOf(resource);
    for await (const { items } of member.client.pages(resource, { namespace, metadataOnly: true })) {
      for (const object of items) {
        const { metadata } = object;
        if (metadata.deletionTimestamp || isAutomatic?.(metadata)) continue;
        if (!(await ownership.isOwnedByUs(object))) return object;
      }
    }
    return undefined;
  };
  try {
    for (const resource of await collectionsIn(member, holder)) {
      // Discovery goes on naming a kind for a moment after its CRD has gone.
      const occupant = await firstOccupant(resource).catch(namespace ? ignoring(404) : undefined);
      if (!occupant) continue;
      const isKept = isRetentionRecord(occupant.metadata.annotations?.[Annotation.workName]);
      return `it holds ${describe(refOf(occupant))}, which is ${isKept ? "retained" : "not Towline's"}`;
    }
    return undefined;
  } catch (error) {
    // Any other failure may be over in a moment, and is tried again.
    if (!causeOf(error, TerminalError) && !hasStatus(error, 403, 404, 405, 503)) throw error;
    return `what it holds cannot be listed: ${messageOf(error)}`;
  }
}

/** An operator's resource may own a StatefulSet that owns the claims, but no real chain is longer than this. */
const MAX_DEPTH = 5;

/** The owners from this one up to the object with `uid`, or undefined where it does not lead there. */
async function chainTo(
  member: MemberContext,
  uid: string | undefined,
  owner: OwnerReference,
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
