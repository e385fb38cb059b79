import type { TargetCluster } from "../../../kube/api/binding.ts";
import type { PropagationPolicy } from "../../../kube/api/propagation-policy.ts";
import { compareText } from "../../../kube/meta/objects.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import { placeRefusal } from "../tenancy/bounds.ts";

/**
 * A name in a MultiClusterService that stands for no cluster may be a slip for one that takes part. A Service that left
 * that cluster would come back with a new address, so such a list adds clusters and takes none away.
 */

type Fleet = Pick<HubSnapshot, "cluster" | "tenancyOf">;

/** To a tenant, another team's cluster is like one that has not joined. */
export function isUnknownTo(hub: Fleet, namespace: string | undefined, name: string): boolean {
  return !hub.cluster(name) || placeRefusal(hub, hub.tenancyOf(namespace), name) !== undefined;
}

/** The spec of a MultiClusterService's policy, with the clusters that its Service stays in for now. */
export function keepingPresent(
  hub: Fleet,
  { metadata, spec }: PropagationPolicy,
  present: readonly TargetCluster[] = [],
): PropagationPolicy["spec"] {
  const named = spec.placement?.clusterAffinity?.clusterNames ?? [];
  if (!named.some((name) => isUnknownTo(hub, metadata.namespace, name))) return spec;
  const clusterNames = [...new Set([...named, ...present.map(({ name }) => name)])].sort(compareText);
  return { ...spec, placement: { clusterAffinity: { clusterNames } } };
}
