import { type ExportFacts, toExportFacts, type Verdict } from "../../kube/api/export-facts.ts";
import { Annotation } from "../../kube/api/keys.ts";
import { SERVICE_EXPORTS } from "../../kube/api/services.ts";
import { type Condition, mergeConditions } from "../../kube/meta/conditions.ts";
import { ignoring } from "../../kube/meta/errors.ts";
import { dig, digObjects, jsonEqual } from "../../kube/meta/json.ts";
import { groupKind, keyOf, type Manifest, nameOfKey, type ObjectMeta } from "../../kube/meta/objects.ts";
import { latest } from "../../kube/runtime/cache.ts";
import { Controller } from "../../kube/runtime/controller.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import type { MemberContext } from "../apply/context.ts";
import { STATUS_REPAIR_MS } from "../timings.ts";

/** What is kept of a ServiceExport. */
export interface ExportObject {
  readonly metadata: ObjectMeta;
  /** Without its Service. It counts as member-made if it lacks the marks of a Work. */
  readonly facts: ExportFacts | undefined;
  readonly conditions: readonly Condition[];
}

export const EXPORT_KIND = groupKind(SERVICE_EXPORTS);

function toExportObject(object: Manifest): ExportObject {
  const { name, namespace, uid, resourceVersion, deletionTimestamp, generation, annotations } = object.metadata;
  return {
    metadata: { name, namespace, uid, resourceVersion, deletionTimestamp },
    facts: toExportFacts({
      isMemberMade: annotations?.[Annotation.revision] === undefined,
      uid,
      generation,
      createdAt: object.metadata.creationTimestamp,
      exportedLabels: dig(object, "spec", "exportedLabels"),
      exportedAnnotations: dig(object, "spec", "exportedAnnotations"),
    }),
    conditions: digObjects(object, "status", "conditions") as unknown as Condition[],
  };
}

/** The member's ServiceExports, in whichever version it serves. It writes the hub's conditions on them. */
export class ExportObjects {
  onChange: (key: string) => void = () => {};
  readonly #member: MemberContext;
  readonly #verdicts = new Map<string, Verdict>();
  readonly #controller: Controller;
  #watch: { readonly cache: Informer<Manifest, ExportObject>; readonly stop: AbortController } | undefined;

  constructor(member: MemberContext) {
    const { log } = member;
    this.#member = member;
    this.#controller = new Controller({ name: "export-status", workers: 2, log, reconcile: (key) => this.#show(key) });
  }

  run(): Promise<void> {
    const { client, discovery } = this.#member;
    discovery.onChange(() => this.#watch && this.watch(), client.signal);
    return this.#controller.run(client.signal);
  }

  /** Starts to watch, or turns to a version that is still served. Undefined while none is. */
  watch(): Informer<Manifest, ExportObject> | undefined {
    const { client, discovery, log } = this.#member;
    const [versions, old] = [discovery.versionsOf(EXPORT_KIND), this.#watch?.cache];
    const [resource] = versions;
    if (!resource) return undefined;
    if (versions.some(({ apiVersion }) => apiVersion === old?.resource.apiVersion)) return old;
    this.stopWatching();
    const stop = new AbortController();
    const cache = new Informer(client.until(stop.signal), resource, { log, transform: toExportObject });
    this.#watch = { cache, stop };
    cache.subscribe((after, before) => {
      const key = keyOf(latest(after, before).metadata);
      if (this.#verdicts.has(key)) this.#controller.addAfter(key, before ? STATUS_REPAIR_MS : 0);
      this.onChange(key);
    }, stop.signal);
    // The new list says nothing of an object that has gone meanwhile.
    for (const { metadata } of old?.list() ?? []) this.onChange(keyOf(metadata));
    return cache;
  }

  stopWatching(): void {
    this.#watch?.stop.abort();
    this.#watch = undefined;
  }

  /** Throws while absence would prove nothing. One that is being deleted counts as gone. */
  async get(key: string): Promise<ExportObject | undefined> {
    const cache = this.watch();
    if (!cache) throw new Error("this cluster does not serve ServiceExports");
    await cache.requireSynced();
    const object = cache.get(key);
    return object?.metadata.deletionTimestamp ? undefined : object;
  }

  take(key: string, verdict: Verdict): void {
    this.#verdicts.set(key, verdict);
    this.#controller.add(key);
  }

  forget(key: string): void {
    this.#verdicts.delete(key);
  }

  /** Takes the conditions off an export that no longer counts, so that it does not go on saying that it is ready. */
  async retract(key: string): Promise<void> {
    const { client, discovery } = this.#member;
    const [[resource], uid] = [discovery.versionsOf(EXPORT_KIND), this.#verdicts.get(key)?.uid];
    if (!resource || !uid || (await client.get(resource, nameOfKey(key)))?.metadata.uid !== uid) return;
    const patch = { metadata: { uid }, status: { conditions: null } };
    await client.patch(resource, nameOfKey(key), patch, "status").catch(ignoring(404));
  }

  async #show(key: string): Promise<void> {
    const [cache, verdict] = [this.#watch?.cache, this.#verdicts.get(key)];
    const object = cache?.get(key);
    if (!cache || !object || !verdict || verdict.uid !== object.metadata.uid) return;
    const conditions = mergeConditions(verdict.conditions, object.conditions);
    if (jsonEqual(conditions, object.conditions)) return;
    const patch = { metadata: { resourceVersion: object.metadata.resourceVersion }, status: { conditions } };
    // Someone else's CRD may have no status to write.
    const written = await this.#member.client
      .patch(cache.resource, object.metadata, patch, "status")
      .catch(ignoring(404));
    if (written) cache.absorb(written);
  }
}
