import { isObject, type JsonObject, jsonEqual } from "../../../kube/meta/json.ts";
import type { ManagedFieldsEntry, Manifest } from "../../../kube/meta/objects.ts";

/** Merge patches, and who owns which field. Maps are merged key by key, and every list is atomic. */

const NONE: JsonObject = {};
const asObject = (value: unknown): JsonObject => (isObject(value) ? value : NONE);
const isEmpty = (value: JsonObject): boolean => Object.keys(value).length === 0;

/** RFC 7386. It changes neither argument. */
export function merge(target: unknown, patch: JsonObject): JsonObject {
  const merged = { ...asObject(target) };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete merged[key];
    else merged[key] = isObject(value) ? merge(merged[key], value) : value;
  }
  return merged;
}

/** The part of an object that managers can own. */
function ownable({ apiVersion: _, kind: __, status: ___, metadata, ...rest }: Manifest): JsonObject {
  return { ...rest, metadata: { labels: metadata.labels, annotations: metadata.annotations } };
}

/** The fields that `after` has, and in which it differs from `before`. */
function differing(after: JsonObject, before: JsonObject = NONE): JsonObject {
  const fields: JsonObject = {};
  for (const [key, value] of Object.entries(after)) {
    if (value === undefined || value === before[key]) continue;
    const below = isObject(value) ? differing(value, asObject(before[key])) : {};
    if (isObject(value) ? !isEmpty(below) : !jsonEqual(value, before[key])) fields[`f:${key}`] = below;
  }
  return fields;
}

function minus(fields: JsonObject, others: JsonObject): JsonObject {
  const left: JsonObject = {};
  for (const [key, below] of Object.entries(fields)) {
    const rest = key in others ? minus(asObject(below), asObject(others[key])) : asObject(below);
    if (!(key in others) || !isEmpty(rest)) left[key] = rest;
  }
  return left;
}

/** The merge patch that removes these fields. */
function removal(fields: JsonObject): JsonObject {
  return Object.fromEntries(
    Object.entries(fields).map(([key, below]) => [
      key.slice(2),
      isEmpty(asObject(below)) ? null : removal(asObject(below)),
    ]),
  );
}

/** `writer` takes from all others the fields that it changed. One that is removed belongs to nobody. */
function withOwners(before: Manifest | undefined, after: Manifest, writer: ManagedFieldsEntry): Manifest {
  const [was, is] = [before ? ownable(before) : NONE, ownable(after)];
  const [changed, lost] = [differing(is, was), differing(was, is)];
  const entries = (after.metadata.managedFields ?? []).map((entry) => ({
    ...entry,
    fieldsV1: minus(entry.fieldsV1 ?? NONE, lost),
  }));
  let own = entries.find(({ manager, operation }) => manager === writer.manager && operation === writer.operation);
  if (!own) {
    own = { ...writer, apiVersion: after.apiVersion, fieldsType: "FieldsV1", fieldsV1: {} };
    entries.push(own);
  }
  own.fieldsV1 = writer.fieldsV1 ?? merge(own.fieldsV1, changed);
  const managedFields = entries.filter(({ fieldsV1 }) => !isEmpty(fieldsV1));
  return { ...after, metadata: { ...after.metadata, managedFields } };
}

/** The object after a create, a replace or a patch. */
export function updated(before: Manifest | undefined, after: Manifest, manager: string): Manifest {
  // Nothing applies Towline's own kinds or reads their owners, and tracking those would be most of a run's cost.
  if (/karmada\.io|towline\.dev/.test(after.apiVersion)) return after;
  return withOwners(before, after, { manager, operation: "Update" });
}

/** The object after a forced apply: what the manager no longer declares goes, unless another owns it too. */
export function applied(before: Manifest | undefined, declared: Manifest, manager: string): Manifest {
  const fieldsV1 = differing(ownable(declared));
  const entries = before?.metadata.managedFields ?? [];
  const own = entries.find((entry) => entry.manager === manager && entry.operation === "Apply");
  const dropped = entries
    .filter((entry) => entry !== own)
    .reduce((fields, other) => minus(fields, other.fieldsV1 ?? NONE), minus(own?.fieldsV1 ?? NONE, fieldsV1));
  const after = merge(merge(before, removal(dropped)), declared) as Manifest;
  return withOwners(before, after, { manager, operation: "Apply", fieldsV1 });
}
