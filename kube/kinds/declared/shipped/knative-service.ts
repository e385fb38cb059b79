import type { KindRuleSpec } from "../../../api/kind-rule.ts";
import { hasCondition } from "../phrases.ts";

/** Each member scales it by itself, so it has no replicas to divide. Its least scale stands for its needs. */
export const knativeService: KindRuleSpec = {
  target: { group: "serving.knative.dev", kind: "Service" },
  pods: [
    {
      name: "revision",
      template: ".spec.template",
      replicas: ".spec.template.metadata.annotations['autoscaling.knative.dev/min-scale']",
    },
  ],
  health: {
    observedGeneration: ".status.observedGeneration",
    failed: hasCondition("Ready", "False"),
    healthy: hasCondition("Ready"),
  },
};
