import { Annotation, executionNamespace, Label } from "../../kube/api/keys.ts";
import { isRetentionRecord } from "../../kube/api/retain.ts";
import { CRDS, NAMESPACES } from "../../kube/client/builtin.ts";
import type { Resource } from "../../kube/client/resources.ts";
import { dig, type JsonObject } from "../../kube/meta/json.ts";
import {
  describe,
  groupKind,
  identityOf,
  type Manifest,
  mayBeCustom,
  type ObjectRef,
  splitApiVersion,
} from "../../kube/meta/objects.ts";
import type { Live } from "../observe/live.ts";
import type { HeldWork, InventoryEntry } from "../store/record.ts";
import { retentionRecord } from "../store/record.ts";
import { lookUp, type MemberContext } from "./context.ts";
import { decideParting, isSameObject, ownerOf, type Parting } from "./decide.ts";
import { findOccupant } from "./occupants.ts";
import { detachClaims } from "./owned-claims.ts";
import { manifestsOf } from "./resolve.ts";

/** Whether a manifest could stand for this object, as far as it says. A typo in one must not delete what it made. */
export function mightMean(raw: JsonObject, ref: ObjectRef): boolean {
  const name = dig(raw, "metadata", "name");
  if (typeof name === "string" && name !== "") return name === ref.name;
  return typeof raw.kind !== "string" || raw.kind === ref.kind;
}

/** Any served version will do: the one that was applied may have been retired since. */
export function resourceOf({ discovery }: MemberContext, ref: ObjectRef): Resource<Manifest> | undefined {
  const versions = discovery.versionsOf(groupKind(ref));
  return versions.find(({ apiVersion }) => apiVersion === ref.apiVersion) ?? versions[0];
}

/** The Namespace and the CRD that an object would go down with. */
function holdersAround(member: MemberContext, ref: ObjectRef): [Resource<Manifest>, string][] {
  const { group } = splitApiVersion(ref.apiVersion);
  const plural = resourceOf(member, ref)?.plural;
  const around: [Resource<Manifest>, string][] = ref.namespace ? [[NAMESPACES, ref.namespace]] : [];
  return plural && mayBeCustom(ref) ? [...around, [CRDS, `${plural}.${group}`]] : around;
}

/** A retained object makes its holder retained too. Once that is pruned, it waits for the object to be pruned as well. */
function tenantOf(member: MemberContext, { name: holderWork }: HeldWork, holder: ObjectRef): HeldWork | undefined {
  const livesIn = (entry: InventoryEntry): boolean =>
    entry.uid !== undefined &&
    holdersAround(member, entry).some(([{ kind }, name]) => kind === holder.kind && name === holder.name);
  const isPruned = isRetentionRecord(holderWork);
  return member.store.list().find((work) => (isPruned || !work.retainedBecause) && work.inventory.some(livesIn));
}

function heirOf({ store }: MemberContext, work: HeldWork, ref: ObjectRef): HeldWork | undefined {
  const wants = (other: HeldWork): boolean =>
    manifestsOf(other).some((raw) => raw.kind === ref.kind && mightMean(raw, ref));
  return store.holdersOf(identityOf(ref)).find((other) => other.name !== work.name && !other.deleting && wants(other));
}

function marksAfter(parting: Parting): JsonObject {
  // The answer goes into the cache, where no event would ever reach an object that had lost our label.
  if (parting.action === "handOver")
    return { labels: { [Label.managed]: "true" }, annotations: { [Annotation.workName]: parting.to } };
  const { workName, workNamespace, revision, created, bindingName, bindingNamespace, clusterBindingName } = Annotation;
  const keys = [
    workName,
    workNamespace,
    revision,
    Annotation.retained,
    Annotation.declaredEntries,
    bindingName,
    bindingNamespace,
    clusterBindingName,
    ...(parting.action === "park" ? [] : [created]),
  ];
  return { labels: { [Label.managed]: null }, annotations: Object.fromEntries(keys.map((key) => [key, null])) };
}

const RECORDING = { message: "it is being recorded as retained" } as const;

/** A Namespace or CRD never takes anything down with it. Pruning a retained one that is still in use only lets go of it. */
async function judgeHolder(member: MemberContext, work: HeldWork, ref: ObjectRef): Promise<Parting> {
  const because = await findOccupant(member, ref);
  if (!because) return { action: "delete" };
  return isRetentionRecord(work.name) ? { action: "release" } : { action: "retain", because };
}

/** Hands the object to a record of its own. A cluster that is leaving keeps no record, only the mark on the object. */
async function retain(
  { client, store, watches }: MemberContext,
  work: HeldWork,
  { resource, ref, live }: { resource: Resource<Manifest>; ref: ObjectRef; live: Live },
  because: string,
): Promise<typeof RECORDING | undefined> {
  const { uid = "", resourceVersion } = live.metadata;
  const record = retentionRecord(uid, because);
  const labels = { [Label.managed]: work.unjoining ? null : "true" };
  const metadata = { resourceVersion, labels, annotations: { [Annotation.workName]: record.name } };
  const answer = await client.patch(resource, ref, { metadata });
  if (work.unjoining) return undefined;
  (await watches.cacheOf(resource)).absorb(answer);
  const { apiVersion, kind, namespace, name } = ref;
  store.accept(record, [{ apiVersion, kind, namespace, name, uid }]);
  return store.requireRecorded(record.name) ? undefined : RECORDING;
}

/** Whether a record's object is still there, and has not been taken up by a Work again. */
export async function isStillRetained(
  member: MemberContext,
  record: HeldWork,
  entry: InventoryEntry,
): Promise<boolean> {
  const resource = resourceOf(member, entry);
  if (!resource) return member.discovery.confirmServed(entry);
  const live = await lookUp(member, resource, entry);
  return live !== undefined && live.metadata.uid === entry.uid && live.workName === record.name;
}

/** Takes one step towards being rid of an object. Resolves with what it waits for, or undefined once it is done. */
export async function part(
  member: MemberContext,
  work: HeldWork,
  ref: ObjectRef,
  preserve: boolean,
): Promise<{ readonly reason?: string; readonly message: string } | undefined> {
  const { client, store, discovery, cluster, homeNamespace, log } = member;
  const resource = resourceOf(member, ref);
  // Only the server's own word that the kind has gone shows that its objects have.
  if (!resource)
    return (await discovery.confirmServed(ref)) ? { message: "its kind is not discovered yet" } : undefined;

  const identity = identityOf(ref);
  const rules = member.interpreter.rulesOf(ref);
  const live = await lookUp(member, resource, ref);
  const owner = live && ownerOf(live, identity, store.holdersOf(identity), executionNamespace(cluster));
  const decided = decideParting({
    work,
    ref,
    rules,
    live,
    preserve,
    confirmed: store.isConfirmed(work.name) && store.get(work.name)?.hash === work.hash,
    homeNamespace,
    owner,
    heir: heirOf(member, work, ref),
    tenant: rules.holdsOthers ? tenantOf(member, work, ref) : undefined,
  });
  // After a crash, a retained object whose record was lost would be listed nowhere.
  if (owner?.retainedBecause && !store.requireRecorded(owner.name)) return RECORDING;
  if (!live || decided.action === "forget") return undefined;
  if (decided.action === "wait") return decided;
  const parting = decided.action === "deleteIfEmpty" ? await judgeHolder(member, work, ref) : decided;
  // After a crash, an heir that was not recorded would leave the object to this Work, which would delete it.
  if (parting.action === "handOver" && !store.requireRecorded(parting.to))
    return { message: `Work ${parting.to}, which takes it over, is not stored yet` };

  log.info({ work: work.name, object: describe(ref), action: parting.action }, "parting with an object");
  if (parting.action === "delete") {
    if (work.retention?.claimOwners?.some((owner) => isSameObject(owner, ref)))
      await detachClaims(member, live.metadata);
    await client.delete(resource, live.metadata);
    return { message: "it is being deleted" };
  }
  if (parting.action === "retain") return retain(member, work, { resource, ref, live }, parting.because);
  const metadata = { resourceVersion: live.metadata.resourceVersion, ...marksAfter(parting) };
  const answer = await client.patch(resource, ref, { metadata });
  if (parting.action === "handOver") (await member.watches.cacheOf(resource)).absorb(answer);
  return undefined;
}
