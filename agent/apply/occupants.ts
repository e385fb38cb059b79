import { Annotation } from "../../kube/api/keys.ts";
import { isRetentionRecord } from "../../kube/api/retain.ts";
import { CRDS } from "../../kube/client/builtin.ts";
import type { Resource } from "../../kube/client/resources.ts";
import { definedKind } from "../../kube/kinds/custom-resource-definition.ts";
import { causeOf, hasStatus, ignoring, messageOf, TerminalError } from "../../kube/meta/errors.ts";
import { describe, groupKind, identityOf, type Manifest, type ObjectRef, refOf } from "../../kube/meta/objects.ts";
import type { MemberContext } from "./context.ts";

/** Deleting a Namespace or a CRD deletes everything in it, so it is looked into first. */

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
