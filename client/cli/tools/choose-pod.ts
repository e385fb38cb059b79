import { dig, digObjects } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import type { InCluster } from "../../index.ts";

/** How well a pod would serve, or 0 if it has nothing to enter. An init container runs while its pod is Pending. */
function fitnessOf(pod: Manifest, container: string | undefined): number {
  const statuses = ["containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"].flatMap((key) =>
    digObjects(pod, "status", key),
  );
  const runs = statuses.some((each) => (!container || each.name === container) && dig(each, "state", "running"));
  if (dig(pod, "status", "phase") !== "Running" && !(container && runs)) return 0;
  const isReady = digObjects(pod, "status", "conditions").some(
    (each) => each.type === "Ready" && each.status === "True",
  );
  return 1 + (runs ? 4 : 0) + (pod.metadata.deletionTimestamp ? 0 : 2) + (isReady ? 1 : 0);
}

/** The first pod among the best: one whose container runs, then one that is not being deleted, then a Ready one. */
export function choosePod(pods: readonly InCluster[], container?: string): InCluster | undefined {
  let best: { pod?: InCluster; fitness: number } = { fitness: 0 };
  for (const pod of pods) {
    const fitness = fitnessOf(pod.object, container);
    if (fitness > best.fitness) best = { pod, fitness };
  }
  return best.pod;
}
