import { Annotation, Label } from "../../kube/api/keys.ts";
import { objectPath, type Resource } from "../../kube/client/resources.ts";
import type { FieldPath, KindRules } from "../../kube/kinds/rules.ts";
import { TerminalError } from "../../kube/meta/errors.ts";
import { dig, digObjects, hashJson, isObject, type JsonObject } from "../../kube/meta/json.ts";
import {
  identityOf,
  type Manifest,
  mayBeCustom,
  type ObjectRef,
  refOf,
  type StringMap,
} from "../../kube/meta/objects.ts";

/** One manifest of a Work, made ready to apply. */
export interface Wanted {
  readonly resource: Resource<Manifest>;
  readonly rules: KindRules;
  readonly ref: ObjectRef;
  readonly identity: string;
  readonly manifest: Manifest;
  readonly hash: string;
}

/** Which Work, at which generation, last changed an object, and to what. */
export interface Revision {
  readonly workUid: string;
  readonly generation: number;
  readonly hash: string;
}

export function formatRevision({ workUid, generation, hash }: Revision): string {
  return `${workUid}/${generation}/${hash}`;
}

export function parseRevision(text: string | undefined): Revision | undefined {
  const [workUid, generation, hash] = text?.split("/") ?? [];
  return workUid && hash ? { workUid, generation: Number(generation), hash } : undefined;
}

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

/** Takes the manifest over, and changes it. */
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

export interface Marks {
  readonly workNamespace: string;
  readonly workName: string;
  readonly revision: Revision;
  readonly created: boolean;
  readonly retained: FieldPath | undefined;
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

/** The manifest with the keys by which we know it again. No ownerReference: nothing of ours may take it down. */
export function marked({ manifest, rules }: Wanted, marks: Marks): Manifest {
  const { sharedList, podSpecPath } = rules;
  const entries = sharedList ? digObjects(manifest, sharedList).map(({ name }) => name) : [];
  const annotations: StringMap = {
    ...manifest.metadata.annotations,
    [Annotation.workNamespace]: marks.workNamespace,
    [Annotation.workName]: marks.workName,
    [Annotation.revision]: formatRevision(marks.revision),
    ...(marks.created && { [Annotation.created]: "true" }),
    ...(marks.retained && { [Annotation.retained]: marks.retained.join(".") }),
    ...(entries.length > 0 && { [Annotation.declaredEntries]: entries.join() }),
  };
  const labels = { ...manifest.metadata.labels, [Label.managed]: "true" };
  const body = podSpecPath && !mayBeCustom(manifest) ? (withBlankAlias(manifest, podSpecPath) as Manifest) : manifest;
  return { ...body, metadata: { ...manifest.metadata, labels, annotations } };
}
