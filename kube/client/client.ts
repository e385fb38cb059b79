import { setMaxListeners } from "node:events";
import { ApiError, causeOf, ignoring } from "../meta/errors.ts";
import { parseJson } from "../meta/json.ts";
import { isCut, MAX_NESTING } from "../meta/nesting.ts";
import type { KubeObject, ObjectName } from "../meta/objects.ts";
import { ListSplitter } from "./list-splitter.ts";
import { collectionPath, objectPath, type Resource } from "./resources.ts";
import type { Request, Transport } from "./transport.ts";

/** client/ talks to one Kubernetes API server in plain JSON, so that no field and no digit is lost on the way. */

export interface Selection {
  readonly namespace?: string | undefined;
  readonly labelSelector?: string | undefined;
  readonly fieldSelector?: string | undefined;
  /** Fetch `metadata` alone. */
  readonly metadataOnly?: boolean;
}

export interface WatchEvent<T> {
  readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  readonly object: T;
}

export interface Page<T> {
  readonly items: T[];
  readonly metadata: {
    readonly resourceVersion: string;
    readonly continue?: string;
    readonly remainingItemCount?: number;
  };
}

/** An object to write. Its resource supplies `apiVersion` and `kind`. */
export type Draft<T extends KubeObject> = Pick<T, "metadata"> & Partial<T>;

type Sender = Pick<Transport, "server" | "send">;

const PAGE_SIZE = 250;
/** An old etcd tells the API server's cache that it is up to date only now and then: under kubeadm, every 5 s. */
const CACHE_WAIT_MS = 7_000;
/** How long after its own time limit a watch may stay silent before it counts as dead. */
const WATCH_GRACE_MS = 5_000;
const asMetadata = (kind: string): string => `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`;

function typed<T extends KubeObject>({ apiVersion, kind }: Resource<T>, draft: Draft<T>): unknown {
  return { ...draft, apiVersion, kind };
}

/** A list, or with `watch` in its query a watch. */
function selecting(resource: Resource, selection: Selection, query: Request["query"]): Request {
  const { namespace, labelSelector, fieldSelector, metadataOnly } = selection;
  return {
    method: "GET",
    path: collectionPath(resource, namespace),
    query: { labelSelector, fieldSelector, ...query },
    accept: metadataOnly ? asMetadata(query?.watch ? "PartialObjectMetadata" : "PartialObjectMetadataList") : undefined,
  };
}

/** The verbs of the Kubernetes API, on plain JSON. Every call ends when the client's signal does. */
export class KubeClient {
  readonly signal: AbortSignal;
  readonly #transport: Sender;

  constructor(transport: Sender, signal: AbortSignal) {
    setMaxListeners(0, signal);
    this.#transport = transport;
    this.signal = signal;
  }

  get server(): string {
    return this.#transport.server;
  }

  /** The same connections, for a lifetime that also ends with `signal`. */
  until(signal: AbortSignal): KubeClient {
    return new KubeClient(this.#transport, AbortSignal.any([this.signal, signal]));
  }

  /** The same, but the server checks and answers each write without storing it. */
  dryRun(): KubeClient {
    const send: Sender["send"] = (request, signal) => {
      // The server reads a deletion's options from its body alone, and would carry it out.
      if (request.method === "DELETE") throw new Error("a deletion cannot be rehearsed");
      const query = request.method === "GET" ? request.query : { ...request.query, dryRun: "All" };
      return this.#transport.send({ ...request, query }, signal);
    };
    return new KubeClient({ server: this.server, send }, this.signal);
  }

  /** The same, but with the rights of `user` alone. It rejects with what `explain` makes of an error. */
  as(user: string, explain: (error: unknown) => unknown): KubeClient {
    const send: Sender["send"] = (request, signal) =>
      this.#transport.send({ ...request, as: user }, signal).catch((error: unknown) => Promise.reject(explain(error)));
    return new KubeClient({ server: this.server, send }, this.signal);
  }

  /** The same, but each write first waits for a `permit`, and is cancelled if that ends before the write does. */
  beforeWrites(permit: () => Promise<AbortSignal>): KubeClient {
    // Joining two signals is too costly to do for each write.
    const joined = new WeakMap<AbortSignal, { readonly permitted: AbortSignal; readonly both: AbortSignal }>();
    const send: Sender["send"] = async (request, signal) => {
      if (request.method === "GET") return this.#transport.send(request, signal);
      const permitted = await permit();
      const known = joined.get(signal);
      const both = known?.permitted === permitted ? known.both : AbortSignal.any([signal, permitted]);
      setMaxListeners(0, both);
      joined.set(signal, { permitted, both });
      return this.#transport.send(request, both);
    };
    return new KubeClient({ server: this.server, send }, this.signal);
  }

  /** A long-lived body, which arrives no faster than it is read. The caller must read it, or leave it. */
  stream(request: Request): Promise<AsyncIterable<Buffer>> {
    return this.#transport.send({ ...request, stream: true, quiet: true }, this.signal);
  }

  async text(request: Request): Promise<string> {
    return (await this.#transport.send(request, this.signal)).text();
  }

  async request<T>(request: Request): Promise<T> {
    return parseJson<T>(await this.text(request));
  }

  /** Undefined only where the server says that this very object does not exist. An unserved kind is an error. */
  async get<T extends KubeObject>(resource: Resource<T>, name: ObjectName): Promise<T | undefined> {
    try {
      return await this.request<T>({ method: "GET", path: objectPath(resource, name) });
    } catch (error) {
      const refusal = causeOf(error, ApiError);
      if (refusal?.status === 404 && refusal.subject.name) return undefined;
      throw error;
    }
  }

  async *pages<T extends KubeObject>(resource: Resource<T>, selection: Selection = {}): AsyncGenerator<Page<T>> {
    const fetch = (next: string | undefined): Promise<Page<T>> =>
      this.request(selecting(resource, selection, { limit: PAGE_SIZE, continue: next }));
    for (let page = await fetch(undefined), isFirst = true; ; isFirst = false) {
      const next = page.metadata.continue;
      // The server makes the next page while the caller works on this one, unless the first may be all that it wants.
      const coming = next && !isFirst ? fetch(next) : undefined;
      // A caller that leaves never awaits it.
      coming?.catch(() => {});
      // A turn of the event loop, in which the request leaves.
      if (coming) await new Promise((resolve) => setTimeout(resolve, 1));
      const items = page.items ?? [];
      for (const item of items) Object.assign(item, { apiVersion: resource.apiVersion, kind: resource.kind });
      yield { items, metadata: page.metadata };
      if (!next) return;
      page = await (coming ?? fetch(next));
    }
  }

  async list<T extends KubeObject>(resource: Resource<T>, selection?: Selection): Promise<T[]> {
    return (await Array.fromAsync(this.pages(resource, selection))).flatMap((page) => page.items);
  }

  /** Gives `take` a whole collection from the server's cache, as it arrives. Resolves with its version. */
  async readCache<T extends KubeObject>(
    resource: Resource<T>,
    selection: Selection & { readonly notOlderThan: string },
    take: (object: T) => void,
  ): Promise<string> {
    const query = { resourceVersion: selection.notOlderThan, resourceVersionMatch: "NotOlderThan" };
    const request = { ...selecting(resource, selection, query), timeoutMs: CACHE_WAIT_MS };
    const type = { apiVersion: resource.apiVersion, kind: resource.kind };
    const splitter = new ListSplitter();
    for await (const chunk of await this.#transport.send(request, this.signal)) {
      for (const text of splitter.push(chunk)) take(Object.assign(parseJson<T>(text), type));
    }
    return parseJson<Page<T>>(splitter.envelope).metadata.resourceVersion;
  }

  /** Resolves when the server ends the watch. Rejects on an ERROR event, and on a broken or silent connection. */
  async watch<T extends KubeObject>(
    resource: Resource<T>,
    options: Selection & { readonly resourceVersion: string; readonly timeoutSeconds: number },
    onEvent: (event: WatchEvent<T>) => void,
  ): Promise<void> {
    const { metadataOnly, resourceVersion, timeoutSeconds } = options;
    const query = { watch: true, allowWatchBookmarks: true, resourceVersion, timeoutSeconds };
    const timeoutMs = timeoutSeconds * 1000 + WATCH_GRACE_MS;
    const request = { ...selecting(resource, options, query), timeoutMs, stream: true };
    const decoder = new TextDecoder();
    let partial = "";
    for await (const chunk of await this.#transport.send(request, this.signal)) {
      const lines = decoder.decode(chunk, { stream: true }).split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? "";
      for (const line of lines) {
        const event = parseJson<WatchEvent<T> | { type: "ERROR"; object: { code: number; message?: string } }>(line);
        if (event.type === "ERROR") throw new ApiError(event.object.code, event.object);
        if (metadataOnly) Object.assign(event.object, { apiVersion: resource.apiVersion, kind: resource.kind });
        onEvent(event);
      }
    }
  }

  async create<T extends KubeObject>(resource: Resource<T>, draft: Draft<T>): Promise<T> {
    const path = collectionPath(resource, draft.metadata.namespace);
    return this.request({ method: "POST", path, body: typed(resource, draft) });
  }

  /** `create`, or `replace` for a draft with a version. The answer is the metadata alone, which costs both ends less. */
  async store<T extends KubeObject>(resource: Resource<T>, draft: Draft<T>): Promise<T["metadata"]> {
    const { metadata } = draft;
    const target = metadata.resourceVersion
      ? ({ method: "PUT", path: objectPath(resource, metadata) } as const)
      : ({ method: "POST", path: collectionPath(resource, metadata.namespace) } as const);
    const request = { ...target, body: typed(resource, draft), accept: asMetadata("PartialObjectMetadata") };
    return (await this.request<T>(request)).metadata;
  }

  /** Fails with 409 if the object has moved on from the draft's resourceVersion. */
  async replace<T extends KubeObject>(resource: Resource<T>, draft: Draft<T>, subresource?: "status"): Promise<T> {
    const path = objectPath(resource, draft.metadata, subresource);
    return this.request({ method: "PUT", path, body: typed(resource, draft) });
  }

  /** A merge patch, or a JSON patch where `patch` is a list. */
  async patch<T extends KubeObject>(
    resource: Resource<T>,
    name: ObjectName,
    patch: object,
    subresource?: "status",
  ): Promise<T> {
    const contentType = `application/${Array.isArray(patch) ? "json" : "merge"}-patch+json`;
    return this.request({ method: "PATCH", path: objectPath(resource, name, subresource), body: patch, contentType });
  }

  /** Server-side apply, taking any field that another manager holds. An object that was cut is refused. */
  async apply<T extends KubeObject>(resource: Resource<T>, draft: Draft<T>, fieldManager: string): Promise<T> {
    if (isCut(draft))
      throw new ApiError(422, { message: `an object may be nested at most ${MAX_NESTING} levels deep` });
    return this.request({
      method: "PATCH",
      path: objectPath(resource, draft.metadata),
      query: { fieldManager, force: true },
      body: typed(resource, draft),
      contentType: "application/apply-patch+yaml",
    });
  }

  /** Deletes the object with this UID, and its dependents. That it is gone or replaced already is no error. */
  async delete(resource: Resource, target: ObjectName & { readonly uid?: string | undefined }): Promise<void> {
    const body = { propagationPolicy: "Background", preconditions: { uid: target.uid } };
    await this.text({ method: "DELETE", path: objectPath(resource, target), body }).catch(ignoring(404, 409));
  }
}
