import { type Binding, RESOURCE_BINDINGS } from "../../kube/api/binding.ts";
import { Finalizer } from "../../kube/api/keys.ts";
import { chooseName } from "../../kube/api/names.ts";
import type { Indexer } from "../../kube/cache.ts";
import { hasFinalizer, setFinalizer } from "../../kube/finalizers.ts";
import { Informer } from "../../kube/informer.ts";
import { jsonEqual } from "../../kube/json.ts";
import { compareText, keyOf, refOf } from "../../kube/objects.ts";
import type { HubContext } from "../context.ts";
import { type BindingPlan, boundIdentity } from "./binding-plan.ts";
import { customaryBindingName } from "./names.ts";
import type { Template } from "./template.ts";

const byTemplate: Indexer<Binding> = (binding) => [boundIdentity(binding)];

/** Reads and writes bindings. They are found by their template, never by their name, which may have been taken. */
export class Bindings {
  readonly cache: Informer<Binding>;
  readonly #hub: HubContext;

  constructor(hub: HubContext) {
    this.#hub = hub;
    this.cache = new Informer(hub.client, RESOURCE_BINDINGS, { log: hub.log });
  }

  /** Of several for one template, one that is being deleted comes first, and then the oldest. */
  of(identity: string): Binding | undefined {
    const rank = ({ metadata }: Binding): string =>
      `${metadata.deletionTimestamp ? 0 : 1} ${metadata.creationTimestamp} ${metadata.name}`;
    const ours = (binding: Binding): boolean =>
      !binding.metadata.deletionTimestamp || hasFinalizer(binding, Finalizer.binding);
    return this.cache
      .find(byTemplate, identity)
      .filter(ours)
      .sort((a, b) => compareText(rank(a), rank(b)))[0];
  }

  /** Writes the plan, unless the binding holds it already. */
  async write(template: Template, current: Binding | undefined, { spec, annotations }: BindingPlan): Promise<Binding> {
    const { client } = this.#hub;
    if (!current) {
      const { namespace } = template.metadata;
      const isTaken = (name: string): boolean => this.cache.get(keyOf({ namespace, name })) !== undefined;
      const name = chooseName(customaryBindingName(refOf(template)), template.identity, isTaken);
      const metadata = { namespace, name, annotations, finalizers: [Finalizer.binding] };
      return this.cache.absorb(await client.create(RESOURCE_BINDINGS, { metadata, spec }));
    }
    const metadata = {
      ...current.metadata,
      annotations: { ...current.metadata.annotations, ...annotations },
      finalizers: [...new Set([...(current.metadata.finalizers ?? []), Finalizer.binding])],
    };
    if (jsonEqual([metadata, spec], [current.metadata, current.spec])) return current;
    return this.cache.absorb(await client.replace(RESOURCE_BINDINGS, { metadata, spec }));
  }

  /** Holds a hand-written binding, so that its deletion is never missed. */
  async hold(binding: Binding): Promise<void> {
    await setFinalizer(this.#hub.client, RESOURCE_BINDINGS, binding, Finalizer.binding, true);
  }

  /** Lets the binding go. Its Works must have been dealt with. */
  async remove(binding: Binding): Promise<void> {
    const { client } = this.#hub;
    // Deleted first: the finalizer's removal then ends it, with no moment at which it lives on unguarded.
    if (binding.metadata.deletionTimestamp)
      await setFinalizer(client, RESOURCE_BINDINGS, binding, Finalizer.binding, false);
    else await client.delete(RESOURCE_BINDINGS, binding.metadata);
  }
}
