import type { KubeClient } from "../../kube/client/client.ts";
import { collectionPath, objectPath, type Resource } from "../../kube/client/resources.ts";
import type { Request } from "../../kube/client/transport.ts";
import { withoutNullsAt } from "../../kube/kinds/nulls.ts";
import { foldRepeats } from "../../kube/kinds/repeats.ts";
import type { KindRules } from "../../kube/kinds/rules.ts";
import { ApiError, isRejection } from "../../kube/meta/errors.ts";
import { cloneJson, dig, jsonEqual } from "../../kube/meta/json.ts";
import type { ManagedFieldsEntry, Manifest, ObjectMeta } from "../../kube/meta/objects.ts";
import { FIELD_MANAGER, isPaused } from "../observe/managed-fields.ts";
import { merged } from "./merge.ts";
import { blamedPaths, isDroppedVersion, isRepeatedKey, refusedNulls } from "./refusals.ts";
import { retainsAnything, withRetained } from "./retained-fields.ts";
import { type Takeover, takenEntries, withSwapsClaimed, withTaken } from "./takeover.ts";

/**
 * The ways in which a manifest is written: by server-side apply, or as a whole object where an apply cannot reach the
 * declared state. Each is safe against a stale view of the cluster.
 */

export interface Target {
  readonly client: KubeClient;
  readonly resource: Resource<Manifest>;
  readonly rules: KindRules;
  /** The client stores nothing, so one request has to show the whole result. */
  readonly isDryRun?: boolean;
}

function withMetadata(object: Manifest, metadata: Partial<ObjectMeta>): Manifest {
  return { ...object, metadata: { ...object.metadata, ...metadata } };
}

/** The same manifest, without the repeats that a pod's lists can do without. */
function folded({ podSpecs }: KindRules, manifest: Manifest): Manifest {
  const copy = cloneJson(manifest);
  for (const path of podSpecs?.(copy) ?? []) foldRepeats(dig(copy, ...path));
  return copy;
}

async function apply({ client, resource, rules }: Target, manifest: Manifest): Promise<Manifest> {
  try {
    return await client.apply(resource, manifest, FIELD_MANAGER);
  } catch (error) {
    const nulls = refusedNulls(error);
    if (nulls.size > 0) return client.apply(resource, withoutNullsAt(manifest, nulls), FIELD_MANAGER);
    if (!isRepeatedKey(error)) throw error;
    return client.apply(resource, folded(rules, manifest), FIELD_MANAGER);
  }
}

function setManagers(
  { client, resource }: Target,
  { metadata }: Manifest,
  managedFields: ObjectMeta["managedFields"],
): Promise<Manifest> {
  return client.patch(resource, metadata, { metadata: { resourceVersion: metadata.resourceVersion, managedFields } });
}

/** Creates or replaces the whole object, and then records what that wrote as though we had applied it. */
async function store(target: Target, verb: "create" | "replace", object: Manifest): Promise<Manifest> {
  const { client, resource, isDryRun } = target;
  const { metadata } = object;
  // A patch of the root does what a PUT does, and needs no right that an apply does not.
  const request: Request =
    verb === "create"
      ? { method: "POST", path: collectionPath(resource, metadata.namespace), body: object }
      : {
          method: "PATCH",
          path: objectPath(resource, metadata),
          body: [{ op: "replace", path: "", value: object }],
          contentType: "application/json-patch+json",
        };
  const query = { fieldManager: FIELD_MANAGER, fieldValidation: "Strict" };
  const stored = await client.request<Manifest>({ ...request, query });
  return isDryRun
    ? stored
    : setManagers(target, stored, withTaken(stored, takenEntries(target.rules, stored, object, "nothing")));
}

/** Fails with 409 if the object exists: none has this version, and the server ignores it for a new one. */
export async function createObject(target: Target, manifest: Manifest): Promise<Manifest> {
  try {
    return await apply(target, withMetadata(manifest, { resourceVersion: "1" }));
  } catch (error) {
    if (!isRepeatedKey(error)) throw error;
    return store(target, "create", folded(target.rules, manifest));
  }
}

/** Fails with 409 unless it is still the object with this UID, and ours to write. */
export async function readObject(
  client: KubeClient,
  resource: Resource<Manifest>,
  manifest: Manifest,
  uid: string | undefined,
): Promise<Manifest> {
  const live = await client.get(resource, manifest.metadata);
  if (!live || live.metadata.uid !== uid)
    throw new ApiError(409, { message: "it was replaced while we were applying it" });
  // Taking over hand edits would otherwise remove the very annotation.
  if (isPaused(live)) throw new ApiError(409, { message: "its repair was paused while we were applying it" });
  return live;
}

/** Writes the whole object, if that can get past the apply's `refusal`. Otherwise it throws the refusal. */
async function rewrite(target: Target, live: Manifest, manifest: Manifest, refusal: unknown): Promise<Manifest> {
  const entries = withTaken(live, takenEntries(target.rules, live, manifest, "nothing"));
  const isStale = isDroppedVersion(refusal);
  const managedFields = isStale ? entries.map((entry) => ({ ...entry, apiVersion: live.apiVersion })) : entries;
  const base = withMetadata(live, { managedFields });
  if (isRepeatedKey(refusal)) return storeMerged(target, base, folded(target.rules, manifest));
  const blamed = blamedPaths(refusal);
  if (!isStale && jsonEqual(merged(base, manifest, blamed), merged(base, manifest))) throw refusal;
  const stored = await storeMerged(target, base, manifest, blamed).catch((error: unknown) => {
    throw isRejection(error) && !isStale ? refusal : error;
  });
  // This changes no value. It makes ours the declared fields that had their value already.
  const { uid, resourceVersion } = stored.metadata;
  return target.isDryRun ? stored : apply(target, withMetadata(manifest, { uid, resourceVersion }));
}

/** Tries again for as long as each refusal names something more that can be left out. */
async function storeMerged(
  target: Target,
  live: Manifest,
  manifest: Manifest,
  blamed: readonly string[] = [],
): Promise<Manifest> {
  const body = merged(live, manifest, blamed);
  try {
    return await store(target, "replace", body);
  } catch (error) {
    const more = [...blamed, ...blamedPaths(error)];
    if (jsonEqual(body, merged(live, manifest, more))) throw error;
    return storeMerged(target, live, manifest, more);
  }
}

/** Brings the object, as it was just read, to the manifest. */
async function writeOver(target: Target, live: Manifest, manifest: Manifest): Promise<Manifest> {
  const { uid, resourceVersion } = live.metadata;
  // A value that we retain may have changed meanwhile.
  const precondition = retainsAnything(target.rules, manifest) ? { uid, resourceVersion } : { uid };
  return apply(target, withMetadata(manifest, precondition)).catch((error: unknown) =>
    rewrite(target, live, manifest, error),
  );
}

/** Makes the `taken` entries ours first, so that their fields go unless we declare them. */
async function takeOver(
  target: Target,
  live: Manifest,
  manifest: Manifest,
  taken: readonly ManagedFieldsEntry[],
): Promise<Manifest> {
  const managedFields = withTaken(live, taken);
  let current = target.isDryRun ? live : await setManagers(target, live, managedFields);
  try {
    return target.isDryRun
      ? await storeMerged(target, withMetadata(live, { managedFields }), folded(target.rules, manifest))
      : await writeOver(target, current, manifest);
  } catch (error) {
    if (!isRejection(error)) throw error;
    // Some field of theirs cannot be removed, such as an immutable one. Give theirs back, and apply beside them.
    if (!target.isDryRun) current = await setManagers(target, current, live.metadata.managedFields);
    return writeOver(target, current, manifest);
  }
}

/** Fails if the object has gone, another has taken its name, or a value that we retain may have changed meanwhile. */
export async function updateObject(
  target: Target,
  manifest: Manifest,
  uid: string | undefined,
  takeover: Takeover,
): Promise<Manifest> {
  const read = (): Promise<Manifest> => readObject(target.client, target.resource, manifest, uid);
  if (takeover === "nothing" && !retainsAnything(target.rules, manifest)) {
    return apply(target, withMetadata(manifest, { uid })).catch(async (error: unknown) => {
      if (!isRejection(error) && !isDroppedVersion(error)) throw error;
      return rewrite(target, await read(), manifest, error);
    });
  }
  const found = await read();
  const live = takeover === "handEdits" ? withSwapsClaimed(found, manifest) : found;
  const taken = takenEntries(target.rules, live, manifest, takeover);
  const body = withRetained(target.rules, manifest, live, taken);
  return taken.length > 0 ? takeOver(target, live, body, taken) : writeOver(target, live, body);
}
