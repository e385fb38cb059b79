import { BUNDLES, CLUSTER_BUNDLES } from "../../../kube/api/bundle.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { CLUSTER_OVERRIDE_POLICIES, OVERRIDE_POLICIES } from "../../../kube/api/override-policy.ts";
import { CLUSTER_PROPAGATION_POLICIES, PROPAGATION_POLICIES } from "../../../kube/api/propagation-policy.ts";
import { REPLICA_SCHEDULING_POLICIES } from "../../../kube/api/replica-scheduling-policy.ts";
import { CLUSTER_ROLLOUT_POLICIES, ROLLOUT_POLICIES } from "../../../kube/api/rollout.ts";
import { admissionPolicy, writesOf } from "./admission.ts";
import type { Fixture } from "./controller.ts";

const ENFORCEABLE = [CLUSTER_PROPAGATION_POLICIES, CLUSTER_OVERRIDE_POLICIES, CLUSTER_ROLLOUT_POLICIES];
const OTHERS = [
  PROPAGATION_POLICIES,
  OVERRIDE_POLICIES,
  ROLLOUT_POLICIES,
  REPLICA_SCHEDULING_POLICIES,
  BUNDLES,
  CLUSTER_BUNDLES,
];

/** Refuses `towline.dev/enforce` wherever it would do nothing, since its author would count on it. */
export function enforceAnnotation(): Fixture[] {
  const said = (object: string): string => `${object}.metadata.?annotations[?'${Annotation.enforce}']`;
  const isWritten = `object != null && ${said("object")}.hasValue() && (oldObject == null || ${said("oldObject")} != ${said("object")})`;
  const kinds = ENFORCEABLE.map(({ kind }) => kind);
  return admissionPolicy("enforce", {
    matchConstraints: writesOf([...ENFORCEABLE, ...OTHERS]),
    matchConditions: [{ name: "is-written", expression: isWritten }],
    validations: [
      {
        expression: `request.kind.kind in ${JSON.stringify(kinds)}`,
        message: `${Annotation.enforce} counts only on these cluster-wide policies: ${kinds.join(", ")}`,
      },
      {
        expression: `${said("object")}.value() in ['true', 'false']`,
        message: `${Annotation.enforce} must be "true" or "false"`,
      },
    ],
  });
}
