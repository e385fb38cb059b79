import type { KindRuleSpec } from "../../../api/kind-rule.ts";

/** An aborted job can be resumed, but runs nothing until someone does that. */
export const volcanoJob: KindRuleSpec = {
  target: { group: "batch.volcano.sh", kind: "Job" },
  pods: [
    { each: ".spec.tasks[*]", namePath: ".name", template: ".template", replicas: ".replicas", defaultReplicas: 0 },
  ],
  counters: ["pending", "running", "succeeded", "failed", "terminating", "unknown"].map((name) => `.status.${name}`),
  finished: { path: ".status.state.phase", values: ["Completed", "Failed", "Terminated"] },
  health: {
    failed: "status.state.phase in ['Failed', 'Aborted', 'Terminated']",
    healthy: "status.state.phase in ['Running', 'Completing', 'Completed']",
  },
};
