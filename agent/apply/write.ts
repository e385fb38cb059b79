import type { KubeClient } from "../../kube/client.ts";
import { ApiError, isRejection } from "../../kube/errors.ts";
import type { Manifest, ObjectMeta } from "../../kube/objects.ts";
import type { Resource } from "../../kube/resources.ts";
import { FIELD_MANAGER, isPaused, takeOverHandEdits } from "./fields.ts";
import { retainsAnything, withRetained } from "./retain.ts";

/** The three ways in which a manifest is written. Each is safe against a stale view of the cluster. */

function applyIf(
  client: KubeClient,
  resource: Resource<Manifest>,
  manifest: Manifest,
  precondition: Pick<ObjectMeta, "uid" | "resourceVersion">,
): Promise<Manifest> {
  return client.apply(resource, { ...manifest, metadata: { ...manifest.metadata, ...precondition } }, FIELD_MANAGER);
}

/** Fails with 409 if the object exists: none has this version, and the server ignores it for a new one. */
export function createObject(client: KubeClient, resource: Resource<Manifest>, manifest: Manifest): Promise<Manifest> {
  return applyIf(client, resource, manifest, { resourceVersion: "1" });
}

async function read(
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

/** Fails if the object has gone, another has taken its name, or a value that we retain may have changed meanwhile. */
export async function updateObject(
  client: KubeClient,
  resource: Resource<Manifest>,
  manifest: Manifest,
  uid: string | undefined,
): Promise<Manifest> {
  if (!retainsAnything(manifest)) return applyIf(client, resource, manifest, { uid });
  const live = await read(client, resource, manifest, uid);
  return applyIf(client, resource, withRetained(manifest, live), {
    uid,
    resourceVersion: live.metadata.resourceVersion,
  });
}

/** Like `updateObject`, but what people set by hand becomes ours first, and so goes unless we declare it. */
export async function takeOverObject(
  client: KubeClient,
  resource: Resource<Manifest>,
  manifest: Manifest,
  uid: string | undefined,
): Promise<Manifest> {
  const before = await read(client, resource, manifest, uid);
  const setManagers = ({ metadata }: Manifest, managedFields: ObjectMeta["managedFields"]): Promise<Manifest> =>
    client.patch(resource, metadata, { metadata: { resourceVersion: metadata.resourceVersion, managedFields } });

  const taken = await setManagers(before, takeOverHandEdits(before));
  try {
    return await updateObject(client, resource, manifest, uid);
  } catch (error) {
    if (!isRejection(error)) throw error;
    // Some field of theirs cannot be removed, such as an immutable one. Give theirs back, and apply beside them.
    await setManagers(taken, before.metadata.managedFields);
    return updateObject(client, resource, manifest, uid);
  }
}
