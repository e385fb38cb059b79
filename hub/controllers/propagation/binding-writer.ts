import { type Binding, boundIdentity } from "../../../kube/api/binding.ts";
import { Annotation, Finalizer } from "../../../kube/api/keys.ts";
import { chooseName } from "../../../kube/api/names.ts";
import { hasStatus, ignoring, isRejection, messageOf } from "../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { jsonAnnotation, type ObjectMeta, type StringMap } from "../../../kube/meta/objects.ts";
import { setFinalizer } from "../../../kube/runtime/finalizers.ts";
import type { Template } from "../../model/template.ts";
import type { PlannedBinding } from "../../plan/model.ts";
import { annotateWork } from "../../state/work-writer.ts";
import type { Ports } from "./propagator.ts";

/** How many Works keep a copy of a binding that is being made again. One might go at the same moment. */
const KEEPERS = 3;

/**
 * A binding is owned by its template. The hub's garbage collector then records how the template was deleted, even while
 * the hub is down: it deletes the binding or, for `--cascade=orphan`, takes the reference away.
 */
function ownedBy(
  { apiVersion, kind, metadata: { name, uid = "" } }: Template,
  current: Binding | undefined,
): ObjectMeta["ownerReferences"] {
  const former = current?.metadata.annotations?.[Annotation.templateUid];
  const others = current?.metadata.ownerReferences?.filter((owner) => owner.uid !== uid && owner.uid !== former) ?? [];
  return [{ apiVersion, kind, name, uid }, ...others];
}

/** Creates or updates the binding, with its finalizer, unless it holds the plan already. */
export async function writeBinding(
  { client, catalog, events }: Ports,
  template: Template,
  current: Binding | undefined,
  { namespace, name, spec, annotations }: PlannedBinding,
): Promise<Binding> {
  const cache = catalog.bindings.cacheFor(namespace);
  const metadata = {
    ...(current?.metadata ?? { namespace, name }),
    annotations: {
      ...current?.metadata.annotations,
      ...annotations,
      [Annotation.templateUid]: template.metadata.uid,
    } as StringMap,
    finalizers: [...new Set([...(current?.metadata.finalizers ?? []), Finalizer.binding])],
    ownerReferences: ownedBy(template, current),
  };
  if (current && jsonEqual([metadata, spec], [current.metadata, current.spec])) return current;
  try {
    return cache.absorb(await client[current ? "replace" : "create"](cache.resource, { metadata, spec }));
  } catch (error) {
    // A binding that is refused cannot say so itself, so its template gets an event.
    const message = `The hub cannot store its binding: ${messageOf(error)}`;
    if (isRejection(error) || hasStatus(error, 403))
      events.record(template, { type: "Warning", reason: "BindingRefused", message });
    throw error;
  }
}

/** The finalizer goes first: a binding that is seen being deleted would be taken for a person's doing. */
export async function removeBinding({ client, catalog }: Ports, binding: Binding): Promise<void> {
  const { resource } = catalog.bindings.cacheFor(binding.metadata.namespace);
  await setFinalizer(client, resource, binding, Finalizer.binding, false);
  if (!binding.metadata.deletionTimestamp) await client.delete(resource, binding.metadata);
}

async function createAgain(
  { client, catalog }: Ports,
  { metadata, spec }: Pick<Binding, "metadata" | "spec">,
): Promise<void> {
  const cache = catalog.bindings.cacheFor(metadata.namespace);
  cache.absorb(
    await client.create(cache.resource, { metadata: { ...metadata, finalizers: [Finalizer.binding] }, spec }),
  );
}

/** Replaces a binding that is being deleted with its like. Its Works keep a copy for the moment in between. */
export async function remakeBinding(hub: Ports, binding: Binding): Promise<void> {
  const identity = boundIdentity(binding);
  const { namespace, labels, annotations, finalizers = [] } = binding.metadata;
  // Someone else's finalizer keeps the old name taken.
  const lingers = finalizers.some(
    (each) => each !== Finalizer.binding && !["foregroundDeletion", "orphan"].includes(each),
  );
  const name = chooseName(binding.metadata.name, identity, (each) => lingers && each === binding.metadata.name);
  const { [Annotation.templateUid]: _, ...kept } = annotations ?? {};
  const copy = { metadata: { namespace, name, labels, annotations: kept }, spec: binding.spec };

  const live = [...hub.catalog.worksOf(identity).values()].filter(({ metadata }) => !metadata.deletionTimestamp);
  for (const work of live.slice(0, KEEPERS)) {
    // A copy that is too large for an annotation is no reason to keep the binding waiting.
    await annotateWork(hub, work, { [Annotation.lastBinding]: JSON.stringify(copy) }).catch(ignoring(413, 422));
  }
  await removeBinding(hub, binding);
  await createAgain(hub, copy);
}

/** Finishes a `remakeBinding` that was interrupted, and resolves with whether it made the binding. */
export async function recoverBinding(hub: Ports, identity: string): Promise<boolean> {
  const keepers = [...hub.catalog.worksOf(identity).values()].filter(
    ({ metadata }) => metadata.annotations?.[Annotation.lastBinding],
  );
  if (!keepers[0]) return false;
  const copy = jsonAnnotation(keepers[0].metadata, Annotation.lastBinding) as Binding | undefined;
  const isLost =
    !hub.catalog.bindingOf(identity) && copy?.metadata && copy.spec?.resource && boundIdentity(copy) === identity;
  if (isLost) await createAgain(hub, copy);
  for (const work of keepers) await annotateWork(hub, work, { [Annotation.lastBinding]: undefined });
  return Boolean(isLost);
}
