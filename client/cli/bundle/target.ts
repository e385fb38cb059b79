// Which Bundle a command is about, and the policy that `bundle apply` keeps for it.

import { BUNDLES, type Bundle, CLUSTER_BUNDLES } from "../../../kube/api/bundle.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { isSubdomain } from "../../../kube/api/names.ts";
import {
  CLUSTER_PROPAGATION_POLICIES,
  PROPAGATION_POLICIES,
  type PropagationPolicy,
} from "../../../kube/api/propagation-policy.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import type { ObjectRef } from "../../index.ts";
import type { HubFlags } from "../connection.ts";
import { notPlaced } from "../conventions.ts";
import { titleOf } from "../text.ts";

export interface ScopeFlags extends HubFlags {
  readonly clusterScoped?: boolean;
}

export interface Target {
  readonly ref: ObjectRef;
  readonly bundles: Resource<Bundle>;
  readonly policyRef: ObjectRef;
  readonly policies: Resource<PropagationPolicy>;
}

const POLICY_PREFIX = "bundle-";
const MAX_NAME_LENGTH = 253 - POLICY_PREFIX.length;

/** `namespace` is undefined for a ClusterBundle. */
export function targetOf(name: string, namespace: string | undefined): Target {
  if (name.length > MAX_NAME_LENGTH || !isSubdomain(name)) {
    throw new Error(`a Bundle's name is at most ${MAX_NAME_LENGTH} lower-case letters, digits, '-' and '.': "${name}"`);
  }
  const bundles = namespace ? BUNDLES : CLUSTER_BUNDLES;
  const policies = namespace ? PROPAGATION_POLICIES : CLUSTER_PROPAGATION_POLICIES;
  const refIn = ({ apiVersion, kind }: Resource, own: string): ObjectRef => ({
    apiVersion,
    kind,
    namespace: namespace ?? "",
    name: own,
  });
  return { ref: refIn(bundles, name), bundles, policyRef: refIn(policies, POLICY_PREFIX + name), policies };
}

/** Whether `bundle apply` wrote this policy for this Bundle, and nobody has made it select anything else since. */
export function isOwnPolicy({ metadata, spec }: PropagationPolicy, { ref }: Target): boolean {
  const selectsOnlyIt = spec.resourceSelectors.every(({ kind, name }) => kind === ref.kind && name === ref.name);
  return metadata.annotations?.[Annotation.policyOfBundle] === ref.name && selectsOnlyIt;
}

/** The error for a Bundle that does not exist. It is easy to forget --cluster-scoped. */
export async function notFound(kube: KubeClient, { ref }: Target): Promise<Error> {
  const twin = ref.namespace && (await kube.get(CLUSTER_BUNDLES, { name: ref.name }).catch(ignoring(403)));
  return notPlaced(`${titleOf(ref)} does not exist${twin ? "; for the ClusterBundle, add --cluster-scoped" : ""}`);
}
