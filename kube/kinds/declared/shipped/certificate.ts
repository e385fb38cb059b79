import type { KindRuleSpec } from "../../../api/kind-rule.ts";
import { hasCondition, READY_GENERATION } from "../phrases.ts";

/** Each member issues its own `secretName`, which is no dependency. A failed renewal leaves a valid certificate Ready. */
export const certificate: KindRuleSpec = {
  target: { group: "cert-manager.io", kind: "Certificate" },
  references: [{ kind: "Secret", name: ".spec.keystores.*.passwordSecretRef.name" }],
  health: {
    observedGeneration: READY_GENERATION,
    failed: `${hasCondition("Ready", "False")} && ${hasCondition("Issuing", "False", "c.observedGeneration >= metadata.generation")}`,
    healthy: hasCondition("Ready"),
  },
};
