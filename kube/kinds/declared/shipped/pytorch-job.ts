import type { KindRuleSpec } from "../../../api/kind-rule.ts";
import { hasCondition, isSet } from "../phrases.ts";

/** As with a Job, a long run is healthy, and so is one that was told to wait. */
export const pyTorchJob: KindRuleSpec = {
  target: { group: "kubeflow.org", kind: "PyTorchJob" },
  pods: [{ each: ".spec.pytorchReplicaSpecs.*", template: ".template", replicas: ".replicas" }],
  counters: ["Master", "Worker"].flatMap((role) =>
    ["active", "succeeded", "failed"].map((name) => `.status.replicaStatuses.${role}.${name}`),
  ),
  finished: { path: '.status.conditions[?(@.status=="True")].type', values: ["Succeeded", "Failed"] },
  health: {
    failed: hasCondition("Failed"),
    healthy: `${hasCondition("Succeeded")} || (${isSet("spec.runPolicy.suspend")} && spec.runPolicy.suspend ? ${hasCondition("Suspended")} : ${hasCondition("Running")})`,
  },
};
