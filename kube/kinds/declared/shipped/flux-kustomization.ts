import type { KindRuleSpec } from "../../../api/kind-rule.ts";
import { hasCondition, namedByKind, READY_GENERATION } from "../phrases.ts";

/** `status.observedGeneration` lags after a failure, so the Ready condition says what has been seen. */
export const fluxKustomization: KindRuleSpec = {
  target: { group: "kustomize.toolkit.fluxcd.io", kind: "Kustomization" },
  references: [
    ...namedByKind(".spec.postBuild.substituteFrom", "ConfigMap", "Secret"),
    { kind: "Secret", name: ".spec.decryption.secretRef.name" },
    { kind: "Secret", name: ".spec.kubeConfig.secretRef.name" },
    { kind: "ConfigMap", name: ".spec.kubeConfig.configMapRef.name" },
    { kind: "ServiceAccount", name: ".spec.serviceAccountName" },
  ],
  health: {
    observedGeneration: READY_GENERATION,
    failed: `${hasCondition("Stalled")} || ${hasCondition("Ready", "False", "!(c.reason in ['DependencyNotReady', 'Progressing'])")}`,
    healthy: `${hasCondition("Ready")} && status.observedGeneration >= metadata.generation`,
  },
};
