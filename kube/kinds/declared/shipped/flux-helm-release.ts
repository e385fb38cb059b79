import type { KindRuleSpec } from "../../../api/kind-rule.ts";
import { hasCondition, namedByKind, READY_GENERATION } from "../phrases.ts";

/** `status.observedGeneration` lags while a release is tried again, so the Ready condition says what has been seen. */
export const fluxHelmRelease: KindRuleSpec = {
  target: { group: "helm.toolkit.fluxcd.io", kind: "HelmRelease" },
  references: [
    ...namedByKind(".spec.valuesFrom", "ConfigMap", "Secret"),
    { kind: "Secret", name: ".spec.chart.spec.verify.secretRef.name" },
    { kind: "Secret", name: ".spec.kubeConfig.secretRef.name" },
    { kind: "ConfigMap", name: ".spec.kubeConfig.configMapRef.name" },
    { kind: "ServiceAccount", name: ".spec.serviceAccountName" },
  ],
  health: {
    observedGeneration: READY_GENERATION,
    failed: `${hasCondition("Stalled")} || ${hasCondition("Ready", "False", "!(c.reason in ['DependencyNotReady', 'Progressing', 'SourceNotReady'])")}`,
    healthy: `${hasCondition("Ready")} && status.observedGeneration >= metadata.generation`,
  },
};
