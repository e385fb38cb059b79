import { CLAIMS, CONFIG_MAPS, NAMESPACES, PODS } from "../../../kube/client/builtin.ts";
import { dig, digObjects } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { SERVICE_ACCOUNTS } from "./kinds.ts";
import { type MemoryObjects, refusal, targetOf } from "./objects.ts";

/** Stand-ins for Kubernetes' own controllers. Each acts a while after a change, on what is stored by then. */

export const KUBERNETES = "kube-controller-manager";
const CLAIM_PROTECTION = "kubernetes.io/pvc-protection";

export type DelayMs = () => number;

/** Calls `act` after a delay, with the object as it is then, unless it has gone. */
export function later(objects: MemoryObjects, object: Manifest, delayMs: number, act: (live: Manifest) => void): void {
  setTimeout(() => {
    const live = objects.get(targetOf(object));
    if (live && live.metadata.uid === object.metadata.uid) act(live);
  }, delayMs);
}

export function contentsOf(objects: MemoryObjects, namespace: string): Manifest[] {
  return objects.list().filter(({ metadata }) => metadata.namespace === namespace);
}

export function dependentsOf(objects: MemoryObjects, owner: Manifest): Manifest[] {
  return objects
    .list()
    .filter(({ metadata }) => metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid));
}

function removeFinalizer(objects: MemoryObjects, object: Manifest, finalizer: string): void {
  const finalizers = object.metadata.finalizers?.filter((each) => each !== finalizer);
  objects.patch(targetOf(object), { metadata: { finalizers: finalizers?.length ? finalizers : null } }, KUBERNETES);
}

/** Objects need a live Namespace. A deleted one is emptied kind by kind, and goes once nothing is left in it. */
export function runNamespaces(objects: MemoryObjects, delayMs: DelayMs): void {
  const namespaceOf = ({ metadata }: Manifest): Manifest | undefined =>
    objects.get({ kind: NAMESPACES.kind, name: metadata.namespace ?? "" });
  objects.admissions.push((object, before) => {
    if (object.kind === NAMESPACES.kind) return before ? object : { ...object, spec: { finalizers: ["kubernetes"] } };
    const { namespace: name } = object.metadata;
    if (before || !name) return object;
    const namespace = namespaceOf(object);
    if (!namespace) throw refusal(404, { kind: "namespaces", name }, "not found");
    if (!namespace.metadata.deletionTimestamp) return object;
    throw refusal(403, targetOf(object), `is forbidden: namespace ${name} is being terminated`);
  });

  const empty = (namespace: Manifest): void => {
    const contents = contentsOf(objects, namespace.metadata.name);
    const kind = contents.find(({ metadata }) => !metadata.deletionTimestamp)?.kind;
    for (const object of contents) if (object.kind === kind) objects.delete(targetOf(object), KUBERNETES);
    if (contents.length === 0) objects.patch(targetOf(namespace), { spec: null }, KUBERNETES);
    else if (kind) later(objects, namespace, delayMs(), empty);
  };
  objects.listeners.add(({ before, after, manager }) => {
    if (!before) return;
    const isOrdered = after?.kind === NAMESPACES.kind && !before.metadata.deletionTimestamp;
    // An object with a finalizer goes in its own time, and the Namespace may have waited for just that.
    const isLetGo = !after && (manager !== KUBERNETES || before.metadata.deletionTimestamp);
    const namespace = isOrdered ? after : isLetGo ? namespaceOf(before) : undefined;
    if (namespace?.metadata.deletionTimestamp) later(objects, namespace, delayMs(), empty);
  });
}

/** What a member puts into each new Namespace. */
export function furnishNamespaces(objects: MemoryObjects, delayMs: DelayMs): void {
  const furnish = ({ metadata: { name: namespace, deletionTimestamp } }: Manifest): void => {
    if (deletionTimestamp) return;
    const make = (kind: string, name: string): unknown =>
      objects.create({ apiVersion: "v1", kind, metadata: { namespace, name } }, KUBERNETES);
    make(SERVICE_ACCOUNTS.kind, "default");
    make(CONFIG_MAPS.kind, "kube-root-ca.crt");
  };
  objects.listeners.add(({ before, after }) => {
    if (!before && after?.kind === NAMESPACES.kind) later(objects, after, delayMs(), furnish);
  });
}

/** Deletes an object whose owners have all gone. An owner with the finalizer `orphan` first sets its dependents free. */
export function collectGarbage(objects: MemoryObjects, delayMs: DelayMs): void {
  const isAbandoned = ({ metadata: { ownerReferences = [], namespace } }: Manifest): boolean =>
    ownerReferences.length > 0 &&
    ownerReferences.every(({ kind, name, uid }) => {
      const owner = objects.get({ kind, namespace, name }) ?? objects.get({ kind, name });
      return owner?.metadata.uid !== uid;
    });
  const collect = (object: Manifest): void => {
    if (isAbandoned(object)) objects.delete(targetOf(object), KUBERNETES);
  };
  const orphan = (owner: Manifest): void => {
    for (const dependent of dependentsOf(objects, owner)) {
      const others = dependent.metadata.ownerReferences?.filter(({ uid }) => uid !== owner.metadata.uid);
      objects.patch(targetOf(dependent), { metadata: { ownerReferences: others?.length ? others : null } }, KUBERNETES);
    }
    later(objects, owner, delayMs(), (live) => removeFinalizer(objects, live, "orphan"));
  };
  objects.listeners.add(({ before, after }) => {
    const isOrphaning = (object: Manifest | undefined): boolean => !!object?.metadata.finalizers?.includes("orphan");
    if (after && isOrphaning(after) && !isOrphaning(before)) later(objects, after, delayMs(), orphan);
    const suspects = after ? [after] : dependentsOf(objects, before as Manifest);
    for (const object of suspects.filter(isAbandoned)) later(objects, object, delayMs(), collect);
  });
}

/** Binds each claim, and holds a deleted one for as long as a pod mounts it. */
export function bindClaims(objects: MemoryObjects, delayMs: DelayMs): void {
  objects.admissions.push((object, before) =>
    object.kind === CLAIMS.kind && !before
      ? { ...object, metadata: { ...object.metadata, finalizers: [CLAIM_PROTECTION] } }
      : object,
  );
  const bind = (claim: Manifest): void =>
    void objects.replace({ ...claim, status: { phase: "Bound" } }, KUBERNETES, "status");
  const release = (claim: Manifest): void => {
    const isMounted = contentsOf(objects, claim.metadata.namespace ?? "")
      .flatMap((pod) => (pod.kind === PODS.kind ? digObjects(pod, "spec", "volumes") : []))
      .some((volume) => dig(volume, "persistentVolumeClaim", "claimName") === claim.metadata.name);
    if (!isMounted) removeFinalizer(objects, claim, CLAIM_PROTECTION);
  };
  objects.listeners.add(({ before, after }) => {
    if (after?.kind === CLAIMS.kind && !before) later(objects, after, delayMs(), bind);
    const claims = after?.kind === CLAIMS.kind ? [after] : before?.kind === PODS.kind ? objects.list(CLAIMS.kind) : [];
    for (const claim of claims) if (claim.metadata.deletionTimestamp) later(objects, claim, delayMs(), release);
  });
}
