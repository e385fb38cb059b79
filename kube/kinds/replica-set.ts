import { digCount } from "../meta/json.ts";
import { countOrigin, drop } from "./assigned.ts";
import { REVISION_ANNOTATIONS } from "./deployment.ts";
import { replicasAt } from "./paths.ts";
import type { KindRules } from "./rules.ts";
import { anywhere, hasObserved, healthyIf, sumCounters, unlessEmpty } from "./status.ts";
import { POD_TEMPLATE_SPEC, runsPods } from "./workload.ts";

export const replicaSet: KindRules = {
  ...runsPods(POD_TEMPLATE_SPEC, ({ metadata }) => drop(metadata.annotations, ...REVISION_ANNOTATIONS)),
  ...replicasAt(["spec", "replicas"]),
  countOrigin,
  selectsPods: true,
  removesPendingFirst: "always",
  reportsGeneration: true,

  health: (live) =>
    healthyIf(hasObserved(live) && digCount(live, "status", "availableReplicas") >= digCount(live, "spec", "replicas")),

  sumStatus: (input) => ({
    observedGeneration: input.observedGeneration,
    ...sumCounters(
      input.counted ?? input.members,
      ["fullyLabeledReplicas", "readyReplicas", "availableReplicas"],
      ["replicas"],
    ),
    conditions: unlessEmpty(anywhere(input, "ReplicaFailure")),
  }),
};
