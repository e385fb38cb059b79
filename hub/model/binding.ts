import type { Binding, BindingSpec, TargetCluster } from "../../kube/api/binding.ts";
import { CLUSTER_RESOURCE_BINDINGS, RESOURCE_BINDINGS } from "../../kube/api/binding.ts";
import { Annotation } from "../../kube/api/keys.ts";
import { DEFAULT_SCHEDULER } from "../../kube/api/propagation-policy.ts";
import { findCondition } from "../../kube/meta/conditions.ts";
import {
  compareText,
  identityOf,
  keyOf,
  type ObjectMeta,
  type ObjectName,
  type ObjectRef,
} from "../../kube/meta/objects.ts";

/** What a stored binding says. A ClusterResourceBinding is one without a namespace. */

/** The template that a binding places. It is always in the binding's own namespace, whatever the spec says. */
export function boundIdentity({ metadata, spec }: Binding): string {
  return identityOf({ ...spec.resource, namespace: metadata.namespace });
}

/** The key of the policy that last placed the binding. One that is hand-written, or only required, has none. */
export function ownerOf({ metadata: { annotations = {} } }: Binding): string | undefined {
  const name = annotations[Annotation.policyName];
  return name
    ? keyOf({ namespace: annotations[Annotation.policyNamespace], name })
    : annotations[Annotation.clusterPolicyName];
}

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
  const { apiVersion, kind } = namespace ? RESOURCE_BINDINGS : CLUSTER_RESOURCE_BINDINGS;
  return { apiVersion, kind, namespace, name };
}

/** Whether the binding exists only because workloads need its object. */
export function isAttached(binding: Binding): boolean {
  return !ownerOf(binding) && !binding.spec.clusters && Boolean(binding.spec.requiredBy?.length);
}

export function isSuspended({ suspension }: BindingSpec, cluster: string): boolean {
  return Boolean(suspension?.dispatching || suspension?.dispatchingOnClusters?.clusterNames?.includes(cluster));
}

/** Whether our scheduler decides the binding's clusters at present. */
export function isScheduledByUs(binding: Binding): boolean {
  const reason = findCondition(binding.status?.conditions, "Scheduled")?.reason;
  const isOurs = (binding.spec.schedulerName || DEFAULT_SCHEDULER) === DEFAULT_SCHEDULER;
  return (
    isOurs && ownerOf(binding) !== undefined && !["NoPolicy", "PolicyGone", "MissingOverrides"].includes(reason ?? "")
  );
}

/** The producer of the tasks for copies that leave for another reason than failover, a drain or a rebalance. */
export const WITHDRAWAL = "Withdrawal";
/** A binding lists no more of those. Each such copy's own Work says why it leaves, and since when. */
export const MAX_WITHDRAWAL_TASKS = 100;

/** Whether old copies may be waiting for their replacements in clusters for which the binding lists no task. */
export function hasUnlistedTasks({ gracefulEvictionTasks: tasks = [] }: BindingSpec): boolean {
  return tasks.filter(({ producer }) => producer === WITHDRAWAL).length >= MAX_WITHDRAWAL_TASKS;
}
