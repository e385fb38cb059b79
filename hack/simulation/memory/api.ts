import { Budget } from "../../../hub/plan/render/budget.ts";
import { childOf, editChild, parsePointer } from "../../../hub/plan/render/override/pointer.ts";
import { KubeClient } from "../../../kube/client/client.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import type { Request, Transport } from "../../../kube/client/transport.ts";
import { ApiError } from "../../../kube/meta/errors.ts";
import { cloneJson, type JsonObject, jsonEqual } from "../../../kube/meta/json.ts";
import { type Manifest, splitApiVersion } from "../../../kube/meta/objects.ts";
import { matchesLabels, parseSelector } from "../../../kube/meta/selectors.ts";
import type { Change, DeleteOptions, MemoryObjects } from "./objects.ts";

/** A call's JSON, or a watch's lines. */
export type Answer = string | AsyncIterable<Buffer>;
export type Send = (request: Request, signal: AbortSignal) => Promise<Answer>;

/** The part of RFC 6902 that the product sends. */
type Operation = { readonly op: "test" | "add" | "replace"; readonly path: string; readonly value: unknown };

const PATH = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?(?:\/(status))?$/;

/** The product's own client, with `send` in place of HTTP. */
export function clientOver(send: Send, signal: AbortSignal): KubeClient {
  const sendForBody = async (request: Request, until: AbortSignal): Promise<unknown> => {
    until.throwIfAborted();
    const answer = await send(request, until);
    return typeof answer === "string" ? { text: async () => answer } : answer;
  };
  return new KubeClient({ server: "memory", send: sendForBody as Transport["send"] }, signal);
}

function discovery(resources: readonly Resource[], isCore: boolean): JsonObject {
  const items = [...Map.groupBy(resources, ({ apiVersion }) => apiVersion)].flatMap(([apiVersion, kinds]) => {
    const { group, version } = splitApiVersion(apiVersion);
    const listed = kinds.map(({ kind, plural, namespaced }) => ({
      resource: plural,
      responseKind: { kind },
      scope: namespaced ? "Namespaced" : "Cluster",
      verbs: ["create", "delete", "get", "list", "patch", "update", "watch"],
    }));
    return isCore === !group ? [{ metadata: { name: group }, versions: [{ version, resources: listed }] }] : [];
  });
  return { items };
}

/** An object that leaves the selection is DELETED, and one that enters it is ADDED. */
function eventLine({ before, after, revision }: Change, selects: (object: Manifest) => boolean): string {
  const was = before && selects(before);
  if (after && selects(after)) return `${JSON.stringify({ type: was ? "MODIFIED" : "ADDED", object: after })}\n`;
  if (!was) return "";
  const object = { ...before, metadata: { ...before.metadata, resourceVersion: String(revision) } };
  return `${JSON.stringify({ type: "DELETED", object })}\n`;
}

/** Lasts until `signal` ends. */
async function* watch(
  objects: MemoryObjects,
  selects: (object: Manifest) => boolean,
  since: number,
  signal: AbortSignal,
): AsyncGenerator<Buffer> {
  if (since < objects.revision - objects.history.length || since > objects.revision)
    throw new ApiError(410, { message: `resource version ${since} is not available` });
  let lines = "";
  let wake = (): void => {};
  const hear = (change: Change): void => {
    if (change.revision > since) lines += eventLine(change, selects);
    if (lines) wake();
  };
  const end = (): void => wake();
  objects.history.forEach(hear);
  objects.listeners.add(hear);
  signal.addEventListener("abort", end);
  try {
    for (;;) {
      if (!lines && !signal.aborted) await new Promise<void>((resolve) => (wake = resolve));
      signal.throwIfAborted();
      const chunk = Buffer.from(lines);
      lines = "";
      yield chunk;
    }
  } finally {
    objects.listeners.delete(hear);
    signal.removeEventListener("abort", end);
  }
}

function metadataOnly({ metadata }: Manifest): Manifest {
  return { apiVersion: "meta.k8s.io/v1", kind: "PartialObjectMetadata", metadata };
}

function selectedName(fieldSelector: unknown): string | undefined {
  if (!fieldSelector) return undefined;
  const name = /^metadata\.name=([^,=]+)$/.exec(String(fieldSelector))?.[1];
  if (!name) throw new Error(`the only field that can be selected is metadata.name, not ${fieldSelector}`);
  return name;
}

function jsonPatched(object: Manifest, operations: readonly Operation[]): Manifest {
  // The holder gives the whole object a parent, so that the empty pointer is no special case.
  const holder = { object: cloneJson(object) };
  const valueAt = (path: readonly string[]): unknown =>
    path.reduce<unknown>((parent, key) => childOf(parent, key)[1], holder);
  try {
    for (const { op, path: pointer, value } of operations) {
      const path = ["object", ...parsePointer(pointer, new Budget())];
      if (op === "add" || op === "replace") editChild(valueAt(path.slice(0, -1)), { operator: op, path, value });
      else if (op !== "test" || !jsonEqual(valueAt(path), value)) throw new Error(`${op} of ${pointer} failed`);
    }
    return holder.object;
  } catch {
    throw new ApiError(422, { message: "the server rejected our request due to an error in our request" });
  }
}

/** Answers one request as an API server would, without paging. `user` is its default manager. */
export function serve(objects: MemoryObjects, user: string, request: Request, signal: AbortSignal): Answer {
  const { method, path, query = {}, contentType } = request;
  if (path === "/api" || path === "/apis") return JSON.stringify(discovery(objects.resources, path === "/api"));
  const [, namespace, plural, name, subresource] = PATH.exec(decodeURIComponent(path)) ?? [];
  const kind = objects.resources.find((resource) => resource.plural === plural)?.kind;
  if (!kind) throw new ApiError(404, { message: `the server does not serve ${path}` });
  const shown = request.accept?.includes("as=PartialObjectMetadata") ? metadataOnly : (object: Manifest) => object;

  const body = cloneJson(request.body) as Manifest;
  // There is no admission here, so a dry run of a whole object always passes.
  if (query.dryRun && (method === "POST" || method === "PUT")) return JSON.stringify(shown(body));
  if (query.dryRun) throw new ApiError(400, { message: "the in-memory server takes no dry runs of patches" });
  if (method === "POST") return JSON.stringify(shown(objects.create(body, user)));
  if (name === undefined) {
    const selector = parseSelector(String(query.labelSelector ?? ""));
    const named = selectedName(query.fieldSelector);
    const selects = (object: Manifest): boolean =>
      object.kind === kind &&
      (!namespace || object.metadata.namespace === namespace) &&
      (!named || object.metadata.name === named) &&
      matchesLabels(selector, object.metadata.labels);
    if (query.watch) return watch(objects, selects, Number(query.resourceVersion), signal);
    const items = objects.list(kind).filter(selects).map(shown);
    return JSON.stringify({ metadata: { resourceVersion: String(objects.revision) }, items });
  }

  const target = { kind, namespace, name };
  const verbs = {
    GET: () => objects.require(target),
    PUT: () => objects.replace(body, user, subresource),
    PATCH() {
      if (contentType === "application/apply-patch+yaml") return objects.apply(body, String(query.fieldManager));
      if (Array.isArray(body)) return objects.replace(jsonPatched(objects.require(target), body), user, subresource);
      return objects.patch(target, body, user, subresource);
    },
    DELETE: () => objects.delete(target, user, body as DeleteOptions),
  };
  return JSON.stringify(shown(verbs[method]()));
}
