import type { KindRuleSpec } from "../../../api/kind-rule.ts";
import { hasCondition, namedByKind, numberAt } from "../phrases.ts";

const isCurrent = `${numberAt("c.observedGeneration")} >= metadata.generation`;

/** Its CRD fills in conditions that name no generation, until a controller writes its own. */
export const gateway: KindRuleSpec = {
  target: { group: "gateway.networking.k8s.io", kind: "Gateway" },
  references: [...namedByKind(".spec.listeners[*].tls.certificateRefs", "Secret")],
  health: {
    observedGeneration: '.status.conditions[?(@.type=="Accepted")].observedGeneration',
    failed: [
      hasCondition("Accepted", "False", "c.reason != 'Pending'"),
      hasCondition(
        "Programmed",
        "False",
        `${isCurrent} && !(c.reason in ['Pending', 'AddressNotAssigned', 'NoResources'])`,
      ),
      `has(status.listeners) && status.listeners.exists(l, l.conditions.exists(c, c.type in ['Accepted', 'ResolvedRefs'] && c.status == 'False' && c.reason != 'Pending' && ${isCurrent}))`,
    ].join(" || "),
    healthy: `${hasCondition("Accepted")} && ${hasCondition("Programmed", "True", isCurrent)}`,
  },
};
