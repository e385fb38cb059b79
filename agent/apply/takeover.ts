import type { KindRules } from "../../kube/kinds/rules.ts";
import { dig, isObject, type JsonObject, parseJson } from "../../kube/meta/json.ts";
import type { ManagedFieldsEntry, Manifest } from "../../kube/meta/objects.ts";
import { FIELD_MANAGER, isByHand, isOurs, isSameItem, union, without } from "./fields.ts";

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
export function rivalsOf(live: Manifest, manifest: Manifest): string[] {
  const rivals = (live.metadata.managedFields ?? []).filter(
    (entry) => !isOurs(entry) && overlaps(entry.fieldsV1, manifest),
  );
  return [...new Set(rivals.flatMap(({ manager }) => manager ?? []))];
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
