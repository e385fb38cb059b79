import type { KubeClient } from "../client/client.ts";
import type { Resource } from "../client/resources.ts";
import { ignoring } from "../meta/errors.ts";
import type { KubeObject, ObjectMeta } from "../meta/objects.ts";

export function hasFinalizer({ metadata }: { metadata: ObjectMeta }, finalizer: string): boolean {
  return metadata.finalizers?.includes(finalizer) ?? false;
}

/** Adds or removes one finalizer. Fails with 409 if the object has changed since it was read. */
export async function setFinalizer(
  client: KubeClient,
  resource: Resource<KubeObject>,
  { metadata }: { metadata: ObjectMeta },
  finalizer: string,
  present: boolean,
): Promise<void> {
  if (hasFinalizer({ metadata }, finalizer) === present) return;
  const others = (metadata.finalizers ?? []).filter((each) => each !== finalizer);
  const finalizers = present ? [...others, finalizer] : others;
  const patch = { metadata: { resourceVersion: metadata.resourceVersion, finalizers } };
  await client.patch(resource, metadata, patch).catch(ignoring(404));
}
