import type { KindRuleSpec } from "../../../api/kind-rule.ts";
import { hasCondition, numberAt } from "../phrases.ts";

const wanted = numberAt("spec.replicas", 1);
const isPartitioned =
  "has(spec.updateStrategy) && has(spec.updateStrategy.partition) && !(string(spec.updateStrategy.partition) in ['0', '0%'])";

/** A partition keeps some pods on the old revision, and `expectedUpdatedReplicas` counts the others. */
export const kruiseCloneSet: KindRuleSpec = {
  target: { group: "apps.kruise.io", kind: "CloneSet" },
  replicas: ".spec.replicas",
  pods: [{ template: ".spec.template" }],
  counters: [
    "replicas",
    "readyReplicas",
    "availableReplicas",
    "updatedReplicas",
    "updatedReadyReplicas",
    "updatedAvailableReplicas",
    "expectedUpdatedReplicas",
  ].map((name) => `.status.${name}`),
  health: {
    observedGeneration: ".status.observedGeneration",
    failed: `${hasCondition("FailedScale")} || ${hasCondition("FailedUpdate")}`,
    healthy: [
      `status.replicas == ${wanted}`,
      `status.availableReplicas >= ${wanted}`,
      `status.updatedReadyReplicas >= ${numberAt("status.expectedUpdatedReplicas")}`,
      `(${isPartitioned} || status.updatedReadyReplicas >= ${wanted})`,
    ].join(" && "),
  },
};
