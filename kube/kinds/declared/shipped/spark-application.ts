import type { KindRuleSpec, PodsRule } from "../../../api/kind-rule.ts";
import { namedByContainers, namedByVolumes } from "../phrases.ts";

const requests: PodsRule["requests"] = [
  { resource: "cpu", paths: [".coreRequest", ".cores"] },
  { resource: "memory", paths: [".memory"], format: "Java" },
];

/** The operator does not say which generation it has seen, but starts the application again after an edit. */
export const sparkApplication: KindRuleSpec = {
  target: { group: "sparkoperator.k8s.io", kind: "SparkApplication" },
  pods: [
    { name: "driver", each: ".spec.driver", template: ".template", defaultReplicas: 1, requests },
    { name: "executor", each: ".spec.executor", template: ".template", replicas: ".instances", requests },
  ],
  references: [
    ...[".spec.driver", ".spec.executor"].flatMap((role) => [
      ...[role, `${role}.sidecars[*]`, `${role}.initContainers[*]`].flatMap(namedByContainers),
      { kind: "ConfigMap", name: `${role}.configMaps[*].name` },
      { kind: "Secret", name: `${role}.secrets[*].name` },
      { kind: "Secret", name: `${role}.envSecretKeyRefs.*.name` },
      { kind: "ServiceAccount", name: `${role}.serviceAccount` },
    ]),
    ...namedByVolumes(".spec.volumes[*]"),
    { kind: "ConfigMap", name: ".spec.sparkConfigMap" },
    { kind: "ConfigMap", name: ".spec.hadoopConfigMap" },
    { kind: "Secret", name: ".spec.imagePullSecrets[*]" },
  ],
  finished: { path: ".status.applicationState.state", values: ["COMPLETED", "FAILED"] },
  health: {
    failed: "status.applicationState.state in ['FAILED', 'SUBMISSION_FAILED']",
    healthy:
      "has(spec.suspend) && spec.suspend ? status.applicationState.state in ['SUSPENDED', 'COMPLETED'] : status.applicationState.state in ['RUNNING', 'SUCCEEDING', 'COMPLETED']",
  },
};
