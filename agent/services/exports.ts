/**
 * This folder is the agent's part in services that span clusters. It watches the EndpointSlices of exported Services,
 * and `sender.ts` reports them to the hub. Imports arrive as ordinary Works.
 */

import { IMPORTER, SERVICE_EXPORTS, type ServicePort, SliceLabel } from "../../kube/api/services.ts";
import { ENDPOINT_SLICES, SERVICES } from "../../kube/client/builtin.ts";
import { digObjects, hashJson } from "../../kube/meta/json.ts";
import {
  groupKind,
  keyOf,
  type Manifest,
  nameOfKey,
  type ObjectMeta,
  type ObjectRef,
} from "../../kube/meta/objects.ts";
import { type Indexer, latest } from "../../kube/runtime/cache.ts";
import { Controller } from "../../kube/runtime/controller.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import type { MemberContext } from "../apply/context.ts";
import { entryFor } from "../store/record.ts";
import type { Export, ExportSource, Slice } from "./sender.ts";

interface ServiceSummary {
  readonly metadata: ObjectMeta;
  readonly ports: readonly ServicePort[];
}

function toBare({ metadata }: Manifest): { metadata: ObjectMeta } {
  const { name, namespace, uid, resourceVersion, deletionTimestamp } = metadata;
  return { metadata: { name, namespace, uid, resourceVersion, deletionTimestamp } };
}

/** Node names, pod references and hints mean nothing in another cluster, so they neither travel nor count as change. */
export function toSlice(slice: Manifest): Slice {
  const labels = slice.metadata.labels ?? {};
  const isImported = labels[SliceLabel.manager] === IMPORTER || SliceLabel.sourceCluster in labels;
  const endpoints = digObjects(slice, "endpoints").map(({ addresses, conditions, hostname, zone }) => ({
    addresses,
    conditions,
    hostname,
    zone,
  }));
  const json = isImported
    ? ""
    : JSON.stringify({ addressType: slice.addressType, ports: slice.ports ?? [], endpoints });
  return { ...toBare(slice), service: isImported ? undefined : labels[SliceLabel.service], json, hash: hashJson(json) };
}

function toServiceSummary(service: Manifest): ServiceSummary {
  const ports = digObjects(service, "spec", "ports").map(
    ({ name = "", protocol, port }) => ({ name, protocol, port }) as ServicePort,
  );
  return { ...toBare(service), ports };
}

interface NamespaceWatch {
  readonly exports: Informer<Manifest, { metadata: ObjectMeta }>;
  readonly services: Informer<Manifest, ServiceSummary>;
  readonly slices: Informer<Manifest, Slice>;
  /** The Services in it that Works export. */
  readonly names: Set<string>;
  readonly stop: AbortController;
}

const EXPORT_KIND = groupKind(SERVICE_EXPORTS);
const byService: Indexer<Slice> = ({ service }) => (service ? [service] : []);

/** The Services that applied Works export, with their slices. It watches only the namespaces that have one. */
export class Exports implements ExportSource {
  onChange: (key: string) => void = () => {};
  readonly #member: MemberContext;
  readonly #watches = new Map<string, NamespaceWatch>();
  readonly #exports = new Map<string, Export>();
  readonly #controller: Controller;

  constructor(member: MemberContext) {
    const { log } = member;
    this.#member = member;
    this.#controller = new Controller({ name: "export", workers: 4, log, reconcile: (key) => this.#reconcile(key) });
  }

  keys(): Iterable<string> {
    return this.#exports.keys();
  }

  get(key: string): Export | undefined {
    return this.#exports.get(key);
  }

  run(): Promise<void> {
    const touch = (ref: ObjectRef): void => {
      if (groupKind(ref) === EXPORT_KIND) this.#controller.add(keyOf(ref));
    };
    this.#member.store.onObject = touch;
    for (const work of this.#member.store.list()) work.inventory.forEach(touch);
    return this.#controller.run(this.#member.client.signal);
  }

  async #reconcile(key: string): Promise<void> {
    const { namespace = "", name } = nameOfKey(key);
    const identity = `${EXPORT_KIND}/${key}`;
    if (!this.#member.store.holdersOf(identity).some((work) => !work.deleting && entryFor(work, identity)?.uid)) {
      // Nothing is said: the hub sees from its own Works that the export has gone.
      this.#release(namespace, name);
      if (this.#exports.delete(key)) this.onChange(key);
      return;
    }
    const watch = this.#watches.get(namespace) ?? this.#watch(namespace);
    watch.names.add(name);
    // A cold cache would report that the Service has no slices.
    await Promise.all([watch.exports, watch.services, watch.slices].map((cache) => cache.requireSynced()));
    const live = watch.exports.get(key);
    const slices = live && !live.metadata.deletionTimestamp ? watch.slices.find(byService, name) : [];
    this.#exports.set(key, { portsJson: JSON.stringify(watch.services.get(key)?.ports ?? []), slices });
    this.onChange(key);
  }

  #release(namespace: string, name: string): void {
    const watch = this.#watches.get(namespace);
    if (!watch?.names.delete(name) || watch.names.size > 0) return;
    watch.stop.abort();
    this.#watches.delete(namespace);
  }

  #watch(namespace: string): NamespaceWatch {
    const [exportResource] = this.#member.discovery.versionsOf(EXPORT_KIND);
    if (!exportResource) throw new Error("this cluster does not serve ServiceExports");
    const stop = new AbortController();
    const client = this.#member.client.until(stop.signal);
    const scope = { log: this.#member.log, namespace };
    const watch: NamespaceWatch = {
      exports: new Informer(client, exportResource, { ...scope, transform: toBare }),
      services: new Informer(client, SERVICES, { ...scope, transform: toServiceSummary }),
      slices: new Informer(client, ENDPOINT_SLICES, {
        ...scope,
        labelSelector: SliceLabel.service,
        transform: toSlice,
      }),
      names: new Set(),
      stop,
    };
    const touch = (name: string | undefined): void => {
      if (name && watch.names.has(name)) this.#controller.add(keyOf({ namespace, name }));
    };
    watch.exports.subscribe((after, before) => touch(latest(after, before).metadata.name), client.signal);
    watch.services.subscribe((after, before) => touch(latest(after, before).metadata.name), client.signal);
    watch.slices.subscribe((after, before) => {
      for (const slice of [after, before]) touch(slice?.service);
    }, client.signal);
    this.#watches.set(namespace, watch);
    return watch;
  }
}
