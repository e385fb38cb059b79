import { type ServiceFacts, toServiceFacts, type Verdict } from "../../kube/api/export-facts.ts";
import { IMPORTER, type ServicePort, SliceLabel } from "../../kube/api/services.ts";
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
import { EXPORT_KIND, ExportObjects } from "./export-objects.ts";
import type { FactsSource } from "./facts-sender.ts";
import type { Export, ExportSource, Slice } from "./sender.ts";

export interface ServiceSummary {
  readonly metadata: ObjectMeta;
  readonly ports: readonly ServicePort[];
  readonly facts: ServiceFacts;
}

function toBare({ metadata }: Manifest): { metadata: ObjectMeta } {
  const { name, namespace, uid, resourceVersion, deletionTimestamp } = metadata;
  return { metadata: { name, namespace, uid, resourceVersion, deletionTimestamp } };
}

/** Pod references and hints mean nothing in another cluster, so they neither travel nor count as change. */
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
  const nodeNames = isImported ? [] : digObjects(slice, "endpoints").map(({ nodeName }) => nodeName);
  const service = isImported ? undefined : labels[SliceLabel.service];
  return { ...toBare(slice), service, json, hash: hashJson(json), nodeNames };
}

const withNodes = new WeakMap<Slice, Slice>();

/** Node names travel only for a Service whose traffic stays on the node. They come back in this cluster's import. */
function toNodeLocal(slice: Slice): Slice {
  const known = withNodes.get(slice);
  if (known) return known;
  const body = JSON.parse(slice.json);
  const endpoints = digObjects(body, "endpoints").map((each, at) => ({ ...each, nodeName: slice.nodeNames?.[at] }));
  const json = JSON.stringify({ ...body, endpoints });
  const made = { ...slice, json, hash: hashJson(json) };
  withNodes.set(slice, made);
  return made;
}

function toServiceSummary(service: Manifest): ServiceSummary {
  const ports = digObjects(service, "spec", "ports").map(
    ({ name = "", protocol, port }) => ({ name, protocol, port }) as ServicePort,
  );
  return { ...toBare(service), ports, facts: toServiceFacts(service.spec) };
}

interface NamespaceWatch {
  readonly services: Informer<Manifest, ServiceSummary>;
  readonly slices: Informer<Manifest, Slice>;
  /** The Services in it that are exported. */
  readonly names: Set<string>;
  readonly stop: AbortController;
}

export const byService: Indexer<Slice> = ({ service }) => (service ? [service] : []);

/** The exported Services, with their slices. It watches only the namespaces that have one. */
export class Exports implements ExportSource, FactsSource {
  onChange: (key: string) => void = () => {};
  onFacts: (key: string, json: string) => void = () => {};
  readonly facts = new Map<string, string>();
  readonly #member: MemberContext;
  readonly #allowsMemberMade: boolean;
  readonly #objects: ExportObjects;
  readonly #watches = new Map<string, NamespaceWatch>();
  readonly #exports = new Map<string, Export>();
  readonly #controller: Controller;

  constructor(member: MemberContext, allowsMemberMade: boolean) {
    const { log } = member;
    this.#member = member;
    this.#allowsMemberMade = allowsMemberMade;
    this.#objects = new ExportObjects(member);
    this.#controller = new Controller({ name: "export", workers: 4, log, reconcile: (key) => this.#reconcile(key) });
    this.#objects.onChange = (key) => this.#controller.add(key);
  }

  keys(): Iterable<string> {
    return this.#exports.keys();
  }

  get(key: string): Export | undefined {
    return this.#exports.get(key);
  }

  /** A Work that holds this object has changed. */
  touch(ref: ObjectRef): void {
    if (groupKind(ref) === EXPORT_KIND) this.#controller.add(keyOf(ref));
  }

  takeVerdict(key: string, verdict: Verdict | undefined): void {
    if (verdict) this.#objects.take(key, verdict);
    this.#controller.add(key);
  }

  async run(): Promise<void> {
    const { client, discovery } = this.#member;
    if (this.#allowsMemberMade) {
      discovery.onChange(() => this.#objects.watch(), client.signal);
      this.#objects.watch();
    }
    await Promise.all([this.#objects.run(), this.#controller.run(client.signal)]);
  }

  #isDelivered(key: string): boolean {
    const identity = `${EXPORT_KIND}/${key}`;
    return this.#member.store.holdersOf(identity).some((work) => !work.deleting && entryFor(work, identity)?.uid);
  }

  async #reconcile(key: string): Promise<void> {
    const { namespace = "", name } = nameOfKey(key);
    const isDelivered = this.#isDelivered(key);
    // Its namespace is watched first, so that the watch of exports is not stopped meanwhile for want of a user.
    if (isDelivered) this.#watchFor(namespace, name);
    const object = isDelivered || this.#allowsMemberMade ? await this.#objects.get(key) : undefined;
    if (!isDelivered && !object?.facts?.isMemberMade) return this.#drop(key);

    const watch = this.#watchFor(namespace, name);
    // A cold cache would report that the Service has no slices.
    await Promise.all([watch.services, watch.slices].map((cache) => cache.requireSynced()));
    const service = watch.services.get(key);
    const facts = object?.facts && { ...object.facts, isMemberMade: !isDelivered, service: service?.facts };
    this.#setFacts(key, facts ? JSON.stringify(facts) : "");
    const own = object ? watch.slices.find(byService, name) : [];
    const slices = service?.facts.internalTrafficPolicy === "Local" ? own.map(toNodeLocal) : own;
    this.#exports.set(key, { portsJson: JSON.stringify(service?.ports ?? []), slices });
    this.onChange(key);
  }

  #setFacts(key: string, json: string): void {
    if (json) this.facts.set(key, json);
    else this.facts.delete(key);
    this.onFacts(key, json);
  }

  /** Nothing is said of the slices: the hub withdraws them along with the export. */
  async #drop(key: string): Promise<void> {
    const { namespace = "", name } = nameOfKey(key);
    const wasExported = this.#exports.delete(key);
    if (wasExported) this.onChange(key);
    this.#setFacts(key, "");
    const watch = this.#watches.get(namespace);
    if (watch?.names.delete(name) && watch.names.size === 0) {
      watch.stop.abort();
      this.#watches.delete(namespace);
    }
    if (!this.#allowsMemberMade && this.#watches.size === 0) this.#objects.stopWatching();
    // The hub remembers an export that was made here while the member's admin still allowed that.
    if (!this.#allowsMemberMade && !wasExported) await this.#objects.retract(key);
    this.#objects.forget(key);
  }

  #watchFor(namespace: string, name: string): NamespaceWatch {
    const watch = this.#watches.get(namespace) ?? this.#watch(namespace);
    watch.names.add(name);
    return watch;
  }

  #watch(namespace: string): NamespaceWatch {
    const stop = new AbortController();
    const client = this.#member.client.until(stop.signal);
    const scope = { log: this.#member.log, namespace };
    const watch: NamespaceWatch = {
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
    watch.services.subscribe((after, before) => touch(latest(after, before).metadata.name), client.signal);
    watch.slices.subscribe((after, before) => {
      for (const slice of [after, before]) touch(slice?.service);
    }, client.signal);
    this.#watches.set(namespace, watch);
    return watch;
  }
}
