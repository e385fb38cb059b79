import type { Cluster } from "../../../kube/api/cluster.ts";
import { Annotation, clusterOfNamespace, executionNamespace, Finalizer } from "../../../kube/api/keys.ts";
import { WORKS } from "../../../kube/api/work.ts";
import { keyOf } from "../../../kube/meta/objects.ts";
import { byNamespace, latest } from "../../../kube/runtime/cache.ts";
import { Controller } from "../../../kube/runtime/controller.ts";
import { hasFinalizer, setFinalizer } from "../../../kube/runtime/finalizers.ts";
import { isForced } from "../../model/removal.ts";
import { isSuppressed, type WorkEntry } from "../../model/work.ts";
import type { Uses } from "../../state/state.ts";
import { FINALIZER_RECHECK_MS } from "../../timings.ts";

/**
 * Whether a Work should carry our finalizer. While it is being deleted, the finalizer waits for the agent's word,
 * unless no agent can give it, none is to be told, or someone has said not to wait.
 */
export function wantsFinalizer(work: WorkEntry, cluster: Cluster | undefined): boolean {
  if (isSuppressed(work) || work.metadata.annotations?.[Annotation.abandoned]) return false;
  const has = hasFinalizer(work, Finalizer.work);
  if (!work.metadata.deletionTimestamp) return has || cluster !== undefined;
  return has && Boolean(cluster?.spec?.registrationId) && !isForced(work) && work.doubt !== "accident";
}

/** A stand-in for an orphan exists in order to be deleted. */
function isDueForDeletion(work: WorkEntry): boolean {
  const { annotations, deletionTimestamp } = work.metadata;
  return Boolean(annotations?.[Annotation.prune]) && !deletionTimestamp && hasFinalizer(work, Finalizer.work);
}

/** Gives hand-written Works their finalizer, and is the exit for those that no agent will confirm. */
export function runWorkFinalizers({ client, log, works, clusters }: Uses<"clusters" | "works">): Promise<void> {
  const wanted = (work: WorkEntry): boolean =>
    wantsFinalizer(work, clusters.get(clusterOfNamespace(work.metadata.namespace) ?? ""));
  const needsWrite = (work: WorkEntry): boolean =>
    wanted(work) !== hasFinalizer(work, Finalizer.work) || isDueForDeletion(work);
  const controller = new Controller({
    name: "work-finalizer",
    workers: 4,
    log,
    async reconcile(key) {
      const work = works.get(key);
      if (!work || !needsWrite(work)) return undefined;
      if (isDueForDeletion(work)) await client.delete(WORKS, work.metadata);
      else await setFinalizer(client, WORKS, work, Finalizer.work, wanted(work));
      return { afterMs: FINALIZER_RECHECK_MS };
    },
  });
  const check = (work: WorkEntry | undefined): void => {
    if (work && needsWrite(work)) {
      controller.add(keyOf(work.metadata));
    }
  };
  works.subscribe(check, client.signal);
  clusters.subscribe((after, before) => {
    if (after && before && after.metadata.generation === before.metadata.generation) return;
    works.find(byNamespace, executionNamespace(latest(after, before).metadata.name)).forEach(check);
  }, client.signal);
  return controller.run(client.signal);
}
