// Writes a backup's objects to an API server whose hub is paused. Every step can be repeated.

import { hashPolicyCrds, POLICY_CRDS } from "../../../kube/api/restore.ts";
import { WORKS } from "../../../kube/api/work.ts";
import { CRDS, NAMESPACES, SERVICES } from "../../../kube/client/builtin.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import { collectionPath, objectPath } from "../../../kube/client/resources.ts";
import { customResourceDefinition } from "../../../kube/kinds/custom-resource-definition.ts";
import { causeOf, hasStatus, isRejection, messageOf, TerminalError } from "../../../kube/meta/errors.ts";
import { dig } from "../../../kube/meta/json.ts";
import { isCut, MAX_NESTING } from "../../../kube/meta/nesting.ts";
import { describe, type Manifest, type ObjectMeta, refOf } from "../../../kube/meta/objects.ts";
import { forEachOrThrow, pause } from "../../../kube/meta/timing.ts";
import { isNewer } from "../../../kube/runtime/informer.ts";
import { warn } from "../output.ts";
import type { Archive, Entry, Kind } from "./archive.ts";
import { isAuthority, isBinding, isKind } from "./scope.ts";
import { draftOf, ownersOf, type Successor, statusOf, type Translation, writersOf } from "./translate.ts";

export interface LoadOptions {
  /** The restore's marker. Whatever was made after it is this restore's own, from an earlier attempt. */
  readonly marker: ObjectMeta;
  readonly identities: ReadonlySet<string>;
  readonly skipRefused: boolean;
}

const PARALLEL_WRITES = 16;
const BATCH_SIZE = 200;
const ESTABLISH_TIMEOUT_MS = 60_000;
const POLL_MS = 100;
/** By default the server would drop the fields that it does not know, as an older hub's does. */
const STRICT = { fieldValidation: "Strict" };

export function isMadeSince({ creationTimestamp = "" }: ObjectMeta, marker: ObjectMeta): boolean {
  return creationTimestamp >= (marker.creationTimestamp ?? "");
}

/** The same request would fail again, unless someone changes the server. */
function isRefusal(error: unknown): boolean {
  return isRejection(error) || hasStatus(error, 403, 404, 405) || causeOf(error, TerminalError) !== undefined;
}

/** Runs of entries of one kind, which can be written in any order. */
async function* batchesOf(archive: Archive): AsyncGenerator<{ kind: Kind; objects: Manifest[] }> {
  let batch: { kind: Kind; objects: Manifest[] } | undefined;
  for await (const { kind, object } of archive.entries()) {
    if (batch?.kind !== kind || batch.objects.length >= BATCH_SIZE) {
      if (batch) yield batch;
      batch = { kind, objects: [] };
    }
    batch.objects.push(object);
  }
  if (batch) yield batch;
}

export class Loader {
  /** A line for each object that the server has refused. */
  readonly refusals: string[] = [];
  readonly #client: KubeClient;
  readonly #archive: Archive;
  readonly #options: LoadOptions;
  readonly #successors = new Map<string, Successor>();
  /** Objects that were written before one of their owners. */
  readonly #early: { kind: Kind; metadata: ObjectMeta }[] = [];
  #policyCrdsHash = "";

  constructor(client: KubeClient, archive: Archive, options: LoadOptions) {
    this.#client = client;
    this.#archive = archive;
    this.#options = options;
  }

  /** False where it has stopped because of refusals. */
  async load(): Promise<boolean> {
    const crds = await Promise.all(POLICY_CRDS.map((name) => this.#client.get(CRDS, { name })));
    this.#policyCrdsHash = hashPolicyCrds((name) => crds[POLICY_CRDS.indexOf(name)]?.metadata.uid);
    const mayGoOn = (): boolean => this.#options.skipRefused || this.refusals.length === 0;

    for await (const { kind, objects } of batchesOf(this.#archive)) {
      // What is written into these depends on whether all before them has been restored.
      if ((isBinding(kind) || isKind(kind, WORKS)) && !mayGoOn()) return false;
      await forEachOrThrow(objects, PARALLEL_WRITES, (object) =>
        this.#restore({ kind, object }).catch((cause: unknown) => {
          const title = describe(refOf(object));
          if (!isRefusal(cause)) throw new Error(`cannot restore ${title}`, { cause });
          this.refusals.push(`${title}: ${messageOf(cause)}`);
        }),
      );
    }
    await forEachOrThrow(this.#early, PARALLEL_WRITES, async ({ kind, metadata }) => {
      await this.#client.patch(kind, metadata, {
        metadata: { ownerReferences: ownersOf(metadata, this.#translation) },
      });
      await this.#restoreWriters(kind, metadata);
    });
    return mayGoOn();
  }

  get #translation(): Translation {
    return {
      successors: this.#successors,
      identities: this.#options.identities,
      policyCrdsHash: { saved: this.#archive.header.policyCrdsHash, now: this.#policyCrdsHash },
      isComplete: this.refusals.length === 0,
    };
  }

  async #restore({ kind, object }: Entry): Promise<void> {
    if (isCut(object)) throw new TerminalError("TooDeep", `it is nested more than ${MAX_NESTING} levels deep`);
    const { name, uid = "", generation, ownerReferences, managedFields } = object.metadata;
    const draft = draftOf(object, this.#translation);
    const live = (await this.#create(kind, draft)) ?? (await this.#takeOver(kind, draft));
    if (!live) return;
    const { metadata } = live;
    this.#successors.set(uid, {
      uid: metadata.uid ?? "",
      generation: metadata.generation,
      savedGeneration: generation,
    });
    if (draft.metadata.ownerReferences?.length !== ownerReferences?.length) {
      this.#early.push({ kind, metadata: object.metadata });
    }

    const status = kind.hasStatus && statusOf(object, metadata.generation);
    if (status) await this.#client.patch(kind, metadata, [{ op: "add", path: "/status", value: status }], "status");
    // The hub keeps no such record for its own Works, and they are most of a backup.
    if (managedFields || !isKind(kind, WORKS)) await this.#restoreWriters(kind, object.metadata);
    if (isKind(kind, CRDS)) await this.#untilEstablished(name);
  }

  /**
   * A write makes us the owner of every field that it sets. The hub reads from the saved owners what was declared and
   * what was defaulted, and so does the next server-side apply.
   */
  async #restoreWriters(kind: Kind, saved: ObjectMeta): Promise<void> {
    await this.#client.patch(kind, saved, { metadata: { managedFields: writersOf(saved, this.#translation) } });
  }

  /** Undefined where the object exists already. */
  async #create(kind: Kind, draft: Manifest): Promise<Manifest | undefined> {
    const path = collectionPath(kind, draft.metadata.namespace);
    const post = (body: Manifest): Promise<Manifest> =>
      this.#client.request({ method: "POST", path, query: STRICT, body });
    try {
      return await post(draft);
    } catch (error) {
      if (!hasStatus(error, 403, 409, 422)) throw error;
      // Admission, and the allocators of a Service's address and ports, refuse it before the server looks at its name.
      if (await this.#client.get(kind, draft.metadata)) return undefined;
      if (!isKind(kind, SERVICES) || dig(draft, "spec", "clusterIP") === "None") throw error;
      // This server may have another range of addresses. No member is ever sent the hub's address.
      return post({ ...draft, spec: { ...(draft.spec as object), clusterIP: undefined, clusterIPs: undefined } });
    }
  }

  /** For an object that exists already. Undefined where it is left as it is. */
  async #takeOver(kind: Kind, draft: Manifest): Promise<Manifest | undefined> {
    const { marker } = this.#options;
    const live = await this.#client.get(kind, draft.metadata);
    if (!live) throw new Error("it was deleted meanwhile");
    if (isAuthority(draft)) return this.#client.replace(kind, { ...live, data: draft.data });
    if (isMadeSince(live.metadata, marker) && isNewer(live.metadata.resourceVersion, marker.resourceVersion))
      return live;
    const isNamespace = isKind(kind, NAMESPACES);
    // A host cluster's namespaces are not the hub's to change.
    if (isNamespace && !this.#archive.header.keepsTemplates) return undefined;
    if (!isNamespace) warn(`${describe(refOf(draft))} exists already, and is replaced`);
    const body = { ...draft, metadata: { ...draft.metadata, resourceVersion: live.metadata.resourceVersion } };
    return this.#client.request({ method: "PUT", path: objectPath(kind, draft.metadata), query: STRICT, body });
  }

  async #untilEstablished(name: string): Promise<void> {
    for (const deadline = Date.now() + ESTABLISH_TIMEOUT_MS; Date.now() < deadline; ) {
      const crd = await this.#client.get(CRDS, { name });
      // One whose names clash was not served on the old hub either, and has no objects.
      if (crd && customResourceDefinition.health(crd) !== "Progressing") return;
      await pause(POLL_MS, this.#client.signal);
    }
    throw new Error("it is not established after a minute");
  }
}
