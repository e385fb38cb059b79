import { LABEL_VALUE, type MapOverrider } from "../../../../kube/api/override-policy.ts";
import { dig, isObject, type JsonObject } from "../../../../kube/json.ts";
import type { Manifest } from "../../../../kube/objects.ts";
import { formatPointer } from "./pointer.ts";
import { at, Problem } from "./problem.ts";

export const METADATA_MAPS = ["labels", "annotations"] as const;
type MetadataMap = (typeof METADATA_MAPS)[number];

const IDENTITY = [["apiVersion"], ["kind"], ["metadata", "name"], ["metadata", "namespace"]];
const DOMAIN = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

function isQualifiedName(key: string): boolean {
  const slash = key.indexOf("/");
  const name = key.slice(slash + 1);
  return name !== "" && LABEL_VALUE.test(name) && (slash < 0 || (slash <= 253 && DOMAIN.test(key.slice(0, slash))));
}

function isEntry(field: MetadataMap, key: string, value: unknown): boolean {
  if (typeof value !== "string") return false;
  return field === "labels" ? isQualifiedName(key) && LABEL_VALUE.test(value) : isQualifiedName(key.toLowerCase());
}

function isOwnerReference(value: unknown): boolean {
  return ["apiVersion", "kind", "name", "uid"].every((key) => typeof dig(value, key) === "string");
}

/** Whether a user could have declared this field of metadata. */
function isDeclarable(field: string, value: unknown): boolean {
  switch (field) {
    case "labels":
    case "annotations":
      return isObject(value) && Object.entries(value).every(([key, text]) => isEntry(field, key, text));
    case "finalizers":
      return Array.isArray(value) && value.every((name) => typeof name === "string" && isQualifiedName(name));
    case "ownerReferences":
      return Array.isArray(value) && value.every(isOwnerReference);
    case "name":
    case "namespace":
    case "generateName":
      return typeof value === "string";
    default:
      return false;
  }
}

/** Runs an edit at a path, and returns the manifest that it gives if that is still the same, well-formed object. */
export function guarded(manifest: Manifest, path: readonly string[], edit: () => unknown): Manifest {
  const before = IDENTITY.map((field) => dig(manifest, ...field));
  const result = edit();
  const changed = IDENTITY.find((field, index) => dig(result, ...field) !== before[index]);
  if (changed) throw new Problem(`an override may not change ${changed.join(".")}`);
  if (path.length > 0 && path[0] !== "metadata") return result as Manifest;

  const metadata = dig(result, "metadata") as JsonObject;
  for (const field of path[1] === undefined ? Object.keys(metadata) : [path[1]]) {
    const value = dig(metadata, field);
    if (value === null || value === undefined) delete metadata[field];
    else if (!isDeclarable(field, value)) throw new Problem("the result is not valid metadata");
  }
  return result as Manifest;
}

/** `add` sets keys. `replace` and `remove` go by key alone, and pass over one that is not there. */
export function applyMapOverrider(manifest: Manifest, field: MetadataMap, { operator, value }: MapOverrider): void {
  const entries = new Map(Object.entries(manifest.metadata[field] ?? {}));
  for (const [key, text] of Object.entries(value)) {
    at(formatPointer(["metadata", field, key]), () => {
      if (!isEntry(field, key, text)) throw new Problem("the key or its value is not valid");
    });
    if (operator === "remove") entries.delete(key);
    else if (operator === "add" || entries.has(key)) entries.set(key, text);
  }
  if (entries.size > 0) manifest.metadata[field] = Object.fromEntries(entries);
  else delete manifest.metadata[field];
}
