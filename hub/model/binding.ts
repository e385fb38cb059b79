import type { Binding, BindingSpec, TargetCluster } from "../../kube/api/binding.ts";
import { bindingsIn } from "../../kube/api/binding.ts";
import { Annotation } from "../../kube/api/keys.ts";
import { ownerOf } from "../../kube/api/scheduling.ts";
import { compareText, type ObjectMeta, type ObjectName, type ObjectRef } from "../../kube/meta/objects.ts";

/** What a stored binding says. A ClusterResourceBinding is one without a namespace. */

export function ownerAnnotations({ namespace, name }: ObjectMeta): Record<string, string | undefined> {
  return {
    [Annotation.policyNamespace]: namespace,
    [Annotation.policyName]: namespace && name,
    [Annotation.clusterPolicyName]: namespace ? undefined : name,
  };
}

/** Where it is scheduled, and wherever else a workload needs it. */
export function targetsOf({ clusters = [], requiredBy = [] }: BindingSpec): TargetCluster[] {
  const required = requiredBy.flatMap((user) => user.clusters ?? []).map(({ name }) => ({ name }));
  const byName = new Map<string, TargetCluster>([...required, ...clusters].map((target) => [target.name, target]));
  return [...byName.values()].sort((a, b) => compareText(a.name, b.name));
}

/** Whether `kubectl delete --cascade=orphan` of the template has taken the binding's ownerReference away. */
export function isOrphaned({ metadata: { annotations, ownerReferences = [] } }: Binding): boolean {
  const uid = annotations?.[Annotation.templateUid];
  return uid !== undefined && !ownerReferences.some((owner) => owner.uid === uid);
}

export function bindingRef({ namespace, name }: ObjectName): ObjectRef {
  const { apiVersion, kind } = bindingsIn(namespace);
  return { apiVersion, kind, namespace, name };
}

/** Whether the binding exists only because workloads need its object. */
export function isAttached(binding: Binding): boolean {
  return !ownerOf(binding) && !binding.spec.clusters && Boolean(binding.spec.requiredBy?.length);
}

export function isSuspended({ suspension }: BindingSpec, cluster: string): boolean {
  return Boolean(suspension?.dispatching || suspension?.dispatchingOnClusters?.clusterNames?.includes(cluster));
}
