import { Annotation, Label } from "../../kube/api/keys.ts";
import { isRetentionRecord } from "../../kube/api/retain.ts";
import type { WorkSpec } from "../../kube/api/work.ts";
import { CRDS, NAMESPACES } from "../../kube/client/builtin.ts";
import type { Resource } from "../../kube/client/resources.ts";
import type { JsonObject } from "../../kube/meta/json.ts";
import {
  describe,
  identityOf,
  type Manifest,
  mayBeCustom,
  type ObjectRef,
  splitApiVersion,
} from "../../kube/meta/objects.ts";
import type { InventoryEntry, StoredWork } from "../store/record.ts";
import { writerOf } from "./account.ts";
import { detachClaims, findOccupant } from "./cascade.ts";
import { findOwner, lookUp, type MemberContext, resourceOf } from "./context.ts";
import { decidePrune, isSameObject, type PruneStep } from "./decide.ts";
import { RECORDING, retainObject } from "./retained-objects.ts";
import { TRACKING_ANNOTATIONS } from "./wanted.ts";

/** The Namespace and the CRD that an object would go down with. */
function holdersAround(member: MemberContext, ref: ObjectRef): [Resource<Manifest>, string][] {
  const { group } = splitApiVersion(ref.apiVersion);
  const plural = resourceOf(member, ref)?.plural;
  const around: [Resource<Manifest>, string][] = ref.namespace ? [[NAMESPACES, ref.namespace]] : [];
  return plural && mayBeCustom(ref) ? [...around, [CRDS, `${plural}.${group}`]] : around;
}

/** A retained object makes its holder retained too. Once that is pruned, it waits for the object to be pruned as well. */
function occupantOf(
  member: MemberContext,
  { name: holderWork }: StoredWork,
  holder: ObjectRef,
): StoredWork | undefined {
  const livesIn = (entry: InventoryEntry): boolean =>
    entry.uid !== undefined &&
    holdersAround(member, entry).some(([{ kind }, name]) => kind === holder.kind && name === holder.name);
  const isPruned = isRetentionRecord(holderWork);
  return member.store.list().find((work) => (isPruned || !work.retainedBecause) && work.inventory.some(livesIn));
}

/** Whether a Work's manifests ask for an object that its inventory lists. */
export type Wants = (work: StoredWork, ref: ObjectRef) => Promise<boolean>;

async function successorOf(
  { store }: MemberContext,
  work: StoredWork,
  ref: ObjectRef,
  wants: Wants,
): Promise<StoredWork | undefined> {
  for (const other of store.holdersOf(identityOf(ref))) {
    if (other.name !== work.name && !other.deleting && (await wants(other, ref))) return other;
  }
  return undefined;
}

function trackingAfter(step: PruneStep): JsonObject {
  // The answer goes into the cache, where no event would ever reach an object that had lost our label.
  if (step.action === "handOver")
    return { labels: { [Label.managed]: "true" }, annotations: { [Annotation.workName]: step.to } };
  const keys = TRACKING_ANNOTATIONS.filter((key) => key !== Annotation.created || step.action !== "park");
  return { labels: { [Label.managed]: null }, annotations: Object.fromEntries(keys.map((key) => [key, null])) };
}

/** A Namespace or CRD never takes anything down with it. Pruning a retained one that is still in use only lets go of it. */
async function judgeHolder(member: MemberContext, work: StoredWork, ref: ObjectRef): Promise<PruneStep> {
  const because = await findOccupant(member, ref);
  if (!because) return { action: "delete" };
  return isRetentionRecord(work.name) ? { action: "release" } : { action: "retain", because };
}

/** What a Work's spec says about the objects that leave it. */
export interface PruneTerms {
  readonly preserve: boolean;
  readonly isBundled: boolean;
  /** The ServiceAccount that deletes them. */
  readonly account: string | undefined;
}

export function pruneTerms({ deleting, unjoining }: StoredWork, spec: WorkSpec): PruneTerms {
  return {
    preserve: deleting && Boolean(spec.preserveResourcesOnDeletion),
    isBundled: spec.bundle !== undefined,
    // An unjoin removes the accounts' RoleBindings too, in no order, and only an admin can ask for one.
    account: unjoining ? undefined : spec.serviceAccountName,
  };
}

/** Takes one step towards being rid of an object. Resolves with what it waits for, or undefined once it is done. */
export async function pruneObject(
  member: MemberContext,
  work: StoredWork,
  ref: ObjectRef,
  { preserve, isBundled, account, wants }: PruneTerms & { readonly wants: Wants },
): Promise<{ readonly reason?: string; readonly message: string } | undefined> {
  const { client, store, discovery, homeNamespace, log } = member;
  const resource = resourceOf(member, ref);
  // Only the server's own word that the kind has gone shows that its objects have.
  if (!resource)
    return (await discovery.confirmServed(ref)) ? { message: "its kind is not discovered yet" } : undefined;

  const rules = member.interpreter.rulesOf(ref);
  const successor = await successorOf(member, work, ref, wants);
  const live = await lookUp(member, resource, ref);
  const owner = findOwner(member, identityOf(ref), live);
  const decided = decidePrune({
    work,
    ref,
    rules,
    live,
    preserve,
    isBundled,
    confirmed: store.isConfirmed(work.name) && store.get(work.name)?.hash === work.hash,
    homeNamespace,
    owner,
    successor,
    occupant: rules.holdsOthers ? occupantOf(member, work, ref) : undefined,
  });
  // After a crash, a retained object whose record was lost would be listed nowhere.
  if (owner?.retainedBecause && !store.requireRecorded(owner.name)) return RECORDING;
  if (!live || decided.action === "forget") return undefined;
  if (decided.action === "wait") return decided;
  const step = decided.action === "deleteIfEmpty" ? await judgeHolder(member, work, ref) : decided;
  // After a crash, a successor that was not recorded would leave the object to this Work, which would delete it.
  if (step.action === "handOver" && !store.requireRecorded(step.to))
    return { message: `Work ${step.to}, which takes it over, is not stored yet` };

  log.info({ work: work.name, object: describe(ref), action: step.action }, "pruning an object");
  if (step.action === "delete") {
    if (work.retention?.claimOwners?.some((owner) => isSameObject(owner, ref)))
      await detachClaims(member, live.metadata);
    await writerOf(client, { account, ref }).delete(resource, live.metadata);
    return { message: "it is being deleted" };
  }
  if (step.action === "retain") return retainObject(member, work, { resource, ref, live }, step.because);
  const metadata = { resourceVersion: live.metadata.resourceVersion, ...trackingAfter(step) };
  const answer = await client.patch(resource, ref, { metadata });
  if (step.action === "handOver") (await member.watches.cacheOf(resource)).absorb(answer);
  return undefined;
}
