import { isProviderWork, providerWorkName } from "../../kube/api/multi-cluster-service.ts";
import { SliceLabel } from "../../kube/api/services.ts";
import { endpointsAskedIn } from "../../kube/api/work.ts";
import { ENDPOINT_SLICES } from "../../kube/client/builtin.ts";
import { keyOf, type Manifest, nameOfKey } from "../../kube/meta/objects.ts";
import { Controller } from "../../kube/runtime/controller.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import type { MemberContext } from "../apply/context.ts";
import { byService, toSlice } from "./exports.ts";
import type { Export, ExportSource, Slice } from "./sender.ts";

interface NamespaceWatch {
  readonly slices: Informer<Manifest, Slice>;
  /** The Services in it that this cluster provides. */
  readonly names: Set<string>;
  readonly stop: AbortController;
}

/**
 * Adds to `exports` the Services that this cluster provides to a MultiClusterService. A Work asks for each, so they
 * need no ServiceExport, nor its CRD. A Service that is shared in both ways is reported once.
 */
export class Providers implements ExportSource {
  onChange: (key: string) => void = () => {};
  readonly #member: MemberContext;
  readonly #exports: ExportSource;
  readonly #watches = new Map<string, NamespaceWatch>();
  readonly #provided = new Map<string, readonly Slice[]>();
  readonly #controller: Controller;

  constructor(member: MemberContext, exports: ExportSource) {
    const { log } = member;
    this.#member = member;
    this.#exports = exports;
    exports.onChange = (key) => this.onChange(key);
    this.#controller = new Controller({ name: "provider", workers: 4, log, reconcile: (key) => this.#reconcile(key) });
  }

  keys(): Iterable<string> {
    return new Set([...this.#exports.keys(), ...this.#provided.keys()]);
  }

  get(key: string): Export | undefined {
    const [exported, slices] = [this.#exports.get(key), this.#provided.get(key)];
    if (!slices || exported?.slices.length) return exported;
    // Every cluster of a MultiClusterService has the same Service, so there are no ports to compare.
    return { portsJson: "[]", ...exported, slices };
  }

  run(): Promise<void> {
    const { store, client } = this.#member;
    store.onWork = ({ name, specJson }) => {
      const key = isProviderWork(name) && endpointsAskedIn(specJson);
      if (key) this.#controller.add(key);
    };
    for (const work of store.list()) store.onWork(work);
    return this.#controller.run(client.signal);
  }

  async #reconcile(key: string): Promise<void> {
    const { namespace, name } = nameOfKey(key);
    if (!namespace) return;
    const work = this.#member.store.get(providerWorkName(key));
    if (!work || work.deleting) {
      this.#release(namespace, name);
      if (this.#provided.delete(key)) this.onChange(key);
      return;
    }
    const watch = this.#watches.get(namespace) ?? this.#watch(namespace);
    watch.names.add(name);
    // A cold cache would report that the Service has no slices.
    await watch.slices.requireSynced();
    this.#provided.set(key, watch.slices.find(byService, name));
    this.onChange(key);
  }

  #release(namespace: string, name: string): void {
    const watch = this.#watches.get(namespace);
    if (!watch?.names.delete(name) || watch.names.size > 0) return;
    watch.stop.abort();
    this.#watches.delete(namespace);
  }

  #watch(namespace: string): NamespaceWatch {
    const stop = new AbortController();
    const client = this.#member.client.until(stop.signal);
    const options = { log: this.#member.log, namespace, labelSelector: SliceLabel.service, transform: toSlice };
    const watch = { slices: new Informer(client, ENDPOINT_SLICES, options), names: new Set<string>(), stop };
    watch.slices.subscribe((after, before) => {
      for (const name of [after?.service, before?.service])
        if (name && watch.names.has(name)) this.#controller.add(keyOf({ namespace, name }));
    }, client.signal);
    this.#watches.set(namespace, watch);
    return watch;
  }
}
