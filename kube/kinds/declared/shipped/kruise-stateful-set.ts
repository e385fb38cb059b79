import type { KindRuleSpec } from "../../../api/kind-rule.ts";
import { hasCondition, isAmong, numberAt } from "../phrases.ts";

const wanted = numberAt("spec.replicas", 1);
const partition = numberAt("spec.updateStrategy.rollingUpdate.partition");

/** The pods below a partition stay on the old revision, and with `OnDelete` all do. */
export const kruiseStatefulSet: KindRuleSpec = {
  target: { group: "apps.kruise.io", kind: "StatefulSet" },
  replicas: ".spec.replicas",
  pods: [{ template: ".spec.template" }],
  counters: [
    "replicas",
    "readyReplicas",
    "availableReplicas",
    "currentReplicas",
    "updatedReplicas",
    "updatedReadyReplicas",
    "updatedAvailableReplicas",
  ].map((name) => `.status.${name}`),
  health: {
    observedGeneration: ".status.observedGeneration",
    failed: `${hasCondition("FailedCreatePod")} || ${hasCondition("FailedUpdatePod")}`,
    healthy: [
      `status.replicas == ${wanted}`,
      `status.availableReplicas >= ${wanted}`,
      `(${isAmong("spec.updateStrategy.type", "OnDelete")} || status.updatedReplicas >= ${wanted} - ${partition})`,
    ].join(" && "),
  },
};
