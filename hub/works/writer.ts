import { Finalizer, Label } from "../../kube/api/keys.ts";
import { WORKS, type WorkSpec } from "../../kube/api/work.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { ObjectMeta, StringMap } from "../../kube/objects.ts";
import type { HubContext } from "../context.ts";
import type { WorkEntry } from "./cache.ts";

/** A Work as its owner wants it. An annotation that is undefined must be absent; other keys are left alone. */
export interface WorkDraft {
  readonly spec: WorkSpec;
  readonly specHash: string;
  readonly labels: StringMap;
  readonly annotations: Readonly<Record<string, string | undefined>>;
}

export function isUpToDate(work: WorkEntry, draft: WorkDraft): boolean {
  const { labels, annotations } = work.metadata;
  return (
    work.specHash === draft.specHash &&
    Object.entries(draft.labels).every(([key, value]) => labels?.[key] === value) &&
    Object.entries(draft.annotations).every(([key, value]) => annotations?.[key] === value)
  );
}

function withKeys(metadata: ObjectMeta, draft: WorkDraft): ObjectMeta {
  const annotations = { ...metadata.annotations, ...draft.annotations } as StringMap;
  return { ...metadata, labels: { ...metadata.labels, ...draft.labels }, annotations };
}

/** Creates the Work complete, with its finalizer, so that it can be sent at once. */
export async function createWork(
  { client, works }: HubContext,
  name: { namespace: string; name: string },
  draft: WorkDraft,
): Promise<WorkEntry> {
  const metadata = withKeys(
    { ...name, finalizers: draft.labels[Label.instruction] ? undefined : [Finalizer.work] },
    draft,
  );
  return works.absorb(await client.create(WORKS, { metadata, spec: draft.spec }));
}

export async function updateWork({ client, works }: HubContext, work: WorkEntry, draft: WorkDraft): Promise<WorkEntry> {
  const replace = async (metadata: ObjectMeta): Promise<WorkEntry> =>
    works.absorb(await client.replace(WORKS, { metadata: withKeys(metadata, draft), spec: draft.spec }));
  try {
    return await replace(work.metadata);
  } catch (error) {
    // Mostly a status write got in first. A busy status must not starve the spec, so try again at once.
    const live = hasStatus(error, 409) ? await client.get(WORKS, work.metadata) : undefined;
    if (!live || live.metadata.uid !== work.metadata.uid || live.metadata.deletionTimestamp) throw error;
    return replace(live.metadata);
  }
}

/** Asks for the Work's objects to leave its cluster. With `preserve` they stay there, no longer ours. */
export async function deleteWork({ client }: HubContext, work: WorkEntry, preserve = false): Promise<void> {
  if (work.metadata.deletionTimestamp) return;
  const { uid } = work.metadata;
  if (preserve) {
    await client.patch(WORKS, work.metadata, { metadata: { uid }, spec: { preserveResourcesOnDeletion: true } });
  }
  await client.delete(WORKS, work.metadata);
}
