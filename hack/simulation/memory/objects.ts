import type { Resource } from "../../../kube/client/resources.ts";
import { timestamp } from "../../../kube/meta/conditions.ts";
import { ApiError } from "../../../kube/meta/errors.ts";
import { dig, type JsonObject, jsonEqual } from "../../../kube/meta/json.ts";
import { keyOf, type Manifest, type ObjectName } from "../../../kube/meta/objects.ts";
import { applied, merge, updated } from "./fields.ts";

export type Target = ObjectName & { readonly kind: string };

/** One stored write. `after` is undefined where the object has gone. */
export interface Change {
  readonly before: Manifest | undefined;
  readonly after: Manifest | undefined;
  readonly revision: number;
  readonly manager: string;
}

export interface DeleteOptions {
  readonly preconditions?: { readonly uid?: string | undefined; readonly resourceVersion?: string | undefined };
  readonly propagationPolicy?: "Background" | "Orphan";
}

/** Gives the object as it is to be stored, or throws. `before` is undefined for a new one. */
export type Admission = (object: Manifest, before: Manifest | undefined) => Manifest;

const MAX_HISTORY = 200;

export const targetOf = ({ kind, metadata: { namespace, name } }: Manifest): Target => ({ kind, namespace, name });
const slotOf = (target: Target): string => `${target.kind}/${keyOf(target)}`;
const specOf = ({ metadata: _, status: __, ...spec }: Manifest): JsonObject => spec;

/** Beside those of any object, a Namespace has finalizers in its spec. */
function hasFinalizers(object: Manifest): boolean {
  return Boolean(object.metadata.finalizers?.length || dig(object, "spec", "finalizers"));
}

export function refusal(status: number, { kind, name }: Target, why: string): ApiError {
  return new ApiError(status, { message: `${kind} "${name}" ${why}`, details: { kind, name } });
}

/**
 * What an API server stores, with its rules for UIDs, versions, generations, finalizers and status. All else is up
 * to `admissions` and `listeners`. What it takes and returns is shared: never change it.
 */
export class MemoryObjects {
  readonly name: string;
  readonly resources: readonly Resource[];
  readonly listeners = new Set<(change: Change) => void>();
  readonly admissions: Admission[] = [];
  revision = 1;
  /** The latest changes, from which a watch resumes. */
  history: Change[] = [];
  readonly #objects = new Map<string, Manifest>();
  #uids = 0;

  constructor(name: string, resources: readonly Resource[]) {
    this.name = name;
    this.resources = resources;
  }

  get(target: Target): Manifest | undefined {
    return this.#objects.get(slotOf(target));
  }

  require(target: Target): Manifest {
    const object = this.get(target);
    if (!object) throw refusal(404, target, "not found");
    return object;
  }

  list(kind?: string): Manifest[] {
    return [...this.#objects.values()].filter((object) => kind === undefined || object.kind === kind);
  }

  create(object: Manifest, manager: string): Manifest {
    if (this.get(targetOf(object))) throw refusal(409, targetOf(object), "already exists");
    return this.#create(updated(undefined, object, manager), manager);
  }

  replace(object: Manifest, manager: string, subresource?: string): Manifest {
    const before = this.require(targetOf(object));
    this.#check(before, object);
    if (subresource) return this.#commit(before, { ...before, status: object.status }, manager);
    const metadata = { managedFields: before.metadata.managedFields, ...object.metadata };
    return this.#update(before, updated(before, { ...object, metadata }, manager), manager);
  }

  /** Creates or replaces it. */
  put(object: Manifest, manager: string): Manifest {
    return this.get(targetOf(object)) ? this.replace(object, manager) : this.create(object, manager);
  }

  /** Creates an object that is there from the start. */
  install({ apiVersion, kind }: Resource, name: string, content: JsonObject = {}): void {
    this.create({ apiVersion, kind, metadata: { name }, ...content }, "installer");
  }

  patch(target: Target, patch: JsonObject, manager: string, subresource?: string): Manifest {
    return this.replace(merge(this.require(target), patch) as Manifest, manager, subresource);
  }

  /** As on a real server, a new object ignores a resourceVersion, but not a UID. */
  apply(declared: Manifest, manager: string): Manifest {
    const before = this.get(targetOf(declared));
    if (!before && declared.metadata.uid) throw refusal(409, targetOf(declared), "has a uid mismatch");
    if (!before) return this.#create(applied(undefined, declared, manager), manager);
    this.#check(before, declared);
    return this.#update(before, applied(before, declared, manager), manager);
  }

  delete(target: Target, manager: string, { preconditions, propagationPolicy }: DeleteOptions = {}): Manifest {
    const before = this.require(target);
    const { metadata } = before;
    const { uid = metadata.uid, resourceVersion = metadata.resourceVersion } = preconditions ?? {};
    if (uid !== metadata.uid || resourceVersion !== metadata.resourceVersion)
      throw refusal(409, target, "fails a precondition");
    if (metadata.deletionTimestamp) return before;
    const marks = {
      deletionTimestamp: timestamp(),
      generation: metadata.generation && metadata.generation + 1,
      finalizers: propagationPolicy === "Orphan" ? [...(metadata.finalizers ?? []), "orphan"] : metadata.finalizers,
    };
    return this.#commit(before, { ...before, metadata: { ...metadata, ...marks } }, manager);
  }

  /** Goes back to a snapshot, as etcd does: no listener hears of it. */
  reset(objects: readonly Manifest[], revision: number): void {
    this.#objects.clear();
    for (const object of objects) this.#objects.set(slotOf(targetOf(object)), object);
    this.revision = revision;
    this.history = [];
  }

  #check({ metadata }: Manifest, wanted: Manifest): void {
    const { uid, resourceVersion } = wanted.metadata;
    if (resourceVersion && resourceVersion !== metadata.resourceVersion)
      throw refusal(409, targetOf(wanted), "has been modified");
    if (uid && uid !== metadata.uid) throw refusal(422, targetOf(wanted), "is invalid: metadata.uid is immutable");
  }

  #admit(object: Manifest, before?: Manifest): Manifest {
    return this.admissions.reduce((admitted, admission) => admission(admitted, before), object);
  }

  #create({ status: _, ...draft }: Manifest, manager: string): Manifest {
    const object = this.#admit(draft);
    // ConfigMaps, claims and Namespaces have no generation.
    const generation = object.apiVersion === "v1" ? undefined : 1;
    const assigned = { uid: `${this.name}-${++this.#uids}`, generation, creationTimestamp: timestamp() };
    return this.#commit(undefined, { ...object, metadata: { ...object.metadata, ...assigned } }, manager);
  }

  #update(before: Manifest, draft: Manifest, manager: string): Manifest {
    const after = this.#admit(draft, before);
    const { uid, resourceVersion, creationTimestamp, deletionTimestamp, generation: old } = before.metadata;
    const generation = !old || jsonEqual(specOf(before), specOf(after)) ? old : old + 1;
    const metadata = { ...after.metadata, uid, resourceVersion, creationTimestamp, deletionTimestamp, generation };
    return this.#commit(before, { ...after, metadata, status: before.status }, manager);
  }

  #commit(before: Manifest | undefined, next: Manifest, manager: string): Manifest {
    if (before && jsonEqual(before, next)) return before;
    const revision = ++this.revision;
    const object = { ...next, metadata: { ...next.metadata, resourceVersion: String(revision) } };
    const isGone = object.metadata.deletionTimestamp && !hasFinalizers(object);
    if (isGone) this.#objects.delete(slotOf(targetOf(object)));
    else this.#objects.set(slotOf(targetOf(object)), object);
    const change = { before, after: isGone ? undefined : object, revision, manager };
    if (this.history.push(change) > MAX_HISTORY) this.history.shift();
    for (const listener of this.listeners) listener(change);
    return object;
  }
}
