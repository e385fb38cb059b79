import type { Binding } from "../../../kube/api/binding.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { manifestIn, WORKS } from "../../../kube/api/work.ts";
import { CRDS } from "../../../kube/client/builtin.ts";
import { describe, groupKind, mayBeCustom, nameOfKey, splitIdentity } from "../../../kube/meta/objects.ts";
import { bindingRef, isAttached, isOrphaned } from "../../model/binding.ts";
import { isRestored } from "../../model/provenance.ts";
import { type Departure, type RemovalReason, removalOf } from "../../model/removal.ts";
import type { Template } from "../../model/template.ts";
import { goesEverywhere, isReserved } from "../../model/template.ts";
import { clusterOf, specOf, statusIn, type WorkEntry } from "../../model/work.ts";
import { usersOf } from "../../plan/dependencies.ts";
import { matchesOf } from "../../plan/match.ts";
import { planRetirement } from "../../plan/withdraw.ts";
import { crdName, mayHaveCascaded, readParent, removalWithNamespace, wasDeletedSince } from "../../state/cascade.ts";
import type { Catalog } from "../../state/catalog.ts";
import type { HubContext } from "../../state/context.ts";
import { crdNameOf } from "../../state/custom-kinds.ts";
import { syncWorks, templateOwner, throwAny } from "../../state/sync.ts";
import { clusterUidFor } from "../../state/work-writer.ts";
import { remakeBinding, removeBinding } from "./binding-writer.ts";
import { forgetRollout } from "./rollout-writer.ts";

/** A template that has gone, or is going. */
export interface Gone {
  readonly identity: string;
  readonly binding: Binding | undefined;
  /** As it last was, where the hub saw it go. */
  readonly last: Template | undefined;
}

interface Context {
  readonly hub: HubContext;
  readonly catalog: Catalog;
  readonly policyCrdsHash: string;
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
  return last ?? binding?.spec.resource ?? (work && manifestIn(specOf(work), identity));
}

/** True only on the server's own word that it no longer serves the template's kind. */
export async function hasLostKind(hub: HubContext, catalog: Catalog, gone: Gone): Promise<boolean> {
  const type = typeOf(gone, catalog.worksOf(gone.identity).values().next().value);
  if (!type || !mayBeCustom(type)) return false;
  return !crdNameOf(catalog.customKinds, groupKind(type)) && !(await hub.discovery.confirmServed(type));
}

async function withItsKind(hub: HubContext, catalog: Catalog, gone: Gone, work: WorkEntry): Promise<Why | undefined> {
  const kind = splitIdentity(gone.identity).groupKind;
  const known = crdNameOf(catalog.customKinds, kind);
  const isLost = known
    ? wasDeletedSince(await readParent(hub.client, { resource: CRDS, name: known }), (gone.binding ?? work).metadata)
    : await hasLostKind(hub, catalog, gone);
  if (!isLost) return undefined;
  const plural = statusIn(work, gone.identity)?.identifier.resource;
  const name = known ?? (plural ? kind.replace(/^[^.]+/, plural) : kind.toLowerCase());
  const cause = { apiVersion: CRDS.apiVersion, kind: CRDS.kind, name };
  return { removal: { reason: "KindDeleted", cause, message: `its CRD ${name} was deleted on the hub` } };
}

/** Tells a template that someone deleted from one that went down with its Namespace or its CRD. */
async function whyGone(hub: HubContext, catalog: Catalog, gone: Gone, work: WorkEntry): Promise<Why> {
  const { identity, binding, last } = gone;
  if (last?.metadata.finalizers?.includes("orphan") || (binding && isOrphaned(binding))) return ORPHANED;
  const { namespace } = nameOfKey(splitIdentity(identity).key);
  const withNamespace = namespace && (await removalWithNamespace(hub.client, namespace, (binding ?? work).metadata));
  return withNamespace || ((await withItsKind(hub, catalog, gone, work)) ?? DELETED);
}

/** What becomes of each Work of a template that has gone. */
async function departuresOfGone(hub: HubContext, catalog: Catalog, gone: Gone): Promise<Departure[]> {
  const settled = (work: WorkEntry): Why | undefined => {
    const removal = gone.binding ? undefined : removalOf(work);
    return removal && (!gone.last || FINAL.includes(removal.reason)) ? { removal } : undefined;
  };
  const open = catalog
    .worksOf(gone.identity)
    .values()
    .find((work) => !work.metadata.deletionTimestamp && !settled(work));
  const why = open ? await whyGone(hub, catalog, gone, open) : DELETED;
  const retain = why.retain ?? gone.last?.retain;
  return planRetirement(catalog, gone.identity, (work) => settled(work) ?? { ...why, retain });
}

/** The binding goes last, once every Work has gone or says why it is going. */
async function letGo(
  { hub, catalog, policyCrdsHash }: Context,
  { identity, binding }: Omit<Gone, "last">,
  departures: readonly Departure[],
): Promise<void> {
  throwAny((await syncWorks(hub, templateOwner(identity, policyCrdsHash), [], departures)).errors);
  // A ConfigMap that is deleted and made again under its users is a change like any other, and needs its versions.
  if (!departures.some(({ waitsUntil }) => waitsUntil)) await forgetRollout(hub.client, catalog.rollouts, identity);
  if (binding) await removeBinding(hub.client, catalog.bindings, binding);
}

export async function retire(context: Context, gone: Gone): Promise<void> {
  await letGo(context, gone, await departuresOfGone(context.hub, context.catalog, gone));
}

/** For a template that is absent, but was not seen being deleted. In a restore it may simply come later. */
export async function retireUnlessRestored(context: Context, gone: Gone): Promise<void> {
  const { hub, catalog, policyCrdsHash } = context;
  const { identity, binding } = gone;
  const works = [...catalog.worksOf(identity).values()];
  const restored = works.filter(
    ({ metadata }) => !metadata.deletionTimestamp && isRestored(metadata, clusterUidFor(hub, metadata), policyCrdsHash),
  );
  // A binding that comes before its Works has lost its status on the way, and still says where they belong.
  const isEarly = binding && !binding.status && works.length === 0;
  // The garbage collector deletes a restored binding that names its template's old UID. Any other deletion is meant.
  const isCollected = binding?.metadata.deletionTimestamp && binding.metadata.ownerReferences?.length;
  if ((restored.length === 0 && !isEarly) || (binding?.metadata.deletionTimestamp && !isCollected))
    return retire(context, gone);

  if (isCollected) await remakeBinding(hub, catalog, binding);
  const message = `This Work was restored without its template, ${identity}. It stays until that is back, or until you delete the Work.`;
  for (const { metadata } of restored) {
    const subject = { apiVersion: WORKS.apiVersion, kind: WORKS.kind, metadata };
    hub.events.record(subject, { type: "Warning", reason: "TemplateMissing", message });
  }
}

/** For a binding that is being deleted under a live template. Its copies go only where nothing would bring them back. */
export async function replaceBinding(context: Context, template: Template, binding: Binding): Promise<void> {
  const { hub, catalog } = context;
  const {
    identity,
    metadata: { namespace, uid },
  } = template;
  const isSelected =
    !isReserved(catalog.interpreter, template) && matchesOf(template, catalog.policies(namespace)).length > 0;
  const name = crdName(catalog.bindings.cacheFor(namespace).resource);
  // It was collected with an earlier template of this name, or went down with its own CRD.
  const isAccident = async (): Promise<boolean> =>
    (binding.metadata.annotations?.[Annotation.templateUid] ?? uid) !== uid ||
    mayHaveCascaded(await readParent(hub.client, { resource: CRDS, name }), binding.metadata);
  if (isSelected || isAttached(binding) || (await isAccident())) return remakeBinding(hub, catalog, binding);
  if (goesEverywhere(hub.interpreter, template)) return removeBinding(hub.client, catalog.bindings, binding);

  const cause = bindingRef(binding.metadata);
  const removal = { reason: "BindingDeleted", cause, message: `${describe(cause)} was deleted` } as const;
  const needed = new Set(usersOf(catalog, template, binding).flatMap(({ clusters }) => clusters));
  const departures = planRetirement(catalog, identity, () => ({ removal, retain: template.retain }));
  await letGo(
    context,
    { identity, binding },
    departures.filter(({ work }) => !needed.has(clusterOf(work))),
  );
}
