import type { KindRuleSpec } from "../../../api/kind-rule.ts";

/** The controller works out `phase` itself. A rollout that is paused at a step has not finished. */
export const argoRollout: KindRuleSpec = {
  target: { group: "argoproj.io", kind: "Rollout" },
  replicas: ".spec.replicas",
  pods: [{ template: ".spec.template" }],
  counters: [
    ".status.replicas",
    ".status.updatedReplicas",
    ".status.readyReplicas",
    ".status.availableReplicas",
    ".status.HPAReplicas",
  ],
  health: {
    observedGeneration: ".status.observedGeneration",
    failed: "status.phase == 'Degraded'",
    healthy: "status.phase == 'Healthy'",
  },
};
