import { status } from "@grpc/grpc-js";
import { HUB_NAMESPACE } from "../../../kube/api/keys.ts";
import { collectionPath, objectPath, type Resource } from "../../../kube/client/resources.ts";
import { LAST_APPLIED } from "../../../kube/kinds/assigned.ts";
import type { Interpreter } from "../../../kube/kinds/interpreter.ts";
import { ApiError, causeOf, hasStatus, ignoring } from "../../../kube/meta/errors.ts";
import { cloneJson, dig, isObject, type JsonObject, jsonEqual, parseJson } from "../../../kube/meta/json.ts";
import { nestsDeeper } from "../../../kube/meta/nesting.ts";
import {
  groupKind,
  identityOf,
  jsonAnnotation,
  type Manifest,
  type ObjectMeta,
  refOf,
} from "../../../kube/meta/objects.ts";
import type { DiffRequest } from "../../../proto/towline/v1/inspect.ts";
import { Refusal } from "../../server/handlers.ts";
import type { Io, Uses } from "../../state/state.ts";
import { checkName } from "./lookup.ts";

/** One of a caller's objects, with the place where the hub would keep it. */
export interface Proposal {
  readonly object: Manifest;
  /** Undefined where the hub does not serve the kind, and no other proposal defines it. */
  readonly resource: (Resource<Manifest> & { readonly isServed: boolean }) | undefined;
  /** It is the object as it is to be stored, and not a file to merge with the stored one. */
  readonly isWhole?: boolean;
}

const MAX_OBJECTS = 1_000;
const MAX_LEVELS = 200;
const MANAGED_BY = "app.kubernetes.io/managed-by";

export function parseObject(json: Buffer | string, index: number): Manifest {
  const text = json.toString();
  if (nestsDeeper(text, MAX_LEVELS)) {
    throw new Refusal(status.RESOURCE_EXHAUSTED, `object ${index + 1} may be nested at most ${MAX_LEVELS} levels deep`);
  }
  try {
    const object = parseJson<Manifest>(text);
    const { name, namespace = "" } = object.metadata;
    const names = [object.apiVersion, object.kind, name];
    if (names.every((each) => each && typeof each === "string") && typeof (namespace ?? "") === "string") return object;
  } catch {
    // The same answer as for JSON of the wrong shape.
  }
  throw new Refusal(status.INVALID_ARGUMENT, `object ${index + 1} needs an apiVersion, a kind and a metadata.name`);
}

function definedBy(
  interpreter: Interpreter,
  objects: readonly Manifest[],
  { apiVersion, kind }: Manifest,
): Proposal["resource"] {
  const crd = objects.find((each) => interpreter.rulesOf(each).definedKind?.(each) === groupKind({ apiVersion, kind }));
  const plural = String(dig(crd, "spec", "names", "plural"));
  return crd && { apiVersion, kind, plural, namespaced: dig(crd, "spec", "scope") === "Namespaced", isServed: false };
}

/** Of two objects with one identity the later stands, as it would after `kubectl apply`. */
export function readProposals(
  { discovery, interpreter }: Uses<"discovery" | "interpreter">,
  { objectsJson, namespace }: DiffRequest,
): Proposal[] {
  if (objectsJson.length > MAX_OBJECTS) {
    throw new Refusal(status.RESOURCE_EXHAUSTED, `a diff may hold at most ${MAX_OBJECTS} objects`);
  }
  const objects = objectsJson.map(parseObject);
  const proposals = objects.map((object): Proposal => {
    const served = discovery.find(object);
    const resource = served ? { ...served, type: undefined, isServed: true } : definedBy(interpreter, objects, object);
    const { metadata } = object;
    const name = { name: metadata.name, namespace: metadata.namespace || namespace || "default" };
    if (resource) Object.assign(metadata, checkName(resource, name));
    return { object, resource };
  });
  return [...new Map(proposals.map((each) => [identityOf(refOf(each.object)), each])).values()];
}

/** What `merged` would be without the fields that have left the file since a client-side `kubectl apply`. */
function withoutRemoved(merged: Manifest, live: Manifest, next: Manifest): Manifest | undefined {
  const last = jsonAnnotation(live.metadata, LAST_APPLIED);
  if (!isObject(last) || last.apiVersion !== next.apiVersion) return undefined;
  const result = cloneJson(merged);
  for (const { fieldsV1 } of live.metadata.managedFields ?? []) dropRemoved(result, fieldsV1 ?? {}, last, next);
  return result;
}

/** Helm marks each object as it installs it, so the output of `helm template` lacks what `helm upgrade` would keep. */
function withHelmMarks(metadata: ObjectMeta, live: Manifest | undefined): ObjectMeta {
  const marks = Object.entries(live?.metadata.annotations ?? {}).filter(([key]) => key.startsWith("meta.helm.sh/"));
  if (marks.length === 0 || live?.metadata.labels?.[MANAGED_BY] !== "Helm") return metadata;
  return {
    ...metadata,
    labels: { [MANAGED_BY]: "Helm", ...metadata.labels },
    annotations: { ...Object.fromEntries(marks), ...metadata.annotations },
  };
}

/** The object as the hub's API server would store it, defaults included. Rejects where that server would refuse it. */
export async function dryRunOnHub(
  { client }: Io,
  resource: Resource<Manifest>,
  { object, live, isNamespaceNew }: { object: Manifest; live: Manifest | undefined; isNamespaceNew: boolean },
): Promise<Manifest> {
  const { metadata } = object;
  // Applying as the last applier did drops the fields that have left the file.
  const applier = live?.metadata.managedFields?.find((each) => each.operation === "Apply" && !each.subresource);
  const query = { dryRun: "All", fieldManager: applier?.manager ?? "kubectl", fieldValidation: "Strict" };
  if (isNamespaceNew) {
    // A namespace that the same files would make cannot be used yet, so another stands in for it.
    const body = { ...object, metadata: { ...metadata, namespace: HUB_NAMESPACE } };
    const request = { method: "POST", path: collectionPath(resource, HUB_NAMESPACE), query, body } as const;
    const created = (await client.request<Manifest>(request).catch(ignoring(409))) ?? body;
    return { ...created, metadata: { ...created.metadata, namespace: metadata.namespace } };
  }
  const path = objectPath(resource, metadata);
  const merged = await client.request<Manifest>({
    method: "PATCH",
    path,
    query: { ...query, force: true },
    body: { ...object, metadata: { ...withHelmMarks(metadata, live), managedFields: undefined } },
    contentType: "application/apply-patch+yaml",
  });
  const body = live && withoutRemoved(merged, live, object);
  if (!body) return merged;
  // A status write may get in between.
  const put = (resourceVersion: string | undefined): Promise<Manifest> =>
    client.request({ method: "PUT", path, query, body: { ...body, metadata: { ...body.metadata, resourceVersion } } });
  return put(merged.metadata.resourceVersion).catch(async (error: unknown) => {
    if (!hasStatus(error, 409)) throw error;
    return put((await client.get(resource, metadata))?.metadata.resourceVersion);
  });
}

/** The same for an object that replaces the stored one. */
export function dryRunWhole(
  { client }: Io,
  resource: Resource<Manifest>,
  object: Manifest,
  live: Manifest | undefined,
): Promise<Manifest> {
  const put = (resourceVersion: string | undefined): Promise<Manifest> =>
    client.dryRun().replace(resource, { ...object, metadata: { ...object.metadata, resourceVersion } });
  if (!live) return client.dryRun().create(resource, object);
  // A status write may get in between.
  return put(live.metadata.resourceVersion).catch(async (error: unknown) => {
    if (!hasStatus(error, 409)) throw error;
    return put((await client.get(resource, object.metadata))?.metadata.resourceVersion);
  });
}

/** Why the hub's API server refuses an object; undefined for a failure of any other sort. */
export function refusalOf(interpreter: Interpreter, error: unknown, object: Manifest): string | undefined {
  const refusal = causeOf(error, ApiError);
  if (!refusal || refusal.status === 429 || refusal.status > 500) return undefined;
  // The server quotes a value of the wrong type.
  const mayQuote = interpreter.rulesOf(object).isSecret && ![403, 404, 422].includes(refusal.status);
  return mayQuote ? "a field is unknown, or has a value of the wrong type" : refusal.message;
}

/** Whether a list item has this key. A part of the key that a file leaves out, such as a port's protocol, is defaulted. */
function hasKey(key: JsonObject): (item: unknown) => boolean {
  return (item) => isObject(item) && Object.entries(key).every(([name, value]) => (item[name] ?? value) === value);
}

/**
 * Removes from `object`, in place, what the `last` file declared and the `next` one does not, as a client-side
 * `kubectl apply` does. `fields` is a managedFields tree: it says how the items of each list are told apart.
 */
export function dropRemoved(object: unknown, fields: JsonObject, last: unknown, next: unknown): void {
  for (const [step, below] of Object.entries(fields)) {
    const text = step.slice(2);
    if (!isObject(below)) continue;
    if (step.startsWith("f:") && isObject(object) && isObject(last) && Object.hasOwn(last, text)) {
      const kept = isObject(next) ? next[text] : undefined;
      if (kept === undefined || kept === null) delete object[text];
      else dropRemoved(object[text], below, last[text], kept);
    } else if (/^[kv]:/.test(step) && Array.isArray(object) && Array.isArray(last) && Array.isArray(next)) {
      const key = JSON.parse(text);
      const isIt = step.startsWith("k:") ? hasKey(key) : (item: unknown): boolean => jsonEqual(item, key);
      const at = object.findIndex(isIt);
      if (at < 0 || !last.some(isIt)) continue;
      if (next.some(isIt)) dropRemoved(object[at], below, last.find(isIt), next.find(isIt));
      else object.splice(at, 1);
    }
  }
}
