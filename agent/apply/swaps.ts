import { dig, isObject, type JsonObject, parseJson } from "../../kube/meta/json.ts";
import { compareText, type ManagedFieldsEntry, type Manifest } from "../../kube/meta/objects.ts";
import { FIELD_MANAGER, isOurs, isSameItem } from "./fields.ts";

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
    const twin = declared.find((item) => isSameItem(keys, item));
    if (twin) descend(key, live[at], twin);
    else if (declared[at] && !live.some((item) => isSameItem(keysOf(item), declared[at]))) {
      result.swapped[key] = fields[key];
      delete result.rest[key];
    }
  }
  return result;
}

function holdsEntries(fields: unknown): boolean {
  return isObject(fields) && Object.entries(fields).some(([key, child]) => key.startsWith("k:") || holdsEntries(child));
}

const isOthers = (entry: ManagedFieldsEntry): boolean => !isOurs(entry) && !entry.subresource;

/** Whether another manager holds a list entry, and so may have swapped one of ours. */
export function mayHoldSwaps({ metadata }: Manifest): boolean {
  return metadata.managedFields?.some((entry) => isOthers(entry) && holdsEntries(entry.fieldsV1)) ?? false;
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
