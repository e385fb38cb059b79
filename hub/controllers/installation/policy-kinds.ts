import { AUTOSCALERS } from "../../../kube/api/autoscaling.ts";
import { BUNDLES } from "../../../kube/api/bundle.ts";
import { CRON_AUTOSCALERS } from "../../../kube/api/cron-autoscaling.ts";
import { HUB_NAMESPACE } from "../../../kube/api/keys.ts";
import { OVERRIDE_POLICIES } from "../../../kube/api/override-policy.ts";
import { PROPAGATION_POLICIES } from "../../../kube/api/propagation-policy.ts";
import { REPLICA_SCHEDULING_POLICIES } from "../../../kube/api/replica-scheduling-policy.ts";
import { ROLLOUT_POLICIES, ROLLOUTS } from "../../../kube/api/rollout.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import { ApiError, causeOf } from "../../../kube/meta/errors.ts";
import { compareText, groupKind, splitApiVersion } from "../../../kube/meta/objects.ts";
import { pause } from "../../../kube/meta/timing.ts";
import type { EditableKinds } from "../../state/editable-kinds.ts";
import { INSTALL_TIMEOUT_MS, POLL_MS } from "../../timings.ts";
import {
  type AdmissionSpec,
  admissionPolicy,
  callerMay,
  kindsNamedBy,
  NEEDS_CHECK,
  SPECS,
  writesOf,
} from "./admission.ts";
import type { Fixture } from "./controller.ts";

/**
 * The admission policy that lets a namespaced policy or Bundle name a kind which `edit` cannot write only if the caller can.
 *
 * CEL cannot map a kind to its resource, so the policy holds a table of every served kind. One that is not in the table
 * is refused, which makes a table that is out of date, as while the hub is down, err on the safe side for a new kind.
 */

type Variable = NonNullable<AdmissionSpec["variables"]>[number];

/** An `authorizer` check costs 350,000 of a policy's 10,000,000, and 2,000 selectors can take most of the rest. */
export const MAX_GUARDED_KINDS = 16;
/** An expression may have 100,000 characters. */
const MAX_TABLE_LENGTH = 90_000;

/** The one request that the policy refuses everyone, by which the hub sees that it is in effect. */
const PROBE = { namespace: HUB_NAMESPACE, name: "admission-probe" };
const IS_PROBE = `(request.namespace == '${PROBE.namespace}' && request.?name.orValue('') == '${PROBE.name}')`;
const PROBE_ANSWER = "this name is reserved for the hub's probe";

/** By kind, the right that naming it needs, as `verb/group/resource`. It is empty where none is needed. */
function rightsByKind(served: readonly Resource[], editable: Pick<EditableKinds, "missingVerb">): [string, string][] {
  // A wildcard reaches only the kinds that need no right.
  const rights = new Map([["*", ""]]);
  for (const resource of served) {
    // A namespaced policy never reaches a cluster-scoped object.
    const verb = resource.namespaced && editable.missingVerb(resource);
    const { group } = splitApiVersion(resource.apiVersion);
    rights.set(groupKind(resource), verb ? [verb, group, resource.plural].join("/") : "");
  }
  return [...rights].sort(([a], [b]) => compareText(a, b));
}

/** The table as CEL maps, as few as will hold it. Each is JSON too, which docs/reference/policy-rights.md relies on. */
function tableVariables(rights: readonly (readonly [string, string])[]): Variable[] {
  const parts = [""];
  for (const [kind, right] of rights) {
    const entry = `${JSON.stringify(kind)}: ${JSON.stringify(right)}`;
    if (`${parts.at(-1)}${entry}`.length > MAX_TABLE_LENGTH) parts.push("");
    parts[parts.length - 1] += parts.at(-1) ? `,\n${entry}` : entry;
  }
  return parts.map((entries, index) => ({ name: `table${index}`, expression: `{${entries}}` }));
}

/**
 * `guarded0` lists the named kinds that need a right, and each later list is the one before without its first kind.
 * That gives each distinct kind an expression of its own, since one expression cannot afford to check them all.
 */
function slot(index: number, rightOf: (kind: string) => string) {
  const [kinds, right] = [`variables.guarded${index}`, `variables.right${index}`];
  const variables = [
    { name: `kind${index}`, expression: `${kinds}[0]` },
    { name: `right${index}`, expression: `${rightOf(`variables.kind${index}`)}.orValue('').split('/')` },
    {
      name: `guarded${index + 1}`,
      expression: `${kinds}.filter(kind, kind != variables.kind${index})`,
    },
  ];
  const subject = `'naming the kind ' + variables.kind${index}`;
  const where = `' in the namespace ' + request.namespace`;
  const validation = {
    expression: `size(${kinds}) == 0 || size(${right}) == 3 && ${callerMay(`${right}[0]`, `${right}[1]`, `${right}[2]`)}`,
    messageExpression: `size(${kinds}) == 0 ? '' : size(${right}) == 3
      ? ${subject} + ' needs the right to ' + ${right}[0] + ' ' + ${right}[2] +
        (${right}[1] == '' ? '' : '.' + ${right}[1]) + ${where}
      : ${subject} + ', which the hub does not serve, needs the right to do everything' + ${where} +
        '; check its spelling and apiVersion, or install its CRD first'`,
    message: "it names a kind that the caller may not write",
  };
  return { variables, validation };
}

export function policyKinds(served: readonly Resource[], editable: Pick<EditableKinds, "missingVerb">): Fixture[] {
  const tables = tableVariables(rightsByKind(served, editable));
  const rightOf = (kind: string): string =>
    tables.map(({ name }) => `variables.${name}[?${kind}]`).reduce((found, next) => `${found}.or(${next})`);
  const slots = Array.from({ length: MAX_GUARDED_KINDS }, (_, index) => slot(index, rightOf));
  const guarded = `${SPECS}.map(spec, ${kindsNamedBy("spec")}.filter(kind, ${rightOf("kind")}.orValue('unknown') != ''))`;
  const policies = [PROPAGATION_POLICIES, OVERRIDE_POLICIES, REPLICA_SCHEDULING_POLICIES, ROLLOUT_POLICIES];
  return admissionPolicy("policy-kinds", {
    matchConstraints: writesOf([...policies, ROLLOUTS, BUNDLES, AUTOSCALERS, CRON_AUTOSCALERS]),
    matchConditions: [{ name: "needs-check", expression: `${IS_PROBE} || (${NEEDS_CHECK})` }],
    variables: [
      ...tables,
      { name: "bySpec", expression: guarded },
      { name: "guarded0", expression: "variables.bySpec[?0].orValue([]) + variables.bySpec[?1].orValue([])" },
      ...slots.flatMap(({ variables }) => variables),
    ],
    validations: [
      { expression: `!${IS_PROBE}`, message: PROBE_ANSWER },
      ...slots.map(({ validation }) => validation),
      {
        expression: `size(variables.guarded${MAX_GUARDED_KINDS}) == 0`,
        message: `a policy may name at most ${MAX_GUARDED_KINDS} kinds that the edit role cannot write; split it`,
      },
    ],
  });
}

/** An API server takes up to a second to load a policy. It loads them in the order in which they were written. */
export async function waitUntilEnforced(client: KubeClient): Promise<void> {
  let cause: unknown;
  for (const deadline = Date.now() + INSTALL_TIMEOUT_MS; Date.now() < deadline; await pause(POLL_MS, client.signal)) {
    client.signal.throwIfAborted();
    try {
      await client.dryRun().apply(OVERRIDE_POLICIES, { metadata: PROBE, spec: {} }, "towline-hub");
    } catch (error) {
      if (causeOf(error, ApiError)?.message.includes(PROBE_ANSWER)) return;
      cause = error;
    }
  }
  const problem = `${client.server} does not enforce the hub's admission policies after a minute`;
  throw new Error(`${problem}; it needs the admission plugin ValidatingAdmissionPolicy`, { cause });
}
