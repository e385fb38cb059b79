import type { KindRuleSpec } from "../../../api/kind-rule.ts";
import { isAmong, namedByContainers } from "../phrases.ts";

/** `jobDeploymentStatus` is the operator's word on the whole run, with its retries, and `jobStatus` is Ray's on one try. */
export const rayJob: KindRuleSpec = {
  target: { group: "ray.io", kind: "RayJob" },
  pods: [
    { name: "head", template: ".spec.rayClusterSpec.headGroupSpec.template", defaultReplicas: 1 },
    {
      each: ".spec.rayClusterSpec.workerGroupSpecs[*]",
      namePath: ".groupName",
      template: ".template",
      replicas: ".replicas",
      defaultReplicas: 0,
    },
    { name: "submitter", template: ".spec.submitterPodTemplate", defaultReplicas: 1 },
  ],
  references: [
    ...namedByContainers(".spec.rayClusterSpec.autoscalerOptions"),
    { kind: "Secret", name: ".spec.rayClusterSpec.gcsFaultToleranceOptions.*.valueFrom.secretKeyRef.name" },
  ],
  counters: [".status.succeeded", ".status.failed"],
  finished: { path: ".status.jobDeploymentStatus", values: ["Complete", "Failed"] },
  health: {
    failed: `status.jobDeploymentStatus in ['Failed', 'ValidationFailed'] || status.jobDeploymentStatus == 'Complete' && ${isAmong("status.jobStatus", "FAILED")}`,
    healthy: `status.jobDeploymentStatus == 'Complete' || (has(spec.suspend) && spec.suspend ? status.jobDeploymentStatus == 'Suspended' : status.jobDeploymentStatus == 'Running' && status.jobStatus in ['RUNNING', 'SUCCEEDED'])`,
  },
};
