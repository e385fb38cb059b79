import type { MultiClusterService } from "../../kube/api/multi-cluster-service.ts";
import { DEFAULT_SCHEDULER, type PropagationPolicy } from "../../kube/api/propagation-policy.ts";
import { compareText } from "../../kube/meta/objects.ts";

/** One more than any policy can state. */
const PRIORITY = 2 ** 31;

/**
 * A MultiClusterService is also the policy of its Service, which it places in its providers and consumers. It takes the
 * Service from every policy but an enforced one. It keeps its own kind and name, so that messages name what users wrote.
 */
export function asPolicy({ apiVersion, kind, metadata, spec }: MultiClusterService): PropagationPolicy {
  const { providerClusters = [], consumerClusters = [] } = spec;
  const names = new Set([...providerClusters, ...consumerClusters].map(({ name }) => name));
  const isEverywhere = providerClusters.length === 0 || consumerClusters.length === 0;
  return {
    apiVersion,
    kind,
    metadata,
    spec: {
      resourceSelectors: [{ apiVersion: "v1", kind: "Service", name: metadata.name }],
      placement: isEverywhere ? {} : { clusterAffinity: { clusterNames: [...names].sort(compareText) } },
      priority: PRIORITY,
      preemption: "Always",
      conflictResolution: "Abort",
      schedulerName: DEFAULT_SCHEDULER,
    },
  };
}
