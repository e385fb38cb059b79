import { BUNDLES } from "../../../kube/api/bundle.ts";
import { OVERRIDE_POLICIES } from "../../../kube/api/override-policy.ts";
import { ROLLOUTS } from "../../../kube/api/rollout.ts";
import { admissionPolicy, callerMay, kindsNamedBy, NEEDS_CHECK, SPECS, writesOf } from "./admission.ts";
import type { Fixture } from "./controller.ts";

const RBAC = "rbac.authorization.k8s.io";

const leavesMetadata = (path: string): string => `!${path}.startsWith('/metadata/')`;

/** Of the overriders, only those with a path can reach into a Role or a RoleBinding. */
const OVERRIDES_CONTENT = `(spec.?overrideRules.orValue([]) + [spec]).exists(rule, has(rule.overriders) && (
  rule.overriders.?plaintext.orValue([]).exists(each, ${leavesMetadata("each.path")}) ||
  rule.overriders.?fieldOverrider.orValue([]).exists(each, ${leavesMetadata("each.fieldPath")}) ||
  rule.overriders.?imageOverrider.orValue([]).exists(each, has(each.predicate) && ${leavesMetadata("each.predicate.path")})))`;

/** An earlier revision may grant what has since been taken away. */
const ASKS_FOR_UNDO = `object != null && object.?spec.?request.?action.orValue('') == 'Undo' &&
  (oldObject == null || object.spec.?request != oldObject.spec.?request || object.spec.?revision != oldObject.spec.?revision)`;

/**
 * RBAC lets nobody write a Role or a RoleBinding that grants more than they hold. One in a Bundle, and what an override
 * makes of one, is never written to the hub, and so escapes that check. It therefore needs the verbs that waive it:
 * `escalate` and `bind`.
 */
export function roleEscalation(): Fixture[] {
  const may = (verb: string, resource: string): string => callerMay(`'${verb}'`, `'${RBAC}'`, `'${resource}'`);
  const validation = (kind: string, allowed: string, right: string) => ({
    expression: `!variables.rewritten.exists(kinds, '${kind}.${RBAC}' in kinds) || ${allowed}`,
    messageExpression: `'changing what a ${kind} grants in a member needs the right to ${right} in the namespace ' + request.namespace`,
  });
  const rewriting = `${SPECS}.filter(spec, has(spec.resource) ? ${ASKS_FOR_UNDO} : has(spec.kinds) || ${OVERRIDES_CONTENT})`;
  return admissionPolicy("role-escalation", {
    matchConstraints: writesOf([OVERRIDE_POLICIES, ROLLOUTS, BUNDLES]),
    matchConditions: [{ name: "needs-check", expression: NEEDS_CHECK }],
    variables: [{ name: "rewritten", expression: `${rewriting}.map(spec, ${kindsNamedBy("spec")})` }],
    validations: [
      validation("Role", may("escalate", "roles"), "escalate roles"),
      validation(
        "RoleBinding",
        `${may("bind", "roles")} && ${may("bind", "clusterroles")}`,
        "bind all roles and clusterroles",
      ),
    ],
  });
}
