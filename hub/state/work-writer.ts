import { Annotation, clusterOfNamespace, Finalizer, Label } from "../../kube/api/keys.ts";
import { WORKS, type Work } from "../../kube/api/work.ts";
import { hasStatus, ignoring } from "../../kube/errors.ts";
import { hashJson } from "../../kube/json.ts";
import { keyOf, type ObjectMeta, type StringMap } from "../../kube/objects.ts";
import type { HubContext } from "../context.ts";
import { extendLineage, isRestored, lineageOf, type Placer, placerOf } from "../model/provenance.ts";
import type { WorkDraft, WorkEntry } from "../model/work.ts";

export function clusterUidFor(
  { clusters }: Pick<HubContext, "clusters">,
  { namespace }: ObjectMeta,
): string | undefined {
  return clusters.get(clusterOfNamespace(namespace) ?? "")?.metadata.uid;
}

/** Whether the hub has written the Work for its present Cluster. One that is wanted must be written until it has. */
export function isAdopted(hub: Pick<HubContext, "clusters">, { metadata }: WorkEntry): boolean {
  const { annotations = {} } = metadata;
  return annotations[Annotation.clusterUid] === clusterUidFor(hub, metadata) && !annotations[Annotation.abandoned];
}

function withKeys(hub: HubContext, metadata: ObjectMeta, draft: WorkDraft, isNewSpec: boolean): ObjectMeta {
  const clusterUid = clusterUidFor(hub, metadata);
  const era = placerOf(draft.annotations)?.era;
  // What a restored Work is first rendered from may be older than itself, or incomplete. The agent then holds it back.
  const breaks = isRestored(metadata, clusterUid, era ? { ...placerOf(metadata.annotations), era } : undefined);
  const provenance = !draft.labels[Label.instruction] && {
    [Annotation.clusterUid]: clusterUid ?? metadata.annotations?.[Annotation.clusterUid],
    [Annotation.abandoned]: undefined,
    ...(isNewSpec && { [Annotation.lineage]: extendLineage(breaks ? [] : lineageOf(metadata)) }),
  };
  const annotations = { ...metadata.annotations, ...draft.annotations, ...provenance } as StringMap;
  return { ...metadata, labels: { ...metadata.labels, ...draft.labels }, annotations };
}

/** `status` is that of the version which is replaced. */
async function store(
  { client, works }: HubContext,
  { status, ...draft }: Omit<Work, "apiVersion" | "kind">,
): Promise<WorkEntry> {
  const metadata = await client.store(WORKS, draft);
  return works.absorb({ apiVersion: WORKS.apiVersion, kind: WORKS.kind, metadata, spec: draft.spec, status });
}

/** Creates the Work complete, with its finalizer, so that it can be sent at once. */
export async function createWork(
  hub: HubContext,
  name: { namespace: string; name: string },
  draft: WorkDraft,
): Promise<WorkEntry> {
  const finalizers = draft.labels[Label.instruction] ? undefined : [Finalizer.work];
  const metadata = withKeys(hub, { ...name, finalizers }, draft, true);
  return store(hub, { metadata, spec: draft.spec });
}

export async function updateWork(hub: HubContext, work: WorkEntry, draft: WorkDraft): Promise<WorkEntry> {
  const replace = (
    { metadata: held, status }: Pick<Work, "metadata" | "status">,
    specHash: string,
  ): Promise<WorkEntry> => {
    // One empty entry ends the API server's record of who owns each field, which makes every later write cheaper.
    const metadata = { ...withKeys(hub, held, draft, specHash !== draft.specHash), managedFields: [{}] };
    return store(hub, { metadata, spec: draft.spec, status });
  };
  try {
    return await replace(work, work.specHash);
  } catch (error) {
    // Mostly a status write got in first. A busy status must not starve the spec, so try again at once.
    const live = hasStatus(error, 409) ? await hub.client.get(WORKS, work.metadata) : undefined;
    if (!live || live.metadata.uid !== work.metadata.uid || live.metadata.deletionTimestamp) throw error;
    return replace(live, hashJson(live.spec));
  }
}

/** Asks for the Work's objects to leave its cluster. With `preserve` they stay there, no longer ours. */
export async function orderDeletion({ client }: HubContext, work: WorkEntry, preserve = false): Promise<void> {
  if (work.metadata.deletionTimestamp) return;
  const { uid } = work.metadata;
  if (preserve) {
    await client.patch(WORKS, work.metadata, { metadata: { uid }, spec: { preserveResourcesOnDeletion: true } });
  }
  await client.delete(WORKS, work.metadata);
}

/**
 * For a Work that nothing seems to want. That is an order only where it is the hub's own. A restored one leaves the hub
 * without a word to its agent, which keeps it as an orphan.
 */
export async function deleteWork(
  hub: HubContext,
  work: WorkEntry,
  { preserve, placer }: { readonly preserve?: boolean | undefined; readonly placer?: Placer | undefined } = {},
): Promise<void> {
  const { metadata } = work;
  if (metadata.deletionTimestamp) return;
  if (!isRestored(metadata, clusterUidFor(hub, metadata), placer)) return orderDeletion(hub, work, preserve);
  const patch = { metadata: { uid: metadata.uid, annotations: { [Annotation.abandoned]: "true" } } };
  await hub.client.patch(WORKS, metadata, patch).catch(ignoring(404));
  await hub.client.delete(WORKS, metadata);
  hub.log.warn({ work: keyOf(metadata) }, "nothing asks for this restored Work; its objects stay, as an orphan");
}
