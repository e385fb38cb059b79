import { LRUCache } from "lru-cache";
import { type Content, manifestTexts } from "../../kube/api/content.ts";
import { applyEdits, type Edit } from "../../kube/api/edits.ts";
import { attempt, INTERPRETER_RETRY_MS, InterpreterError } from "../../kube/kinds/failure.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import type { KindRules } from "../../kube/kinds/rules.ts";
import { imagesOf } from "../../kube/kinds/workload.ts";
import { cloneJson, dig, isObject, type JsonObject, parseJson } from "../../kube/meta/json.ts";
import { groupKind, identityOf, type KubeObject, type Manifest, refOf } from "../../kube/meta/objects.ts";
import { isBuiltInClusterScoped } from "./scope.ts";
import { usesOf } from "./uses.ts";

/** What the hub's decisions need of a manifest. A Bundle's bodies may be 20 MiB, and its outline is a small part of that. */
export interface OutlinedObject extends KubeObject {
  readonly identity: string;
  /** Its place among the manifests, from 0. */
  readonly ordinal: number;
  /** What it depends on. See `uses.ts`. */
  readonly uses: readonly string[];
  /** For a CRD, as in `Widget.example.com`. */
  readonly definedKind: string | undefined;
  readonly mayOwnClaims: boolean;
  readonly images: readonly string[] | undefined;
  /** Why a script or rule could not tell its uses. It then has those that are known without one. */
  readonly failure?: InterpreterError;
}

export interface Outline {
  /** Each has the namespace that it will lie in: the default where it names none, and none if it is cluster-scoped. */
  readonly objects: readonly OutlinedObject[];
  /** The manifests that do not say which object they are, each with what is wrong. */
  readonly malformed: readonly { readonly ordinal: number; readonly problem: string }[];
}

const MAX_REMEMBERED_OBJECTS = 100_000;

const outlines = new LRUCache<string, Outline>({
  maxSize: MAX_REMEMBERED_OBJECTS,
  sizeCalculation: ({ objects, malformed }) => 1 + objects.length + malformed.length,
});

export function outlineBy(
  rules: KindRules,
  manifest: Manifest,
  ordinal: number,
  namespace: string | undefined,
): OutlinedObject {
  const { apiVersion, kind } = manifest;
  const { name, labels, annotations } = manifest.metadata;
  const placed = { ...manifest, metadata: { name, namespace, labels, annotations } };
  return {
    apiVersion,
    kind,
    metadata: placed.metadata,
    identity: identityOf(refOf(placed)),
    ordinal,
    uses: usesOf(placed, rules),
    definedKind: rules.definedKind?.(placed),
    mayOwnClaims: Boolean(rules.mayOwnClaims?.(placed)),
    images: imagesOf(manifest, rules),
  };
}

/** It never throws for a script or a rule, so a cache may call it. */
export function outlineObject(
  interpreter: Interpreter,
  manifest: Manifest,
  ordinal: number,
  namespace: string | undefined,
): OutlinedObject {
  const rules = interpreter.rulesOf(manifest);
  const object = attempt(() => outlineBy(rules, manifest, ordinal, namespace));
  if (!(object instanceof InterpreterError)) return object;
  return { ...outlineBy(rules.unlayered ?? rules, manifest, ordinal, namespace), failure: object };
}

function problemIn(raw: unknown): string | undefined {
  // An agent would apply the items, which no check, override or count here has seen.
  if (isObject(raw) && String(raw.kind).endsWith("List") && Object.hasOwn(raw, "items"))
    return "is a list, whose items must each be a manifest of their own";
  const missing = [["apiVersion"], ["kind"], ["metadata", "name"]].find((path) => {
    const value = dig(raw, ...path);
    return typeof value !== "string" || value === "";
  });
  if (missing) return `has no ${missing.join(".")}`;
  const field = (name: string): unknown => dig(raw, "metadata", name);
  if (typeof (field("namespace") ?? "") !== "string") return "has a metadata.namespace that is not a string";
  const odd = ["labels", "annotations"].find((name) => !isObject(field(name) ?? {}));
  return odd && `has metadata.${odd} that are not a map`;
}

function readOutline(interpreter: Interpreter, content: Content, defaultNamespace: string): Outline {
  const malformed: Outline["malformed"][number][] = [];
  const clusterScoped = new Set<string>();
  const objects = manifestTexts(content).flatMap((text, ordinal) => {
    const manifest = parseJson<Manifest>(text);
    const problem = problemIn(manifest);
    if (problem) malformed.push({ ordinal, problem });
    if (problem) return [];
    const namespace = isBuiltInClusterScoped(manifest) ? undefined : manifest.metadata.namespace || defaultNamespace;
    const object = outlineObject(interpreter, manifest, ordinal, namespace);
    if (object.definedKind && dig(manifest, "spec", "scope") === "Cluster") clusterScoped.add(object.definedKind);
    return object;
  });
  // A CRD may come after the objects of its kind.
  const scoped = objects.map((object) => {
    if (!clusterScoped.has(groupKind(object))) return object;
    const unplaced = { ...object, metadata: { ...object.metadata, namespace: undefined } };
    return { ...unplaced, identity: identityOf(refOf(unplaced)) };
  });
  return { objects: scoped, malformed };
}

/** Each content is parsed once, however many Works and plans ask. */
export function outlineOf(interpreter: Interpreter, content: Content, defaultNamespace: string | undefined): Outline {
  const namespace = defaultNamespace || "default";
  const key = `${content.hash}/${namespace}/${interpreter.revision}`;
  const known = outlines.get(key);
  if (known) return known;
  const outline = readOutline(interpreter, content, namespace);
  outlines.set(key, outline, outline.objects.some(({ failure }) => failure) ? { ttl: INTERPRETER_RETRY_MS } : {});
  return outline;
}

/** One manifest of a content, with its edits made. The caller may change it. */
export function manifestAt(content: Content, ordinal: number, edits: readonly Edit[] = []): Manifest {
  const manifest = parseJson<Manifest>(content.blobs.get(content.manifests[ordinal] ?? "") ?? "{}");
  applyEdits(manifest, edits);
  return manifest;
}

/** The objects as one cluster gets them. A body is parsed again only where an edit may change what it says of others. */
export function withEdits(
  interpreter: Interpreter,
  content: Content,
  objects: readonly OutlinedObject[],
  edits: readonly Edit[],
): readonly OutlinedObject[] {
  if (edits.length === 0) return objects;
  const byOrdinal = Map.groupBy(edits, ({ ordinal }) => ordinal);
  return objects.map((object) => {
    const own = byOrdinal.get(object.ordinal) ?? [];
    const ofMetadata = own.filter(({ path }) => path[0] === "metadata");
    const { dependencies, mayOwnClaims, isGeneric } = interpreter.rulesOf(object);
    if (ofMetadata.length < own.length && (dependencies || (mayOwnClaims && !isGeneric))) {
      const manifest = manifestAt(content, object.ordinal, own);
      return outlineObject(interpreter, manifest, object.ordinal, object.metadata.namespace);
    }
    const ofMaps = ofMetadata.filter(({ path }) => path[1] === "labels" || path[1] === "annotations");
    if (ofMaps.length === 0) return object;
    const edited: JsonObject = { metadata: cloneJson(object.metadata) };
    applyEdits(edited, ofMaps);
    return { ...object, ...edited };
  });
}

/** What these objects name and do not include themselves. */
export function usesOutside(objects: readonly OutlinedObject[]): string[] {
  const uses = new Set(objects.flatMap((object) => object.uses));
  for (const { identity } of objects) uses.delete(identity);
  return [...uses];
}
