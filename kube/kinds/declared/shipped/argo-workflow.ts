import type { KindRuleSpec } from "../../../api/kind-rule.ts";
import { namedByContainers, namedByVolumes } from "../phrases.ts";

/** Its steps are containers, and not pod templates. As with a Job, a long run is healthy. */
export const argoWorkflow: KindRuleSpec = {
  target: { group: "argoproj.io", kind: "Workflow" },
  pods: [],
  references: [
    ...["container", "script", "initContainers[*]", "sidecars[*]", "containerSet.containers[*]"].flatMap((field) =>
      namedByContainers(`.spec.templates[*].${field}`),
    ),
    ...namedByVolumes(".spec.volumes[*]"),
    ...namedByVolumes(".spec.templates[*].volumes[*]"),
    { kind: "ConfigMap", name: ".spec.arguments.parameters[*].valueFrom.configMapKeyRef.name" },
    { kind: "Secret", name: ".spec.imagePullSecrets[*].name" },
    { kind: "ServiceAccount", name: ".spec.serviceAccountName" },
    { kind: "ServiceAccount", name: ".spec.templates[*].serviceAccountName" },
  ],
  finished: { path: ".status.phase", values: ["Succeeded", "Failed", "Error"] },
  health: {
    failed: "status.phase in ['Failed', 'Error']",
    healthy: "status.phase in ['Running', 'Succeeded']",
  },
};
