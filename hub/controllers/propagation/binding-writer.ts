import type { Binding } from "../../../kube/api/binding.ts";
import { Finalizer } from "../../../kube/api/keys.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { setFinalizer } from "../../../kube/finalizers.ts";
import { jsonEqual } from "../../../kube/json.ts";
import type { StringMap } from "../../../kube/objects.ts";
import type { Plan } from "../../plan/plan.ts";
import type { ScopedCaches } from "../../state/scoped-caches.ts";

/** Creates or updates the binding, with its finalizer, unless it holds the plan already. */
export async function writeBinding(
  client: KubeClient,
  bindings: ScopedCaches<Binding>,
  current: Binding | undefined,
  { namespace, name, spec, annotations }: NonNullable<Plan["binding"]>,
): Promise<Binding> {
  const cache = bindings.cacheFor(namespace);
  const metadata = {
    ...(current?.metadata ?? { namespace, name }),
    annotations: { ...current?.metadata.annotations, ...annotations } as StringMap,
    finalizers: [...new Set([...(current?.metadata.finalizers ?? []), Finalizer.binding])],
  };
  if (!current) return cache.absorb(await client.create(cache.resource, { metadata, spec }));
  const { annotations: held = {}, finalizers } = current.metadata;
  if (jsonEqual([metadata.annotations, metadata.finalizers, spec], [held, finalizers, current.spec])) return current;
  return cache.absorb(await client.replace(cache.resource, { metadata, spec }));
}

/** One step of letting a binding go: it is deleted, and the next step removes its finalizer. */
export async function removeBinding(
  client: KubeClient,
  bindings: ScopedCaches<Binding>,
  binding: Binding,
): Promise<void> {
  const { resource } = bindings.cacheFor(binding.metadata.namespace);
  if (binding.metadata.deletionTimestamp) await setFinalizer(client, resource, binding, Finalizer.binding, false);
  else await client.delete(resource, binding.metadata);
}
