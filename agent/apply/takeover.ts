import type { KindRules } from "../../kube/kinds/rules.ts";
import { dig, isObject, type JsonObject, parseJson } from "../../kube/meta/json.ts";
import { compareText, type ManagedFieldsEntry, type Manifest } from "../../kube/meta/objects.ts";
import { FIELD_MANAGER, isByHand, isOthers, isOurs, isSameItem, union, without } from "../observe/managed-fields.ts";

/** Decides whose fields become ours, so that a write removes those that the manifest does not declare. */

/** A repair takes what people added, and what any client swapped in. An adoption also takes what any earlier deliverer wrote. */
export type Takeover = "nothing" | "handEdits" | "deliveries";

/** They bind claims and pods, and a manifest that was copied from the member may declare the result. */
const BINDERS = new Set<string | undefined>(["kube-controller-manager", "kube-scheduler"]);

/** Whether the field set holds a value that `declared` sets too. The `keys` that only name a list item do not count. */
function overlaps(fields: unknown, declared: unknown, keys: JsonObject = {}): boolean {
  if (declared === undefined || !isObject(fields)) return false;
  const children = Object.entries(fields).filter(([key]) => key !== ".");
  if (children.length === 0) return !isObject(declared) || Object.keys(declared).length > 0;
  return children.some(([key, child]) => {
    const name = key.slice(2);
    if (key.startsWith("f:")) return !Object.hasOwn(keys, name) && overlaps(child, dig(declared, name));
    if (!key.startsWith("k:") || !Array.isArray(declared)) return false;
    const itemKeys = parseJson<JsonObject>(name);
    return declared.some((item) => isSameItem(itemKeys, item) && overlaps(child, item, itemKeys));
  });
}

/** The other managers that hold a field which the manifest declares. */
export function competingManagers(live: Manifest, manifest: Manifest): string[] {
  const managers = (live.metadata.managedFields ?? []).filter(
    (entry) => !isOurs(entry) && overlaps(entry.fieldsV1, manifest),
  );
  return [...new Set(managers.flatMap(({ manager }) => manager ?? []))];
}

/** A finalizer stands for cleanup that someone still owes, and an undeclared replica count is the member's. */
function takeable(fields: JsonObject): JsonObject {
  return [
    ["metadata", "finalizers"],
    ["metadata", "ownerReferences"],
    ["spec", "replicas"],
  ].reduce(without, fields);
}

/**
 * The managers that delivered the object before us, known by what they wrote: a deliverer set fields that the manifest
 * declares too, while a controller adds others. Where nobody did, it is whoever filled the sections that we now fill.
 */
function deliverersOf(
  entries: readonly ManagedFieldsEntry[],
  manifest: Manifest,
  { sharedList }: KindRules,
): Set<string | undefined> {
  const declared = { ...manifest, ...(sharedList && { [sharedList]: undefined }) };
  const sections = Object.keys(manifest).filter((key) => key !== "metadata");
  const overlapping = entries.filter(({ fieldsV1 = {} }) => overlaps(takeable(fieldsV1), declared));
  const filling = entries.filter(({ fieldsV1 }) => sections.some((key) => dig(fieldsV1, `f:${key}`)));
  return new Set((overlapping.length > 0 ? overlapping : filling).map(({ manager }) => manager));
}

/** The entries of others that a takeover makes ours. */
export function takenEntries(
  rules: KindRules,
  live: Manifest,
  manifest: Manifest,
  takeover: Takeover,
): ManagedFieldsEntry[] {
  const entries = (live.metadata.managedFields ?? []).filter(
    ({ subresource, manager }) => !subresource && !BINDERS.has(manager),
  );
  const deliverers = takeover === "deliveries" ? deliverersOf(entries, manifest, rules) : new Set();
  return entries.filter(
    (entry) =>
      !isOurs(entry) &&
      (entry.manager === FIELD_MANAGER || deliverers.has(entry.manager) || (takeover !== "nothing" && isByHand(entry))),
  );
}

/** managedFields in which the taken entries are part of ours, which comes first. */
export function withTaken(live: Manifest, taken: readonly ManagedFieldsEntry[]): ManagedFieldsEntry[] {
  const entries = live.metadata.managedFields ?? [];
  const fieldsV1 = taken.reduce<JsonObject>(
    (all, { manager, fieldsV1: fields = {} }) => union(all, manager === FIELD_MANAGER ? fields : takeable(fields)),
    entries.find(isOurs)?.fieldsV1 ?? {},
  );
  return [
    { manager: FIELD_MANAGER, operation: "Apply", apiVersion: live.apiVersion, fieldsType: "FieldsV1", fieldsV1 },
    ...entries.filter((entry) => !isOurs(entry) && !taken.includes(entry)),
  ];
}

/**
 * A client that edits the key of a list entry, such as a port's number or a variable's name, has to the API server
 * removed our entry and added its own. Applying ours again would leave both. Such a swap is known by its place: the
 * last writer's entry stands where a declared one is missing.
 */

interface Split {
  readonly swapped: JsonObject;
  readonly rest: JsonObject;
}

function split(fields: JsonObject, live: unknown, declared: unknown): Split {
  const result: Split = { swapped: {}, rest: { ...fields } };
  const descend = (key: string, liveChild: unknown, declaredChild: unknown): void => {
    const child = fields[key];
    if (!isObject(child) || declaredChild === undefined) return;
    const { swapped, rest } = split(child, liveChild, declaredChild);
    if (Object.keys(swapped).length === 0) return;
    result.swapped[key] = swapped;
    if (Object.keys(rest).length > 0) result.rest[key] = rest;
    else delete result.rest[key];
  };
  for (const key of Object.keys(fields)) {
    if (key.startsWith("f:")) descend(key, dig(live, key.slice(2)), dig(declared, key.slice(2)));
    if (!key.startsWith("k:") || !Array.isArray(live) || !Array.isArray(declared)) continue;
    const keys = parseJson<JsonObject>(key.slice(2));
    const keysOf = (item: unknown): JsonObject =>
      Object.fromEntries(Object.keys(keys).map((name) => [name, dig(item, name)]));
    const at = live.findIndex((item) => isSameItem(keys, item));
    const match = declared.find((item) => isSameItem(keys, item));
    if (match) descend(key, live[at], match);
    else if (declared[at] && !live.some((item) => isSameItem(keysOf(item), declared[at]))) {
      result.swapped[key] = fields[key];
      delete result.rest[key];
    }
  }
  return result;
}

/** The object, with the swapped entries recorded under our own name, so that a takeover removes them. */
export function withSwapsClaimed(live: Manifest, manifest: Manifest): Manifest {
  const entries = live.metadata.managedFields ?? [];
  const lastTime = entries
    .filter(({ subresource }) => !subresource)
    .map(({ time = "" }) => time)
    .sort(compareText)
    .at(-1);
  const managedFields = entries.flatMap((entry): ManagedFieldsEntry[] => {
    if (!isOthers(entry) || entry.time !== lastTime) return [entry];
    const { swapped, rest } = split(entry.fieldsV1 ?? {}, live, manifest);
    if (Object.keys(swapped).length === 0) return [entry];
    const claimed = { ...entry, manager: FIELD_MANAGER, operation: "Update", fieldsV1: swapped };
    return Object.keys(rest).length > 0 ? [{ ...entry, fieldsV1: rest }, claimed] : [claimed];
  });
  return { ...live, metadata: { ...live.metadata, managedFields } };
}
