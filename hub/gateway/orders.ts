import { Annotation, Finalizer } from "../../kube/api/keys.ts";
import { hasFinalizer } from "../../kube/finalizers.ts";
import { hashJson } from "../../kube/json.ts";
import type { DigestEntry, WorkOrder } from "../../proto/towline/v1/agent.ts";
import type { WorkEntry } from "../works/cache.ts";

/** What an agent is told of a Work, without the spec itself. */
export type OrderHead = Omit<WorkOrder, "specJson">;

export function isUrgent(work: WorkEntry | undefined): boolean {
  return work?.metadata.annotations?.[Annotation.serviceImport] !== undefined;
}

/** Undefined for a Work without its finalizer: it could vanish without the agent ever being told to delete it. */
export function orderHead(work: WorkEntry, clusterIsLeaving: boolean): OrderHead | undefined {
  if (!hasFinalizer(work, Finalizer.work)) return undefined;
  const { name, uid = "", generation = 0, annotations, deletionTimestamp } = work.metadata;
  const overwrite = annotations?.[Annotation.conflictResolution]?.toLowerCase() === "overwrite";
  const deleting = deletionTimestamp !== undefined;
  const unjoining = deleting && (clusterIsLeaving || annotations?.[Annotation.unjoining] === "true");
  const hash = `${work.specHash}.${[overwrite, deleting, unjoining].map(Number).join("")}`;
  return { name, uid, generation, hash, overwrite, deleting, unjoining, urgent: isUrgent(work) };
}

export function isHeld(head: OrderHead, held: DigestEntry | undefined): boolean {
  return held?.uid === head.uid && held.generation === head.generation && held.hash === head.hash;
}

/** The hub's side of the digest. The hash is that of the stored status, in the form in which an agent sends it. */
export function statusDigestEntry({ metadata, status }: WorkEntry): DigestEntry {
  const conditions = status?.conditions?.map(({ lastTransitionTime: _, ...reported }) => reported);
  const hash = status ? hashJson({ conditions, manifestStatuses: status.manifestStatuses }) : "";
  return { name: metadata.name, uid: metadata.uid ?? "", generation: metadata.generation ?? 0, hash };
}
