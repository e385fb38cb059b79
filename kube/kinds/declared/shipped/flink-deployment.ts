import type { KindRuleSpec, PodsRule } from "../../../api/kind-rule.ts";
import { isAmong } from "../phrases.ts";

const manager = (name: string): PodsRule => ({
  name,
  each: `.spec.${name}`,
  template: ".podTemplate",
  replicas: ".replicas",
  requests: [
    { resource: "cpu", paths: [".resources.requests.cpu", ".resource.cpu"] },
    { resource: "memory", paths: [".resources.requests.memory", ".resource.memory"], format: "Java" },
  ],
});

/** A session cluster has no job. One that the operator rolled back does not run what was asked for. */
export const flinkDeployment: KindRuleSpec = {
  target: { group: "flink.apache.org", kind: "FlinkDeployment" },
  replicas: ".spec.taskManager.replicas",
  pods: [
    manager("jobManager"),
    manager("taskManager"),
    // The operator merges this one into both of the others.
    { name: "common", template: ".spec.podTemplate", defaultReplicas: 0 },
  ],
  references: [{ kind: "ServiceAccount", name: ".spec.serviceAccount" }],
  counters: [".status.taskManager.replicas"],
  health: {
    observedGeneration: ".status.observedGeneration",
    failed: `${isAmong("status.lifecycleState", "FAILED", "ROLLED_BACK")} || ${isAmong("status.jobManagerDeploymentStatus", "ERROR")}`,
    healthy: `${isAmong("spec.job.state", "suspended")} ? status.lifecycleState == 'SUSPENDED' : status.lifecycleState == 'STABLE' && (has(spec.job) ? status.jobStatus.state in ['RUNNING', 'FINISHED'] : status.jobManagerDeploymentStatus == 'READY')`,
  },
};
