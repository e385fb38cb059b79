import type { KindRuleSpec } from "../../../api/kind-rule.ts";
import { hasCondition, isAmong, namedByContainers, numberAt } from "../phrases.ts";

/** `state` stays `ready` once it has been, so the head's condition and the count of workers are asked too. */
export const rayCluster: KindRuleSpec = {
  target: { group: "ray.io", kind: "RayCluster" },
  pods: [
    { name: "head", template: ".spec.headGroupSpec.template", defaultReplicas: 1 },
    {
      each: ".spec.workerGroupSpecs[*]",
      namePath: ".groupName",
      template: ".template",
      replicas: ".replicas",
      defaultReplicas: 0,
    },
  ],
  references: [
    ...namedByContainers(".spec.autoscalerOptions"),
    { kind: "Secret", name: ".spec.gcsFaultToleranceOptions.*.valueFrom.secretKeyRef.name" },
  ],
  counters: ["ready", "available", "desired"].map((name) => `.status.${name}WorkerReplicas`),
  health: {
    failed: `${hasCondition("ReplicaFailure")} || ${isAmong("status.state", "failed")}`,
    healthy: `has(spec.suspend) && spec.suspend ? status.state == 'suspended' : status.state == 'ready' && !${hasCondition("HeadPodReady", "False")} && ${numberAt("status.readyWorkerReplicas")} >= ${numberAt("status.desiredWorkerReplicas")}`,
  },
};
