import { dig, isObject, type JsonObject, jsonEqual, parseJson } from "../meta/json.ts";
import type { Manifest } from "../meta/objects.ts";
import type { CountOrigin } from "./rules.ts";

/** Pieces for `strip`. The server records a request's fields before it assigns any, so its own have no manager. */

/** A field by name, or a list's item by its keys. */
export type Step = string | JsonObject;

const CONTROLLERS = new Set(["kube-controller-manager", "kube-scheduler"]);

function descend(fields: unknown, step: Step): unknown {
  if (typeof step === "string") return dig(fields, `f:${step}`);
  const items = Object.entries(isObject(fields) ? fields : {});
  return items.find(([key]) => key.startsWith("k:") && jsonEqual(parseJson(key.slice(2)), step))?.[1];
}

/** Whether a user set the field. Where the record has been cleared, every field counts as a user's. */
export function isDeclared({ metadata }: Manifest, ...path: readonly Step[]): boolean {
  const entries = (metadata.managedFields ?? []).filter(({ subresource }) => subresource !== "status");
  return (
    entries.length === 0 ||
    entries.some(({ manager = "", fieldsV1 }) => !CONTROLLERS.has(manager) && path.reduce<unknown>(descend, fieldsV1))
  );
}

/** Whether a server-side apply declared the field. Any other write may only have sent back what it had read. */
export function isApplied({ metadata }: Manifest, ...path: readonly Step[]): boolean {
  return (metadata.managedFields ?? []).some(
    ({ operation, fieldsV1 }) => operation === "Apply" && path.reduce<unknown>(descend, fieldsV1),
  );
}

/** For each manager that owns this field, a test of whether it owns another too. */
export function ownersOf({ metadata }: Manifest, ...path: readonly Step[]): ((...other: Step[]) => boolean)[] {
  return (metadata.managedFields ?? [])
    .map(
      ({ fieldsV1 }) =>
        (...other: Step[]) =>
          Boolean(other.reduce<unknown>(descend, fieldsV1)),
    )
    .filter((owns) => owns(...path));
}

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

export function lastAppliedOf({ metadata }: Manifest): unknown {
  try {
    return parseJson(metadata.annotations?.[LAST_APPLIED] ?? "null");
  } catch {
    return null;
  }
}

/**
 * Removes a default that only some servers have, since a member without it would report the field as dropped.
 * A plain write owns the defaults that it was given, so only an apply can show that the user wanted the value.
 */
export function dropGatedDefault(object: Manifest, path: readonly string[], value: unknown): void {
  const isWanted = () => isApplied(object, ...path) || dig(lastAppliedOf(object), ...path) !== undefined;
  if (dig(object, ...path) === value && !isWanted()) drop(dig(object, ...path.slice(0, -1)), ...path.slice(-1));
}

/** A manifest may leave out a list item's protocol, which is one of its keys. */
function descendManifest(value: unknown, step: Step): unknown {
  if (typeof step === "string") return dig(value, step);
  const isIt = (item: unknown): boolean =>
    Object.entries(step).every(([key, part]) => (dig(item, key) ?? (key === "protocol" && "TCP")) === part);
  return Array.isArray(value) ? value.find(isIt) : undefined;
}

/**
 * Whether the field is known to be the server's doing. A plain write owns the defaults that it was given, so there
 * only the copy that a client-side apply keeps can tell.
 */
export function isOnlyDefault(object: Manifest, ...path: readonly Step[]): boolean {
  if (!isDeclared(object, ...path)) return true;
  const owners = object.metadata.managedFields?.filter(({ fieldsV1 }) => path.reduce<unknown>(descend, fieldsV1)) ?? [];
  const keepsCopy = owners.map(({ fieldsV1 }) => dig(fieldsV1, "f:metadata", "f:annotations", `f:${LAST_APPLIED}`));
  const copy = owners.length > 0 && keepsCopy.every(Boolean) ? lastAppliedOf(object) : null;
  return isObject(copy) && path.reduce<unknown>(descendManifest, copy) === undefined;
}

/** `countOrigin` for a workload with `spec.replicas`. Its selector cannot change, so only its creator owns that. */
export function countOrigin(object: Manifest): CountOrigin | undefined {
  if (dig(object, "spec", "replicas") !== 1) return undefined;
  if (!isDeclared(object, "spec", "replicas")) return "default";
  const lastApplied = lastAppliedOf(object);
  if (isApplied(object, "spec", "replicas") || dig(lastApplied, "spec", "replicas") === 1) return "user";
  const owner = object.metadata.managedFields?.find(({ fieldsV1 }) => dig(fieldsV1, "f:spec", "f:replicas"))?.fieldsV1;
  if (lastApplied && dig(owner, "f:metadata", "f:annotations", `f:${LAST_APPLIED}`)) return "default";
  return dig(owner, "f:spec", "f:selector") ? "creation" : "user";
}

export function drop(parent: unknown, ...keys: readonly string[]): void {
  if (isObject(parent)) for (const key of keys) delete parent[key];
}

/** Removes each of these fields of the spec, unless a user set it. */
export function dropUndeclared(object: Manifest, ...fields: readonly string[]): void {
  drop(object.spec, ...fields.filter((field) => !isDeclared(object, "spec", field)));
}

/** Removes items from a list of objects, and the list if that empties it. */
export function dropItems(parent: unknown, key: string, goes: (item: JsonObject, index: number) => boolean): void {
  const items = dig(parent, key);
  if (!isObject(parent) || !Array.isArray(items)) return;
  const kept = items.filter((item, index) => !isObject(item) || !goes(item, index));
  if (kept.length > 0) parent[key] = kept;
  else delete parent[key];
}

/** Removes each of these fields that is empty. Declaring it would make it ours, and filling it in drift. */
export function dropBlank(parent: unknown, ...fields: readonly string[]): void {
  const isBlank = (field: string): boolean => [null, "", [], {}].some((blank) => jsonEqual(dig(parent, field), blank));
  drop(parent, ...fields.filter(isBlank));
}
