import { isSubdomain } from "../../../../kube/api/names.ts";
import { LABEL_VALUE, type MapOverrider } from "../../../../kube/api/override-policy.ts";
import { dig, isObject, type JsonObject } from "../../../../kube/meta/json.ts";
import type { Manifest } from "../../../../kube/meta/objects.ts";
import type { Budget } from "../budget.ts";
import type { Draft } from "../draft.ts";
import { type Edit, editChild, formatPointer, ROOT_REMOVED, setKey } from "./pointer.ts";
import { at, Problem } from "./problem.ts";

export const METADATA_MAPS = ["labels", "annotations"] as const;
type MetadataMap = (typeof METADATA_MAPS)[number];

const IDENTITY = [["apiVersion"], ["kind"], ["metadata", "name"], ["metadata", "namespace"]];
const MAX_KEY_LENGTH = 253 + 1 + 63;

export function isQualifiedName(key: string): boolean {
  if (key.length > MAX_KEY_LENGTH) return false;
  const slash = key.indexOf("/");
  const name = key.slice(slash + 1);
  return name !== "" && LABEL_VALUE.test(name) && (slash < 0 || isSubdomain(key.slice(0, slash)));
}

function isEntry(field: MetadataMap, key: string, value: unknown): boolean {
  if (typeof value !== "string" || key.length > MAX_KEY_LENGTH) return false;
  return field === "labels" ? isQualifiedName(key) && LABEL_VALUE.test(value) : isQualifiedName(key.toLowerCase());
}

function isOwnerReference(value: unknown): boolean {
  return ["apiVersion", "kind", "name", "uid"].every((key) => typeof dig(value, key) === "string");
}

/** Whether a user could have declared this field of metadata. */
function isDeclarable(field: string, value: unknown, budget: Budget): boolean {
  if (typeof value === "object") budget.spend("edit", Object.keys(value ?? {}).length);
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

/** Checks what an edit at a path below `metadata` may have changed, and no more. */
function isValidAfter(draft: Draft, [field, key]: readonly string[]): boolean {
  const metadata = draft.open(["metadata"]) as JsonObject;
  if (key !== undefined && (field === "labels" || field === "annotations")) {
    const value = dig(metadata, field, key);
    return value === undefined || isEntry(field, key, value);
  }
  return (field === undefined ? Object.keys(metadata) : [field]).every((each) => {
    const value = dig(metadata, each);
    return value === null || value === undefined ? delete metadata[each] : isDeclarable(each, value, draft.budget);
  });
}

/** Makes an edit, and throws unless the draft is still the same, well-formed object. */
export function editGuarded(draft: Draft, edit: Edit): void {
  const { operator, path, value } = edit;
  const before = IDENTITY.map((field) => dig(draft.manifest, ...field));
  if (path.length > 0) {
    const parent = draft.open(path.slice(0, -1));
    // The later items of a list move.
    if (Array.isArray(parent)) draft.budget.spend("char", parent.length);
    editChild(parent, edit);
  } else if (operator === "remove") throw new Problem(ROOT_REMOVED);
  else draft.manifest = value as Manifest;

  const changed = IDENTITY.find((field, index) => dig(draft.manifest, ...field) !== before[index]);
  if (changed) throw new Problem(`an override may not change ${changed.join(".")}`);
  if ((path.length === 0 || path[0] === "metadata") && !isValidAfter(draft, path.slice(1)))
    throw new Problem("the result is not valid metadata");
}

/** The draft's own labels or annotations, made if it has none. */
export function openMap(draft: Draft, field: MetadataMap): JsonObject {
  (draft.open(["metadata"]) as JsonObject)[field] ??= {};
  return draft.open(["metadata", field]) as JsonObject;
}

export function dropEmptyMaps(draft: Draft): void {
  for (const field of METADATA_MAPS) {
    const map = draft.manifest.metadata[field];
    const size = Object.keys(map ?? {}).length;
    draft.budget.spend("value", size);
    if (map && size === 0) delete (draft.open(["metadata"]) as JsonObject)[field];
  }
}

/** `add` sets keys. `replace` and `remove` go by key alone, and pass over one that is not there. */
export function applyMapOverrider(draft: Draft, field: MetadataMap, { operator, value }: MapOverrider): void {
  const map = openMap(draft, field);
  for (const [key, text] of Object.entries(value)) {
    draft.budget.spend("value", 3);
    draft.budget.spend("item", key.length);
    if (!isEntry(field, key, text)) {
      at(formatPointer(["metadata", field, key]), () => {
        throw new Problem("the key or its value is not valid");
      });
    }
    if (operator === "remove") delete map[key];
    else if (operator === "add" || Object.hasOwn(map, key)) setKey(map, key, text);
  }
}
