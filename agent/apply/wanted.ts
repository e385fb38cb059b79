import { Annotation, executionNamespace, Label } from "../../kube/api/keys.ts";
import { objectPath, type Resource } from "../../kube/client/resources.ts";
import type { FieldPath, KindRules } from "../../kube/kinds/rules.ts";
import { TerminalError } from "../../kube/meta/errors.ts";
import { cloneJson, dig, digObjects, hashJson, isObject, type JsonObject } from "../../kube/meta/json.ts";
import { identityOf, type Manifest, type ObjectRef, refOf, type StringMap } from "../../kube/meta/objects.ts";
import { formatRevision, type Live } from "../observe/live.ts";
import type { StoredWork } from "../store/record.ts";
import type { MemberContext } from "./context.ts";
import { findRetainedPath } from "./retained-fields.ts";

/** One manifest of a Work, made ready to apply. */
export interface Wanted {
  readonly resource: Resource<Manifest>;
  readonly rules: KindRules;
  readonly ref: ObjectRef;
  readonly identity: string;
  readonly manifest: Manifest;
  readonly hash: string;
  /** It comes from a Bundle, whose own hooks and controllers may complete it. */
  readonly isBundled?: true;
  /** The ServiceAccount that writes it. */
  readonly account?: string;
}

/** Stands for the hash of a Bundle's default namespace, which no manifest declares. */
export const IMPLIED_HASH = "implied";

/** What a hand-written manifest may bring along from the server that it was copied from. */
const ASSIGNED = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "managedFields",
  "selfLink",
];

/** The annotations by which the agent and the hub know a delivered object again. */
export const TRACKING_ANNOTATIONS = [
  Annotation.workNamespace,
  Annotation.workName,
  Annotation.revision,
  Annotation.created,
  Annotation.retained,
  Annotation.declaredEntries,
  Annotation.bindingNamespace,
  Annotation.bindingName,
  Annotation.clusterBindingName,
];

/** Annotations that only the agent, or the member's admin, may set. */
const MEMBERS_OWN = [
  Annotation.revision,
  Annotation.created,
  Annotation.retained,
  Annotation.declaredEntries,
  Annotation.pauseRepair,
];

/** Throws unless the manifest says which object it is. */
export function checkShape(raw: JsonObject): asserts raw is Manifest {
  const invalid = (why: string): TerminalError => new TerminalError("InvalidManifest", why);
  for (const path of [["apiVersion"], ["kind"], ["metadata", "name"]]) {
    const value = dig(raw, ...path);
    if (typeof value !== "string" || value === "") throw invalid(`${path.join(".")} is missing or is not a string`);
  }
  if (typeof (dig(raw, "metadata", "namespace") ?? "") !== "string")
    throw invalid("metadata.namespace is not a string");
  for (const field of ["labels", "annotations"]) {
    if (!isObject(dig(raw, "metadata", field) ?? {})) throw invalid(`metadata.${field} is not a map`);
  }
}

/** Makes a manifest ready to apply. It changes the manifest in place, and keeps it. */
export function prepare(manifest: Manifest, resource: Resource<Manifest>, rules: KindRules): Wanted {
  const metadata = manifest.metadata as Manifest["metadata"] & JsonObject;
  for (const field of ASSIGNED) delete metadata[field];
  for (const key of MEMBERS_OWN) delete metadata.annotations?.[key];
  metadata.namespace = resource.namespaced ? metadata.namespace || "default" : undefined;
  // Where status is no subresource, it is a field like any other, but then it is not a user's to declare either.
  delete manifest.status;
  rules.normalize?.(manifest);
  const ref = refOf(manifest);
  // A name that cannot be part of a URL fails here, before it enters the inventory.
  objectPath(resource, ref);
  return { resource, rules, ref, identity: identityOf(ref), manifest, hash: hashJson(manifest) };
}

/**
 * The server copies a pod's `serviceAccountName` to its old alias `serviceAccount`, and back. So a name that leaves the
 * manifest would return, unless the alias is declared empty.
 */
function withBlankAlias(parent: unknown, [field, ...rest]: FieldPath): unknown {
  if (!isObject(parent)) return parent;
  if (field) return { ...parent, [field]: withBlankAlias(parent[field], rest) };
  return parent.serviceAccountName || parent.serviceAccount ? parent : { ...parent, serviceAccount: "" };
}

/** The manifest with what its Bundle's hooks and controllers have filled in, which a write must not undo. */
async function withFilled({ client }: MemberContext, wanted: Wanted, { revision }: Live): Promise<Manifest> {
  const { manifest, resource, ref, rules, hash } = wanted;
  const object = rules.keepFilled && (await client.get(resource, ref));
  if (!object) return manifest;
  const copy = cloneJson(manifest);
  rules.keepFilled?.(copy, object, revision !== undefined && revision.hash !== hash);
  return copy;
}

/** The manifest with the keys by which we know it again. No ownerReference: nothing of ours may take it down. */
export async function withTracking(
  member: MemberContext,
  work: StoredWork,
  wanted: Wanted,
  live: Live | undefined,
): Promise<Manifest> {
  const { rules, hash } = wanted;
  const manifest = live && wanted.isBundled ? await withFilled(member, wanted, live) : wanted.manifest;
  const revision =
    live?.revision?.hash === hash ? live.revision : { workUid: work.uid, generation: work.generation, hash };
  const created = live ? live.created : rules.holdsOthers;
  const retained = await findRetainedPath(member, wanted);
  const { sharedList } = rules;
  const entries = sharedList ? digObjects(manifest, sharedList).map(({ name }) => name) : [];
  const annotations: StringMap = {
    ...manifest.metadata.annotations,
    [Annotation.workNamespace]: executionNamespace(member.cluster),
    [Annotation.workName]: work.name,
    [Annotation.revision]: formatRevision(revision),
    ...(created && { [Annotation.created]: "true" }),
    ...(retained && { [Annotation.retained]: retained.join(".") }),
    ...(entries.length > 0 && { [Annotation.declaredEntries]: entries.join() }),
  };
  const labels = { ...manifest.metadata.labels, [Label.managed]: "true" };
  const [podSpec] = (rules.unlayered ?? rules).podSpecs?.(manifest) ?? [];
  const body = podSpec ? (withBlankAlias(manifest, podSpec) as Manifest) : manifest;
  return { ...body, metadata: { ...manifest.metadata, labels, annotations } };
}
