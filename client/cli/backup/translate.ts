// An API server gives each new object a UID and a generation of its own. These pure functions make a saved object say
// with the new ones what it said with the old. They change nothing that is delivered to a member.

import { CLUSTERS } from "../../../kube/api/cluster.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { WORKS } from "../../../kube/api/work.ts";
import { CRDS, JOBS, NAMESPACES } from "../../../kube/client/builtin.ts";
import { drop } from "../../../kube/kinds/assigned.ts";
import { cloneJson, dig, digObjects, isObject, type JsonObject } from "../../../kube/meta/json.ts";
import type { ManagedFieldsEntry, Manifest, ObjectMeta, StringMap } from "../../../kube/meta/objects.ts";
import { isBinding, isKind } from "./scope.ts";

/** An object that has been restored. */
export interface Successor {
  readonly uid: string;
  readonly generation: number | undefined;
  readonly savedGeneration: number | undefined;
}

export interface Translation {
  /** By saved UID. */
  readonly successors: ReadonlyMap<string, Successor>;
  /** The identity of every object in the backup. */
  readonly identities: ReadonlySet<string>;
  readonly policyCrdsHash: { readonly saved: string; readonly now: string };
  /** No object has been refused. */
  readonly isComplete: boolean;
}

const UID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;
/** The hub's records that name other objects by UID. */
const NAMING_UIDS = [Annotation.clusterUid, Annotation.usersLeftBehind, Annotation.lastBinding];

function withNewUids(text: string, successors: Translation["successors"]): string {
  return text.replace(UID, (uid) => successors.get(uid)?.uid ?? uid);
}

/** An owner that has not been restored is left out, or the garbage collector would delete the object. */
export function ownersOf({ ownerReferences }: ObjectMeta, { successors }: Translation): ObjectMeta["ownerReferences"] {
  return ownerReferences?.flatMap((owner) => {
    const uid = successors.get(owner.uid)?.uid;
    return uid ? { ...owner, uid } : [];
  });
}

/** The record of who wrote each field. It names owner references by UID. One empty entry tells a server to keep none. */
export function writersOf({ managedFields }: ObjectMeta, { successors }: Translation): ManagedFieldsEntry[] {
  return (cloneJson(managedFields) ?? [{}]).map((entry) => {
    const fields = dig(entry.fieldsV1, "f:metadata");
    if (isObject(fields) && fields["f:ownerReferences"]) {
      fields["f:ownerReferences"] = JSON.parse(withNewUids(JSON.stringify(fields["f:ownerReferences"]), successors));
    }
    return entry;
  });
}

function translateBinding({ metadata: { annotations = {} }, spec }: Manifest, { successors }: Translation): void {
  const owner = successors.get(annotations[Annotation.templateUid] ?? "");
  // Without its ownerReference, this annotation would say that the template was deleted with --cascade=orphan.
  if (owner) annotations[Annotation.templateUid] = owner.uid;
  else delete annotations[Annotation.templateUid];

  const resource = dig(spec, "resource");
  const template = successors.get(String(dig(resource, "uid")));
  if (!template || !isObject(resource)) return;
  resource.uid = template.uid;
  const unedited = /^unedited@(\d+)$/.exec(annotations[Annotation.omittedCount] ?? "")?.[1];
  if (!unedited) return;
  const generation = Number(unedited) === template.savedGeneration ? template.generation : 0;
  annotations[Annotation.omittedCount] = `unedited@${generation}`;
}

/**
 * A Work that names the new Cluster and policy CRDs is the hub's own, so a withdrawal that was held stays held. Where
 * what asked for it may be missing, it keeps the old names, and the hub never tells an agent to delete such a Work.
 */
function translateWork(annotations: StringMap, translation: Translation): void {
  const { successors, identities, policyCrdsHash, isComplete } = translation;
  const template = annotations[Annotation.template];
  if (!isComplete || (template && !identities.has(template) && !annotations[Annotation.removal])) return;
  for (const key of NAMING_UIDS) {
    if (annotations[key]) annotations[key] = withNewUids(annotations[key], successors);
  }
  const placedBy = annotations[Annotation.placedBy];
  if (placedBy) annotations[Annotation.placedBy] = placedBy.replace(policyCrdsHash.saved, policyCrdsHash.now);
}

/** The server makes a Job's selector from its UID, and refuses any other. */
function dropSelector({ metadata, spec }: Manifest, savedUid: string | undefined): void {
  if (dig(spec, "manualSelector") === true) return;
  drop(spec, "selector");
  for (const labels of [metadata.labels, dig(spec, "template", "metadata", "labels")]) {
    drop(
      labels,
      ...["controller-uid", "batch.kubernetes.io/controller-uid"].filter((key) => dig(labels, key) === savedUid),
    );
  }
}

/** The object to create. */
export function draftOf(saved: Manifest, translation: Translation): Manifest {
  const { name, namespace, labels, annotations, finalizers, uid } = saved.metadata;
  const ownerReferences = ownersOf(saved.metadata, translation);
  const draft = cloneJson({
    ...saved,
    metadata: { name, namespace, labels, annotations, finalizers, ownerReferences },
  });
  if (isBinding(draft)) translateBinding(draft, translation);
  else if (isKind(draft, WORKS)) translateWork(draft.metadata.annotations ?? {}, translation);
  else if (isKind(draft, JOBS)) dropSelector(draft, uid);
  return draft;
}

/** The status to write to an object that now has this generation. Undefined where there is none to write. */
export function statusOf(saved: Manifest, generation: number | undefined): JsonObject | undefined {
  if (!isObject(saved.status) || isKind(saved, CRDS, NAMESPACES)) return undefined;
  // An agent knows its Work again by the lineage. It takes one without any for an earlier Work if that has a status.
  if (isKind(saved, WORKS) && !saved.metadata.annotations?.[Annotation.lineage]) return undefined;
  const status = cloneJson(saved.status);
  // The replica that held the stream has gone.
  if (isKind(saved, CLUSTERS)) drop(status, "connection", "contender");
  for (const part of [status, ...digObjects(status, "conditions")]) {
    for (const field of ["observedGeneration", "schedulerObservedGeneration"]) {
      const seen = part[field];
      if (!generation || !(Number(seen) > 0)) continue;
      const now = Number(seen) === saved.metadata.generation ? generation : generation - 1;
      part[field] = typeof seen === "string" ? String(now) : now;
    }
  }
  return Object.keys(status).length > 0 ? status : undefined;
}
