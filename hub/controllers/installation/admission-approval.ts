import { Annotation } from "../../../kube/api/keys.ts";
import { APPROVE_VERB, CLUSTER_ROLLOUTS, ROLLOUT_POLICIES, ROLLOUTS } from "../../../kube/api/rollout.ts";
import { admissionPolicy, callerMay, NEEDS_CHECK, writesOf } from "./admission.ts";
import type { Fixture } from "./controller.ts";

/** The admission policies that make approving a right of its own, and keep a Manual stage from those who lack it. */

const MAY_APPROVE = callerMay(`'${APPROVE_VERB}'`, "'towline.dev'", `'${ROLLOUTS.plural}'`);
const NEEDS_RIGHT = `needs the right to ${APPROVE_VERB} ${ROLLOUTS.plural}.towline.dev, which the role towline-approver grants`;

const THIS_ROLLOUT =
  "authorizer.group('towline.dev').resource(request.resource.resource).namespace(request.?namespace.orValue('')).name(object.metadata.name)";

/** The entries of a list in a rollout's spec that this write gives, also by carrying them to another revision. */
function added(list: string, isAsBefore = "true"): string {
  return `object.spec.?${list}.orValue([]).filter(each, !(oldObject != null &&
    object.spec.?revision == oldObject.spec.?revision && each in oldObject.spec.?${list}.orValue([]) && ${isAsBefore}))`;
}

function steering(): Fixture[] {
  const resourceRules = writesOf([ROLLOUTS, CLUSTER_ROLLOUTS]).resourceRules.map((rule) => ({
    ...rule,
    operations: ["CREATE", "UPDATE"],
  }));
  const owners = (object: string): string => `${object}.metadata.?ownerReferences.orValue([])`;
  return admissionPolicy("approval", {
    matchConstraints: { resourceRules },
    variables: [
      { name: "mayApprove", expression: `${THIS_ROLLOUT}.check('${APPROVE_VERB}').allowed()` },
      { name: "isGuarded", expression: "oldObject != null && oldObject.?status.?guard.hasValue()" },
      {
        name: "approved",
        expression: added("approved", "object.spec.?approvedBy[?each] == oldObject.spec.?approvedBy[?each]"),
      },
    ],
    validations: [
      {
        expression: "size(variables.approved) == 0 || variables.mayApprove",
        message: `approving a stage ${NEEDS_RIGHT}`,
      },
      {
        // Whoever may write the status can write the history itself, as a restore does.
        expression: `variables.approved.all(each, object.spec.?approvedBy[?each].orValue('') == request.userInfo.username) ||
          ${THIS_ROLLOUT}.subresource('status').check('update').allowed()`,
        messageExpression: `'spec.approvedBy must give your own name, ' + request.userInfo.username + ', for each stage that you approve'`,
        message: "spec.approvedBy must give your own name for each stage that you approve",
      },
      {
        expression: `!variables.isGuarded || size(${added("skipped")}) == 0 || variables.mayApprove`,
        message: `skipping a cluster of a rollout that has a Manual stage ${NEEDS_RIGHT}`,
      },
      {
        // An owner that does not exist has the garbage collector delete the record.
        expression: `oldObject == null || ${owners("object")}.all(each, each in ${owners("oldObject")}) || variables.mayApprove`,
        message: `giving a rollout an owner ${NEEDS_RIGHT}`,
      },
    ],
  });
}

/** Anyone who may write policies may add a Manual stage, which releases nothing. */
function manualStages(): Fixture[] {
  const hasManual = "oldObject != null && oldObject.spec.stages.exists(each, each.?approval.orValue('') == 'Manual')";
  return admissionPolicy("manual-stages", {
    matchConstraints: writesOf([ROLLOUT_POLICIES]),
    matchConditions: [{ name: "needs-check", expression: `(${hasManual}) && (${NEEDS_CHECK})` }],
    validations: [
      { expression: MAY_APPROVE, message: `changing or deleting a policy that has a Manual stage ${NEEDS_RIGHT}` },
    ],
  });
}

/** The mark sends every later change of a ConfigMap or Secret past all stages. */
function unstaging(): Fixture[] {
  const mark = (object: string): string => `${object}.metadata.?annotations[?'${Annotation.staged}'].orValue('true')`;
  const isNewlyMarked = `${mark("object")} != 'true' && (oldObject == null || ${mark("oldObject")} != ${mark("object")})`;
  return admissionPolicy("unstaged", {
    matchConstraints: {
      resourceRules: [
        { operations: ["CREATE", "UPDATE"], apiGroups: [""], apiVersions: ["*"], resources: ["configmaps", "secrets"] },
      ],
    },
    matchConditions: [{ name: "newly-marked", expression: isNewlyMarked }],
    validations: [{ expression: MAY_APPROVE, message: `setting ${Annotation.staged} ${NEEDS_RIGHT}` }],
  });
}

export function approvalRight(): Fixture[] {
  return [...steering(), ...manualStages(), ...unstaging()];
}
