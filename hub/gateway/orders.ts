import { Annotation, Finalizer } from "../../kube/api/keys.ts";
import { shortHash } from "../../kube/api/names.ts";
import { retainOf } from "../../kube/api/retain.ts";
import { manifestsIn, type WorkSpec } from "../../kube/api/work.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { hashJson } from "../../kube/meta/json.ts";
import { refOf } from "../../kube/meta/objects.ts";
import { hasFinalizer } from "../../kube/runtime/finalizers.ts";
import type { DigestEntry, ObjectId, WorkOrder } from "../../proto/towline/v1/agent.ts";
import { contentRefOf } from "../model/content.ts";
import { lineageOf } from "../model/provenance.ts";
import { reportedRef, sharesService, specOf, type WorkEntry } from "../model/work.ts";

/** What an agent is told of a Work, without the spec itself. */
export type OrderHead = Omit<WorkOrder, "specJson" | "reported">;

export function isUrgent(work: WorkEntry | undefined): boolean {
  return work !== undefined && sharesService(work);
}

function retentionOf(interpreter: Interpreter, work: WorkEntry): WorkOrder["retention"] {
  const reason = work.metadata.annotations?.[Annotation.retainedBecause];
  if (reason === undefined) return undefined;
  // The agent has the content decoded anyway, and the hub may have lost it.
  if (contentRefOf(work))
    return { reason, objects: [], claimOwners: [], leftToAgent: true, retain: retainOf(work) ?? "" };
  const those = (test: "isRetained" | "sparesClaims"): ObjectId[] =>
    manifestsIn(specOf(work))
      .filter((manifest) => interpreter[test](manifest, retainOf(work)))
      .map((manifest) => ({ ...refOf(manifest), namespace: String(manifest.metadata.namespace ?? "") }));
  return { reason, objects: those("isRetained"), claimOwners: those("sparesClaims"), leftToAgent: false, retain: "" };
}

/**
 * Undefined for a Work without its finalizer, which could vanish without the agent ever being told to delete it, and
 * for one whose deletion nobody is known to have meant.
 */
export function orderHead(interpreter: Interpreter, work: WorkEntry, clusterIsLeaving: boolean): OrderHead | undefined {
  const { name, uid = "", generation = 0, annotations, deletionTimestamp } = work.metadata;
  if (!hasFinalizer(work, Finalizer.work) || work.doubt || annotations?.[Annotation.abandoned]) return undefined;
  const overwrite = annotations?.[Annotation.conflictResolution]?.toLowerCase() === "overwrite";
  const deleting = deletionTimestamp !== undefined;
  const unjoining = deleting && (clusterIsLeaving || annotations?.[Annotation.unjoining] === "true");
  const [release, prune] = [annotations?.[Annotation.release] ?? "", annotations?.[Annotation.prune] ?? ""];
  if (prune && !deleting) return undefined;
  const lineage = lineageOf(work.metadata);
  const retention = deleting ? retentionOf(interpreter, work) : undefined;
  const marks = [lineage.at(-1) ?? "", release, prune, ...(retention ? [JSON.stringify(retention)] : [])];
  const flags = [overwrite, deleting, unjoining].map(Number).join("");
  const hash = `${work.specHash}.${flags}${marks.some(Boolean) ? `.${shortHash(marks.join())}` : ""}`;
  return {
    name,
    uid,
    generation,
    hash,
    overwrite,
    deleting,
    unjoining,
    urgent: isUrgent(work),
    lineage,
    release,
    prune,
    retention,
  };
}

/**
 * The spec to send with an order. An agent that cannot retain is told to preserve instead: it would otherwise delete a
 * claim that must stay, or a Namespace without looking into it.
 */
export function specFor(interpreter: Interpreter, work: WorkEntry, head: OrderHead, canRetain: boolean): string {
  if (canRetain || !head.deleting) return work.specJson;
  const spec = specOf(work);
  if (spec.workload?.content) return JSON.stringify(deletionWithoutContent(interpreter, work, head));
  const manifests = manifestsIn(spec);
  const isHolder = !head.unjoining && manifests.some((each) => interpreter.rulesOf(each).holdsOthers);
  // It deletes a custom resource as it always has: most own no claims, and would otherwise run on for good.
  return head.retention?.objects.length || isHolder
    ? JSON.stringify({ ...spec, preserveResourcesOnDeletion: true })
    : work.specJson;
}

/** Such an agent knows no content either. It holds at most an earlier spec, whose objects the Work's status lists. */
function deletionWithoutContent(interpreter: Interpreter, work: WorkEntry, head: OrderHead): WorkSpec {
  const mustStay = ({ apiVersion, kind, name }: ObjectId): boolean => {
    const manifest = { apiVersion, kind, metadata: { name } };
    if (!head.unjoining && interpreter.rulesOf(manifest).holdsOthers) return true;
    return head.retention !== undefined && interpreter.isRetained(manifest, retainOf(work));
  };
  return {
    preserveResourcesOnDeletion: specOf(work).preserveResourcesOnDeletion || reportedObjects(work).some(mustStay),
  };
}

/** The objects that the Work's agent last said it owns. */
export function reportedObjects({ status }: WorkEntry): ObjectId[] {
  return (status?.manifestStatuses ?? []).map(reportedRef);
}

export function isHeld(head: OrderHead, held: DigestEntry | undefined): boolean {
  return held?.uid === head.uid && held.generation === head.generation && held.hash === head.hash;
}

/** The hub's side of the digest. The hash is that of the stored status, in the form in which an agent sends it. */
export function statusDigestEntry({ metadata, status }: WorkEntry): DigestEntry {
  const conditions = status?.conditions?.map(({ lastTransitionTime: _, ...reported }) => reported);
  const hash = status ? hashJson({ ...status, conditions }) : "";
  return { name: metadata.name, uid: metadata.uid ?? "", generation: metadata.generation ?? 0, hash };
}
