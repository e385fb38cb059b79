import { Annotation, clusterOfNamespace, Finalizer, Label } from "../../kube/api/keys.ts";
import { WORKS, type Work } from "../../kube/api/work.ts";
import { hasStatus, ignoring } from "../../kube/meta/errors.ts";
import { hashJson } from "../../kube/meta/json.ts";
import type { ObjectMeta, StringMap } from "../../kube/meta/objects.ts";
import { groupOfWork, isEndpointWork } from "../model/fairness.ts";
import { isWorthPacking, packedSpec, unpackedSpec } from "../model/packed-endpoints.ts";
import { extendLineage, isRestored, lineageOf, policyCrdsHashOf } from "../model/provenance.ts";
import type { WorkDraft, WorkEntry } from "../model/work.ts";
import type { HubState, Uses } from "./state.ts";

/** What it takes to write a Work. */
export type WorkStore = Uses<"clusters" | "works" | "interpreter"> & Partial<Pick<HubState, "catalog">>;

export function clusterUidFor(
  { clusters }: Pick<WorkStore, "clusters">,
  { namespace }: ObjectMeta,
): string | undefined {
  return clusters.get(clusterOfNamespace(namespace) ?? "")?.metadata.uid;
}

/** What says that a Work is on its way out. Writing a Work that is wanted takes it all back. */
export const NOT_LEAVING = {
  [Annotation.abandoned]: undefined,
  [Annotation.removal]: undefined,
  [Annotation.retainedBecause]: undefined,
} as const;

/** Whether the hub has written the Work for its present Cluster, to stay. One that is wanted is written until then. */
export function isAdopted(hub: Pick<WorkStore, "clusters">, { metadata }: WorkEntry): boolean {
  const { annotations = {} } = metadata;
  const isLeaving = Object.keys(NOT_LEAVING).some((key) => annotations[key] !== undefined);
  return annotations[Annotation.clusterUid] === clusterUidFor(hub, metadata) && !isLeaving;
}

function withKeys(hub: WorkStore, metadata: ObjectMeta, draft: WorkDraft, isNewSpec: boolean): ObjectMeta {
  const clusterUid = clusterUidFor(hub, metadata);
  // What a restored Work is first rendered from may be older than itself, or incomplete. The agent then holds it back.
  const breaks = isRestored(metadata, clusterUid, policyCrdsHashOf(draft.annotations));
  const provenance = !draft.labels[Label.instruction] && {
    [Annotation.clusterUid]: clusterUid ?? metadata.annotations?.[Annotation.clusterUid],
    ...NOT_LEAVING,
    ...(isNewSpec && { [Annotation.lineage]: extendLineage(breaks ? [] : lineageOf(metadata)) }),
  };
  const annotations = { ...metadata.annotations, ...draft.annotations, ...provenance } as StringMap;
  return { ...metadata, labels: { ...metadata.labels, ...draft.labels }, annotations };
}

/** `status` is that of the version which is replaced. */
async function store(
  { client, works, catalog }: WorkStore,
  { status, ...draft }: Omit<Work, "apiVersion" | "kind">,
): Promise<WorkEntry> {
  const isUpdate = Boolean(draft.metadata.resourceVersion);
  // Creates have connections of their own, so a group's edit does not wait for its new Works either.
  const line = `${isUpdate ? "update" : "create"} ${groupOfWork(catalog, draft.metadata)}`;
  const spec = isWorthPacking(draft) && (await works.mayPackEndpoints()) ? packedSpec(draft) : draft.spec;
  const write = (): Promise<ObjectMeta> => client.store(WORKS, { ...draft, spec });
  // Endpoints give way to an edit, but not to new Works, which may come by the thousand.
  const metadata = await (isEndpointWork(draft.metadata)
    ? works.precedence.behind(write, line)
    : works.writeShares.run(line, isUpdate ? () => works.precedence.ahead(write) : write));
  return works.absorb({ apiVersion: WORKS.apiVersion, kind: WORKS.kind, metadata, spec: draft.spec, status });
}

/** Creates the Work complete, with its finalizer, so that it can be sent at once. */
export async function createWork(
  hub: WorkStore,
  name: { namespace: string; name: string },
  draft: WorkDraft,
): Promise<WorkEntry> {
  const finalizers = draft.labels[Label.instruction] ? undefined : [Finalizer.work];
  const metadata = withKeys(hub, { ...name, finalizers }, draft, true);
  return store(hub, { metadata, spec: draft.spec });
}

/** Asks the API server whether it would take this Work: as a new one, or in place of the version in `metadata`. */
export async function dryRunWork(hub: WorkStore, metadata: ObjectMeta, draft: WorkDraft): Promise<void> {
  await hub.client.dryRun().store(WORKS, { metadata: withKeys(hub, metadata, draft, true), spec: draft.spec });
}

export async function updateWork(hub: WorkStore, work: WorkEntry, draft: WorkDraft): Promise<WorkEntry> {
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
    return replace(live, hashJson(unpackedSpec(live)));
  }
}

/** Sets these annotations, and removes those that are undefined. Resolves with nothing where the Work has gone. */
export async function annotateWork(
  { client, works }: WorkStore,
  work: WorkEntry,
  changes: Readonly<Record<string, string | undefined>>,
  precondition: Pick<ObjectMeta, "resourceVersion"> = {},
): Promise<WorkEntry | undefined> {
  const { uid, annotations: held } = work.metadata;
  const differing = Object.entries(changes).filter(([key, value]) => held?.[key] !== value);
  if (differing.length === 0) return work;
  const annotations = Object.fromEntries(differing.map(([key, value]) => [key, value ?? null]));
  const patch = { metadata: { uid, ...precondition, annotations } };
  const written = await client.patch(WORKS, work.metadata, patch).catch(ignoring(404));
  return written && works.absorb(written);
}
