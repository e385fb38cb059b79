import { Annotation, Label } from "../../kube/api/keys.ts";
import { derivedName, SERVICE_IMPORTS } from "../../kube/api/services.ts";
import { SERVICES } from "../../kube/client/builtin.ts";
import { type Condition, mergeConditions } from "../../kube/meta/conditions.ts";
import { hasStatus, ignoring } from "../../kube/meta/errors.ts";
import { dig, digObjects, jsonEqual } from "../../kube/meta/json.ts";
import { groupKind, keyOf, type Manifest, type ObjectMeta, type ObjectRef } from "../../kube/meta/objects.ts";
import { type Indexer, latest } from "../../kube/runtime/cache.ts";
import { Controller } from "../../kube/runtime/controller.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import type { MemberContext } from "../apply/context.ts";
import { isOurs, isPaused } from "../observe/managed-fields.ts";
import { STATUS_REPAIR_MS } from "../timings.ts";
import { type Filling, fillingOf } from "./import-status.ts";

interface Addresses {
  readonly metadata: ObjectMeta;
  readonly clusterIPs: readonly string[] | undefined;
}

interface Watch {
  readonly imports: Informer<Manifest>;
  readonly services: Informer<Manifest, Addresses>;
  readonly stop: AbortController;
}

const IMPORT_KIND = groupKind(SERVICE_IMPORTS);

function toAddresses(service: Manifest): Addresses {
  const { name, namespace, uid, resourceVersion, deletionTimestamp } = service.metadata;
  const clusterIPs = deletionTimestamp ? undefined : (dig(service, "spec", "clusterIPs") as string[] | undefined);
  return { metadata: { name, namespace, uid, resourceVersion }, clusterIPs };
}

/** Of managedFields, it keeps only what says which fields the Work declares. */
function toImport(object: Manifest): Manifest {
  object.metadata.managedFields = object.metadata.managedFields?.filter(isOurs);
  return object;
}

const derivedKey = ({ namespace, name }: ObjectMeta): string => keyOf({ namespace, name: derivedName(name) });
const byDerived: Indexer<Manifest> = ({ metadata }) => [derivedKey(metadata)];

/** Fills in the addresses and the status of the ServiceImports that the hub makes. It watches only while there is one. */
export class Imports {
  readonly #member: MemberContext;
  readonly #controller: Controller;
  readonly #keys = new Set<string>();
  #watch: Watch | undefined;

  constructor(member: MemberContext) {
    const { log } = member;
    this.#member = member;
    this.#controller = new Controller({ name: "import", workers: 4, log, reconcile: (key) => this.#reconcile(key) });
  }

  /** A Work that holds this object has changed. */
  touch(ref: ObjectRef): void {
    if (groupKind(ref) === IMPORT_KIND) this.#controller.add(keyOf(ref));
  }

  run(): Promise<void> {
    const { client, discovery } = this.#member;
    discovery.onChange(() => {
      if (!this.#watch || discovery.find(this.#watch.imports.resource)) return;
      this.#stopWatching();
      for (const key of this.#keys) this.#controller.add(key);
    }, client.signal);
    return this.#controller.run(client.signal);
  }

  async #reconcile(key: string): Promise<void> {
    const holders = this.#member.store.holdersOf(`${IMPORT_KIND}/${key}`);
    if (!holders.some(({ deleting, specJson }) => !deleting && specJson.includes(Annotation.exporters))) {
      this.#keys.delete(key);
      if (this.#keys.size === 0) this.#stopWatching();
      return;
    }
    this.#keys.add(key);
    this.#watch ??= this.#startWatching();
    const { imports, services } = this.#watch;
    // A cold cache would take the addresses away.
    await Promise.all([imports.requireSynced(), services.requireSynced()]);
    const live = imports.get(key);
    if (!live || live.metadata.deletionTimestamp || isPaused(live)) return;
    if (live.metadata.annotations?.[Annotation.exporters] === undefined) return;
    const filling = fillingOf(live, services.get(derivedKey(live.metadata))?.clusterIPs);
    await this.#writeStatus(imports, await this.#writeSpec(imports, live, filling), filling);
  }

  async #writeSpec(imports: Informer<Manifest>, live: Manifest, filling: Filling): Promise<Manifest> {
    const { resourceVersion, managedFields } = live.metadata;
    const write = async (most: number): Promise<Manifest> => {
      const changes = (["ips", "ipFamilies"] as const).flatMap((field) => {
        const value = filling[field].slice(0, most);
        const isDeclared = dig(managedFields, 0, "fieldsV1", "f:spec", `f:${field}`) !== undefined;
        if (isDeclared || jsonEqual(value, dig(live, "spec", field) ?? [])) return [];
        return [[field, value.length > 0 ? value : null]];
      });
      if (changes.length === 0) return live;
      const patch = { metadata: { resourceVersion }, spec: Object.fromEntries(changes) };
      return imports.absorb(await this.#member.client.patch(imports.resource, live.metadata, patch));
    };
    // An older CRD takes only one address.
    return write(2).catch((error: unknown) => (hasStatus(error, 422) ? write(1) : Promise.reject(error)));
  }

  async #writeStatus(imports: Informer<Manifest>, live: Manifest, { clusters, ready }: Filling): Promise<void> {
    const { resourceVersion, generation } = live.metadata;
    const previous = digObjects(live, "status", "conditions") as unknown as Condition[];
    const status = { clusters, conditions: mergeConditions([{ ...ready, observedGeneration: generation }], previous) };
    if (jsonEqual(status, { clusters: digObjects(live, "status", "clusters"), conditions: previous })) return;
    const patch = { metadata: { resourceVersion }, status };
    // Someone else's CRD may have no status to write.
    const written = await this.#member.client
      .patch(imports.resource, live.metadata, patch, "status")
      .catch(ignoring(404));
    if (written) imports.absorb(written);
  }

  #startWatching(): Watch {
    const [resource] = this.#member.discovery.versionsOf(IMPORT_KIND);
    if (!resource) throw new Error("this cluster does not serve ServiceImports");
    const stop = new AbortController();
    const client = this.#member.client.until(stop.signal);
    const scope = { log: this.#member.log, labelSelector: `${Label.managed}=true` };
    const imports = new Informer(client, resource, { ...scope, transform: toImport });
    const services = new Informer(client, SERVICES, { ...scope, transform: toAddresses });
    imports.subscribe((after, before) => {
      if (!after || !this.#keys.has(keyOf(after.metadata))) return;
      const isFromHub = !jsonEqual(after.metadata.annotations, before?.metadata.annotations);
      this.#controller.addAfter(keyOf(after.metadata), isFromHub ? 0 : STATUS_REPAIR_MS);
    }, client.signal);
    services.subscribe((after, before) => {
      const { metadata } = latest(after, before);
      for (const each of imports.find(byDerived, keyOf(metadata))) this.#controller.add(keyOf(each.metadata));
    }, client.signal);
    return { imports, services, stop };
  }

  #stopWatching(): void {
    this.#watch?.stop.abort();
    this.#watch = undefined;
  }
}
