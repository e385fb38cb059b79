import type { PropagationPolicy } from "../../../kube/api/propagation-policy.ts";
import { unknownClusters } from "../../plan/schedule/affinity.ts";
import type { Catalog } from "../../state/catalog.ts";
import type { HubContext } from "../../state/context.ts";

/** Gives a policy an event when it names a cluster that is not in the fleet. That may be meant, so it is no error. */
export function warnOfUnknownClusters({ client, clusters, events }: HubContext, catalog: Catalog): void {
  const check = (policy: PropagationPolicy | undefined): void => {
    const message = policy && unknownClusters(policy, (name) => clusters.get(name) !== undefined);
    if (message) events.record(policy, { type: "Warning", reason: "UnknownCluster", message });
  };
  catalog.propagationPolicies.subscribe(check, client.signal);
}
