import type { KindRuleSpec } from "../../../api/kind-rule.ts";
import { numberAt } from "../phrases.ts";

const isCurrent = `${numberAt("c.observedGeneration")} >= metadata.generation`;
const isAccepted = `p.conditions.exists(c, c.type == 'Accepted' && c.status == 'True' && ${isCurrent})`;

/** Each parent reports by itself. One that the route no longer names may leave an old report behind. */
export const httpRoute: KindRuleSpec = {
  target: { group: "gateway.networking.k8s.io", kind: "HTTPRoute" },
  health: {
    failed: `status.parents.exists(p, p.conditions.exists(c, c.type in ['Accepted', 'ResolvedRefs'] && c.status == 'False' && c.reason != 'Pending' && ${isCurrent}))`,
    healthy: `size(spec.parentRefs) > 0 && size(status.parents.filter(p, ${isAccepted})) >= size(spec.parentRefs) && spec.parentRefs.all(r, status.parents.exists(p, p.parentRef.name == r.name && ${isAccepted}))`,
  },
};
