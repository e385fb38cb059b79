import type { Draft } from "../../../kube/client/client.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";

/** An object that the hub keeps on its own API server: a CRD, a role or an admission policy. */
export interface Fixture {
  readonly resource: Resource<Manifest>;
  readonly object: Draft<Manifest>;
}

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
