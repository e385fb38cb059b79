import { digCount, digObjects } from "../meta/json.ts";
import { countOrigin, drop } from "./assigned.ts";
import { replicasAt } from "./paths.ts";
import type { KindRules } from "./rules.ts";
import { alsoTimed, anywhere, everywhere, hasObserved, healthyIf, sumCounters, total } from "./status.ts";
import { POD_TEMPLATE_SPEC, runsPods, withGeneration } from "./workload.ts";

const COUNTERS = ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "unavailableReplicas"];

/** Each cluster's Deployment controller keeps these for itself, on Deployments and on their ReplicaSets. */
export const REVISION_ANNOTATIONS = ["revision", "revision-history", "desired-replicas", "max-replicas"].map(
  (name) => `deployment.kubernetes.io/${name}`,
);

export const deployment: KindRules = {
  ...runsPods(POD_TEMPLATE_SPEC, ({ metadata }) => drop(metadata.annotations, ...REVISION_ANNOTATIONS)),
  ...replicasAt(["spec", "replicas"]),
  countOrigin,
  takesReplicaPolicy: true,
  ownsPodsThrough: { apiVersion: "apps/v1", kind: "ReplicaSet", plural: "replicasets", namespaced: true },
  selectsPods: true,
  removesPendingFirst: "within a revision",
  normalize: ({ metadata }) => drop(metadata.annotations, "deployment.kubernetes.io/revision"),
  reportsGeneration: true,

  health(live) {
    const wanted = digCount(live, "spec", "replicas");
    const counts = ["replicas", "updatedReplicas", "availableReplicas"].map((name) => digCount(live, "status", name));
    return healthyIf(hasObserved(live) && counts.every((count) => count === wanted));
  },

  sumStatus(input) {
    const { members, counted = members } = input;
    const conditions = [
      ...everywhere(input, "Available"),
      ...everywhere(input, "Progressing"),
      ...anywhere(input, "ReplicaFailure"),
    ];
    const updated = total(counted, "updatedReplicas");
    const looksFinished =
      !conditions.some(({ reason }) => reason === "ProgressDeadlineExceeded") &&
      updated >= total(counted, "replicas") &&
      updated <= total(counted, "availableReplicas") &&
      updated >= digCount(input.template, "spec", "replicas");
    const sum = withGeneration(input, { ...sumCounters(counted, COUNTERS), conditions }, looksFinished);
    return { ...sum, conditions: alsoTimed("lastUpdateTime", digObjects(sum, "conditions")) };
  },
};
