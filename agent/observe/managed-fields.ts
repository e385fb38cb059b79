import { Annotation } from "../../kube/api/keys.ts";
import type { FieldPath } from "../../kube/kinds/rules.ts";
import { dig, hashJson, isObject, type JsonObject, jsonEqual, parseJson } from "../../kube/meta/json.ts";
import type { ManagedFieldsEntry, Manifest } from "../../kube/meta/objects.ts";

/** Reads and edits managedFields, the API server's record of who set which field. */

export const FIELD_MANAGER = "towline";

/** Tools that people drive. `kubectl rollout restart` is not among them: undoing its annotation restarts pods again. */
const PEOPLE = /^(kubectl(?!-rollout)|oc$|k9s|helm|curl|Mozilla|dashboard|before-first-apply)/;

export function isOurs({ manager, operation, subresource }: ManagedFieldsEntry): boolean {
  return manager === FIELD_MANAGER && operation === "Apply" && !subresource;
}

export function isByHand({ manager = "", subresource }: ManagedFieldsEntry): boolean {
  return !subresource && PEOPLE.test(manager);
}

/** Whether a manifest's list item is the one with these keys. It may leave out a key that has a default. */
export function isSameItem(keys: JsonObject, item: unknown): boolean {
  return Object.entries(keys).every(
    ([name, part]) => (dig(item, name) ?? (name === "protocol" ? "TCP" : part)) === part,
  );
}

/** The child that one key of a field set addresses: `f:` a field, `k:` an item by its keys, `v:` by its value. */
function childAt(value: unknown, key: string): unknown {
  const rest = key.slice(2);
  if (key.startsWith("f:")) return dig(value, rest);
  if (!Array.isArray(value)) return undefined;
  if (key.startsWith("i:")) return value[Number(rest)];
  const wanted = parseJson(rest);
  if (key.startsWith("v:") || !isObject(wanted)) return value.find((item) => jsonEqual(item, wanted));
  return value.find((item) => Object.entries(wanted).every(([name, part]) => dig(item, name) === part));
}

function extract(value: unknown, fields: unknown): unknown {
  const keys = isObject(fields) ? Object.keys(fields).filter((key) => key !== ".") : [];
  // A map without children is one that we declared empty, whose contents are others', or an atomic one, which leaves
  // our field set when anyone changes it.
  if (keys.length === 0) return isObject(value) ? null : (value ?? null);
  return keys.sort().map((key) => [key, extract(childAt(value, key), dig(fields, key))]);
}

export function retainedPathOf({ metadata }: Manifest): FieldPath | undefined {
  return metadata.annotations?.[Annotation.retained]?.split(".");
}

/** A field set without one field, and without the parents that this leaves childless. */
export function without(fields: JsonObject, [name, ...rest]: FieldPath): JsonObject {
  const { [`f:${name}`]: child, ...others } = fields;
  const left = isObject(child) && rest.length > 0 ? without(child, rest) : {};
  return Object.keys(left).some((key) => key !== ".") ? { ...others, [`f:${name}`]: left } : others;
}

/**
 * A hash of the fields that we declared, as they stand in the member. It is compared with the same hash of our own
 * apply's answer, so defaults, a webhook's changes and others' fields never look like drift.
 */
export function fingerprintOf(live: Manifest): string {
  const fields = live.metadata.managedFields?.find(isOurs)?.fieldsV1;
  const retained = retainedPathOf(live);
  return fields ? hashJson(extract(live, retained ? without(fields, retained) : fields)) : "";
}

export function hasHandEdits(live: Manifest): boolean {
  return live.metadata.managedFields?.some(isByHand) ?? false;
}

export function isPaused({ metadata }: Manifest): boolean {
  return metadata.annotations?.[Annotation.pauseRepair]?.toLowerCase() === "true";
}

export function union(a: JsonObject, b: JsonObject): JsonObject {
  const merged = { ...a };
  for (const [key, theirs] of Object.entries(b)) {
    const ours = merged[key];
    if (!isObject(ours) || !isObject(theirs)) {
      merged[key] = theirs;
      continue;
    }
    // An empty set says "this field itself", which among children is spelled ".".
    const isMixed = (Object.keys(ours).length === 0) !== (Object.keys(theirs).length === 0);
    merged[key] = { ...(isMixed && { ".": {} }), ...union(ours, theirs) };
  }
  return merged;
}

function holdsEntries(fields: unknown): boolean {
  return isObject(fields) && Object.entries(fields).some(([key, child]) => key.startsWith("k:") || holdsEntries(child));
}

export const isOthers = (entry: ManagedFieldsEntry): boolean => !isOurs(entry) && !entry.subresource;

/** Whether another manager holds a list entry, and so may have swapped one of ours. */
export function mayHoldSwaps({ metadata }: Manifest): boolean {
  return metadata.managedFields?.some((entry) => isOthers(entry) && holdsEntries(entry.fieldsV1)) ?? false;
}
