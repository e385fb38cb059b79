import { CRDS, NAMESPACES } from "../client/builtin.ts";
import type { Resource } from "../client/resources.ts";
import { groupKind, type ObjectRef } from "../meta/objects.ts";
import { CLUSTER_RESOURCE_BINDINGS, RESOURCE_BINDINGS } from "./binding.ts";
import { CLUSTERS } from "./cluster.ts";
import { CLUSTER_PROPAGATION_POLICIES, PROPAGATION_POLICIES } from "./propagation-policy.ts";
import { CLUSTER_ROLLOUT_POLICIES, ROLLOUT_POLICIES } from "./rollout.ts";
import { TENANTS } from "./tenant.ts";
import { WORKS } from "./work.ts";

/** Every kind that a withdrawal can name as its cause. */
const CAUSES = [
  PROPAGATION_POLICIES,
  CLUSTER_PROPAGATION_POLICIES,
  ROLLOUT_POLICIES,
  CLUSTER_ROLLOUT_POLICIES,
  RESOURCE_BINDINGS,
  CLUSTER_RESOURCE_BINDINGS,
  CLUSTERS,
  NAMESPACES,
  CRDS,
  TENANTS,
];

/** Whoever may update a held withdrawal's cause, as this resource, may confirm it. */
export function resourceOfCause(cause: ObjectRef): Resource {
  return CAUSES.find((each) => groupKind(each) === groupKind(cause)) ?? WORKS;
}
