import type { Binding } from "../../../kube/api/binding.ts";
import { Annotation, Finalizer } from "../../../kube/api/keys.ts";
import { manifestIn, WORKS } from "../../../kube/api/work.ts";
import { CRDS } from "../../../kube/client/builtin.ts";
import { describe, groupKind, mayBeCustom, nameOfKey, splitIdentity } from "../../../kube/meta/objects.ts";
import { hasFinalizer } from "../../../kube/runtime/finalizers.ts";
import { bindingRef, isAttached, isOrphaned } from "../../model/binding.ts";
import { bundleRef, isBundleIdentity } from "../../model/bundle.ts";
import { isRestored } from "../../model/provenance.ts";
import { type Departure, type RemovalReason, removalOf } from "../../model/removal.ts";
import { goesEverywhere, isReserved, type Template } from "../../model/template.ts";
import { clusterOf, specOf, statusIn, type WorkEntry } from "../../model/work.ts";
import { usersOf } from "../../plan/dependencies.ts";
import { matchesOf } from "../../plan/match.ts";
import { fitsWildcard } from "../../plan/wildcard.ts";
import { planRetirement } from "../../plan/withdraw.ts";
import { crdName, mayHaveCascaded, readParent, removalWithNamespace, wasDeletedSince } from "../../state/cascade.ts";
import { crdNameOf } from "../../state/crds.ts";
import { type Owner, syncWorks, throwAny } from "../../state/sync.ts";
import { clusterUidFor } from "../../state/work-writer.ts";
import { remakeBinding, removeBinding } from "./binding-writer.ts";
import type { Ports } from "./propagator.ts";
import { retireRollout } from "./rollout-writer.ts";

/** A template that has gone, or is going. */
export interface Gone {
  readonly identity: string;
  readonly binding: Binding | undefined;
  /** As it last was, where the hub saw it go. */
  readonly last: Template | undefined;
}

type Why = Pick<Departure, "removal" | "retain">;

const DELETED: Why = { removal: { reason: "Deleted", message: "its template was deleted" } };
const ORPHANED: Why = { removal: { reason: "Orphaned", message: "its template was deleted with --cascade=orphan" } };
/** What was found out about a template's end. The evidence may have gone since, so it is not judged again. */
const FINAL: readonly RemovalReason[] = ["Deleted", "NamespaceDeleted", "KindDeleted"];

/** The template's kind, in the version that it was last placed in. */
function typeOf(
  { identity, binding, last }: Gone,
  work: WorkEntry | undefined,
): { apiVersion: string; kind: string } | undefined {
  if (isBundleIdentity(identity)) return bundleRef(identity);
  return last ?? binding?.spec.resource ?? (work && manifestIn(specOf(work), identity));
}

/** True only on the server's own word that it no longer serves the template's kind. */
export async function hasLostKind(hub: Ports, gone: Gone): Promise<boolean> {
  const type = typeOf(gone, hub.catalog.worksOf(gone.identity).values().next().value);
  if (!type || !mayBeCustom(type)) return false;
  return !crdNameOf(hub.crds, groupKind(type)) && !(await hub.discovery.confirmServed(type));
}

async function withItsKind(hub: Ports, gone: Gone, work: WorkEntry): Promise<Why | undefined> {
  const kind = splitIdentity(gone.identity).groupKind;
  const known = crdNameOf(hub.crds, kind);
  const isLost = known
    ? wasDeletedSince(await readParent(hub.client, { resource: CRDS, name: known }), (gone.binding ?? work).metadata)
    : await hasLostKind(hub, gone);
  if (!isLost) return undefined;
  const plural = statusIn(work, gone.identity)?.identifier.resource;
  const name = known ?? (plural ? kind.replace(/^[^.]+/, plural) : kind.toLowerCase());
  const cause = { apiVersion: CRDS.apiVersion, kind: CRDS.kind, name };
  return { removal: { reason: "KindDeleted", cause, message: `its CRD ${name} was deleted on the hub` } };
}

/** Tells a template that someone deleted from one that went down with its Namespace or its CRD. */
async function whyGone(hub: Ports, gone: Gone, work: WorkEntry): Promise<Why> {
  const { identity, binding, last } = gone;
  if (last?.metadata.finalizers?.includes("orphan") || (binding && isOrphaned(binding))) return ORPHANED;
  const { namespace } = nameOfKey(splitIdentity(identity).key);
  const withNamespace = namespace && (await removalWithNamespace(hub.client, namespace, (binding ?? work).metadata));
  return withNamespace || ((await withItsKind(hub, gone, work)) ?? DELETED);
}

/** What becomes of each Work of a template that has gone. */
async function departuresOfGone(hub: Ports, gone: Gone): Promise<Departure[]> {
  const settled = (work: WorkEntry): Why | undefined => {
    const removal = gone.binding ? undefined : removalOf(work);
    return removal && (!gone.last || FINAL.includes(removal.reason)) ? { removal } : undefined;
  };
  const open = hub.catalog
    .worksOf(gone.identity)
    .values()
    .find((work) => !work.metadata.deletionTimestamp && !settled(work));
  const why = open ? await whyGone(hub, gone, open) : DELETED;
  const retain = why.retain ?? gone.last?.retain;
  return planRetirement(hub.catalog, gone.identity, (work) => settled(work) ?? { ...why, retain });
}

/** The binding goes last, once every Work has gone or says why it is going. */
async function letGo(
  hub: Ports,
  owner: Owner,
  binding: Binding | undefined,
  departures: readonly Departure[],
): Promise<void> {
  throwAny((await syncWorks(hub, owner, [], departures)).errors);
  // A ConfigMap that is deleted and made again under its users is a change like any other, and needs its versions.
  if (!departures.some(({ waitsUntil }) => waitsUntil)) await retireRollout(hub, owner.key);
  if (binding) await removeBinding(hub, binding);
}

export async function retire(hub: Ports, owner: Owner, gone: Gone): Promise<void> {
  await letGo(hub, owner, gone.binding, await departuresOfGone(hub, gone));
}

/** A binding that waits for its template may wait for ever, so it holds no room in a quota beyond that of its Works. */
function withoutCharge(binding: Binding): Binding {
  const { [Annotation.charge]: _, ...annotations } = binding.metadata.annotations ?? {};
  return { ...binding, metadata: { ...binding.metadata, annotations } };
}

/** The cache goes on showing a binding for a moment after we have let it go with its template. */
async function isStillKept({ client, catalog }: Ports, { metadata }: Binding): Promise<boolean> {
  const live = await client.get(catalog.bindings.cacheFor(metadata.namespace).resource, metadata);
  return live !== undefined && live.metadata.uid === metadata.uid && hasFinalizer(live, Finalizer.binding);
}

/** For a template that is absent, but was not seen being deleted. In a restore it may simply come later. */
export async function retireUnlessRestored(hub: Ports, owner: Owner, gone: Gone): Promise<void> {
  const { identity, binding } = gone;
  const works = [...hub.catalog.worksOf(identity).values()];
  const restored = works.filter(
    ({ metadata }) =>
      !metadata.deletionTimestamp && isRestored(metadata, clusterUidFor(hub, metadata), owner.policyCrdsHash),
  );
  // A binding that comes before its Works has lost its status on the way, and still says where they belong.
  const isEarly = binding && !binding.status && works.length === 0;
  // The garbage collector deletes a restored binding that names its template's old UID. Any other deletion is meant.
  const isCollected = binding?.metadata.deletionTimestamp && binding.metadata.ownerReferences?.length;
  if ((restored.length === 0 && !isEarly) || (binding?.metadata.deletionTimestamp && !isCollected))
    return retire(hub, owner, gone);

  if (isCollected && (await isStillKept(hub, binding))) await remakeBinding(hub, withoutCharge(binding));
  const message = `This Work was restored without its template, ${identity}. It stays until that is back, or until you delete the Work.`;
  for (const { metadata } of restored) {
    const subject = { apiVersion: WORKS.apiVersion, kind: WORKS.kind, metadata };
    hub.events.record(subject, { type: "Warning", reason: "TemplateMissing", message });
  }
}

/** For a binding that is being deleted under a live template. Its copies go only where nothing would bring them back. */
export async function replaceBinding(hub: Ports, owner: Owner, template: Template, binding: Binding): Promise<void> {
  const { identity } = template;
  const { namespace, uid } = template.metadata;
  const isSelected =
    !isReserved(hub.interpreter, template) &&
    matchesOf(template, hub.catalog.policies(namespace), fitsWildcard(hub.catalog, template)).length > 0;
  const name = crdName(hub.catalog.bindings.cacheFor(namespace).resource);
  // It was collected with an earlier template of this name, or went down with its own CRD.
  const isAccident = async (): Promise<boolean> =>
    (binding.metadata.annotations?.[Annotation.templateUid] ?? uid) !== uid ||
    mayHaveCascaded(await readParent(hub.client, { resource: CRDS, name }), binding.metadata);
  if (isSelected || isAttached(binding) || (await isAccident())) return remakeBinding(hub, binding);
  if (goesEverywhere(hub.interpreter, template)) return removeBinding(hub, binding);

  const cause = bindingRef(binding.metadata);
  const removal = { reason: "BindingDeleted", cause, message: `${describe(cause)} was deleted` } as const;
  const needed = new Set(usersOf(hub.catalog, template, binding).flatMap(({ clusters }) => clusters));
  const departures = planRetirement(hub.catalog, identity, () => ({ removal, retain: template.retain }));
  const unneeded = departures.filter(({ work }) => !needed.has(clusterOf(work)));
  await letGo(hub, owner, binding, unneeded);
}
