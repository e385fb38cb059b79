import type { Binding } from "../../../kube/api/binding.ts";
import { manifestIn } from "../../../kube/api/work.ts";
import { CRDS } from "../../../kube/builtin.ts";
import { groupKind, nameOfKey, splitApiVersion, splitIdentity } from "../../../kube/objects.ts";
import type { HubContext } from "../../context.ts";
import { isOrphaned } from "../../model/binding.ts";
import { type Departure, type RemovalReason, removalOf } from "../../model/removal.ts";
import type { Template } from "../../model/template.ts";
import { specOf, statusIn, type WorkEntry } from "../../model/work.ts";
import { planRetirement } from "../../plan/withdraw.ts";
import { fallWithNamespace, hasFallenSince, readSupport } from "../../state/accidents.ts";
import type { Catalog } from "../../state/catalog.ts";
import { crdNameOf } from "../../state/custom-kinds.ts";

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
  return last ?? binding?.spec.resource ?? (work && manifestIn(specOf(work), identity));
}

/** True only on the server's own word that it no longer serves the template's kind. */
export async function hasLostKind(hub: HubContext, catalog: Catalog, gone: Gone): Promise<boolean> {
  const type = typeOf(gone, catalog.worksOf(gone.identity).values().next().value);
  if (!type || !splitApiVersion(type.apiVersion).group.includes(".")) return false;
  return !crdNameOf(catalog.customKinds, groupKind(type)) && !(await hub.discovery.confirmServed(type));
}

async function withItsKind(hub: HubContext, catalog: Catalog, gone: Gone, work: WorkEntry): Promise<Why | undefined> {
  const kind = splitIdentity(gone.identity).groupKind;
  const known = crdNameOf(catalog.customKinds, kind);
  const isLost = known
    ? hasFallenSince(await readSupport(hub.client, { resource: CRDS, name: known }), (gone.binding ?? work).metadata)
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
  const withNamespace = namespace && (await fallWithNamespace(hub.client, namespace, (binding ?? work).metadata));
  return withNamespace || ((await withItsKind(hub, catalog, gone, work)) ?? DELETED);
}

/** What becomes of each Work of a template that has gone. */
export async function departuresOfGone(hub: HubContext, catalog: Catalog, gone: Gone): Promise<Departure[]> {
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
