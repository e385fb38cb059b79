import { CLUSTERS } from "../../../kube/api/cluster.ts";
import { FOOS } from "../../../kube/api/foo.ts";
import { Label } from "../../../kube/api/keys.ts";
import { WORKS } from "../../../kube/api/work.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import { type Manifest, splitApiVersion } from "../../../kube/meta/objects.ts";
import type { Fixture } from "./controller.ts";

interface Validation {
  readonly expression: string;
  readonly message?: string;
  readonly messageExpression?: string;
}

export interface AdmissionSpec {
  readonly matchConstraints: { readonly resourceRules: readonly object[]; readonly objectSelector?: object };
  readonly matchConditions?: readonly { readonly name: string; readonly expression: string }[];
  readonly variables?: readonly { readonly name: string; readonly expression: string }[];
  readonly validations: readonly Validation[];
}

const ADMISSION_POLICIES: Resource<Manifest> = {
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: "ValidatingAdmissionPolicy",
  plural: "validatingadmissionpolicies",
  namespaced: false,
};
const ADMISSION_BINDINGS: Resource<Manifest> = {
  ...ADMISSION_POLICIES,
  kind: "ValidatingAdmissionPolicyBinding",
  plural: "validatingadmissionpolicybindings",
};

/** A ValidatingAdmissionPolicy and the binding that enforces it. The suffix of their name keeps them from members. */
export function admissionPolicy(shortName: string, spec: AdmissionSpec): Fixture[] {
  const metadata = { name: `${shortName}.towline.dev` };
  const validations = spec.validations.map((validation) => ({ ...validation, reason: "Forbidden" }));
  const binding = { policyName: metadata.name, validationActions: ["Deny"] };
  return [
    { resource: ADMISSION_POLICIES, object: { metadata, spec: { ...spec, validations, failurePolicy: "Fail" } } },
    { resource: ADMISSION_BINDINGS, object: { metadata, spec: binding } },
  ];
}

/**
 * Refuses everyone the deletion of an object that has Karmada's label, in Karmada's words.
 *
 * A hub without templates shares its API server with workloads, and may be a member itself. There the label counts only
 * on our own kinds: on a delivered copy or a pod, it would stop the agent or the ReplicaSet controller.
 */
export function deletionProtection(keepsTemplates: boolean): Fixture[] {
  const ownGroups = [CLUSTERS, WORKS, FOOS].map(({ apiVersion }) => splitApiVersion(apiVersion).group);
  const apiGroups = keepsTemplates ? ["*"] : ownGroups;
  const message = `This resource is protected, please make sure to remove the label: ${Label.deletionProtected}`;
  return admissionPolicy("deletion-protection", {
    matchConstraints: {
      resourceRules: [{ operations: ["DELETE"], apiGroups, apiVersions: ["*"], resources: ["*"] }],
      objectSelector: { matchLabels: { [Label.deletionProtected]: "Always" } },
    },
    validations: [{ expression: "false", message }],
  });
}

// The CEL that the admission policies on tenants' writes share. It keeps to what Kubernetes 1.30 knows.

/** Whether the caller has a right in the request's namespace. Each argument is an expression. */
export function callerMay(verb: string, group: string, resource: string): string {
  return `authorizer.group(${group}).resource(${resource}).namespace(request.namespace).check(${verb}).allowed()`;
}

/** Creating, updating and deleting these kinds, but not writing their status. */
export function writesOf(resources: readonly Resource[]): AdmissionSpec["matchConstraints"] {
  return {
    resourceRules: resources.map(({ apiVersion, plural }) => ({
      operations: ["CREATE", "UPDATE", "DELETE"],
      apiGroups: [splitApiVersion(apiVersion).group],
      apiVersions: ["*"],
      resources: [plural],
    })),
  };
}

const annotationsOf = (object: string): string => `${object}.metadata.?annotations.orValue({})`;
const ownersOf = (object: string): string => `${object}.metadata.?ownerReferences.orValue([])`;
const keepsOurAnnotations = (from: string, to: string): string =>
  `${annotationsOf(from)}.all(key, !key.startsWith('towline.dev/') ||
    ${to}.metadata.?annotations[?key] == ${from}.metadata.?annotations[?key])`;

/** An update that changes nothing which the hub acts on. */
const MEANS_THE_SAME = `(request.operation == 'UPDATE' && object.?spec == oldObject.?spec &&
  ${keepsOurAnnotations("object", "oldObject")} && ${keepsOurAnnotations("oldObject", "object")})`;

/**
 * Whether a write needs checking. These do not:
 * - an update of labels, finalizers or others' annotations, as by Helm or Flux;
 * - a deletion by someone who may delete everything, as the namespace controller and the garbage collector may. A
 *   change of owners counts as a deletion, since it can have the garbage collector carry one out;
 * - whatever is done by someone who may do everything in the namespace.
 */
export const NEEDS_CHECK = `${MEANS_THE_SAME} && ${ownersOf("object")} == ${ownersOf("oldObject")} ? false :
  !${callerMay(`request.operation == 'DELETE' || ${MEANS_THE_SAME} ? 'delete' : '*'`, "'*'", "'*'")}`;

/** The spec before the write and after it. To take a kind out of a policy is to act on that kind too. */
export const SPECS = "[object, oldObject].filter(each, each != null && has(each.spec)).map(each, each.spec)";

/** The kinds that the spec of a policy, rollout, autoscaler or Bundle names, in the form of `groupKind`. Like a selector, it heeds case and ignores the version. */
export function kindsNamedBy(spec: string): string {
  return `((has(${spec}.resource) ? [${spec}.resource] : has(${spec}.scaleTargetRef) ? [${spec}.scaleTargetRef] :
    ${spec}.?resourceSelectors.orValue([])).map(named,
    named.apiVersion.indexOf('/') > 0 ? named.kind + '.' + named.apiVersion.split('/', 2)[0] : named.kind) +
    ${spec}.?kinds.orValue([]).map(named, named.?group.orValue('') != '' ? named.kind + '.' + named.group : named.kind))`;
}
