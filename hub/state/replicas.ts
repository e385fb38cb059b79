import { Annotation, HUB_NAMESPACE } from "../../kube/api/keys.ts";
import { LEADER_LEASE } from "../../kube/api/restore.ts";
import { LEASES, type Lease } from "../../kube/client/builtin.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { REPLICA_ABILITIES_LIFE_MS } from "../timings.ts";

/** Each replica renews one Lease: the leader's, or one of its own. In an upgrade, replicas of two releases do. */

export const FOLLOWER_LEASE_PREFIX = "towline-hub-replica-";

/** What a replica writes on its Lease. It names the replica, since an older one that takes the Lease leaves it there. */
export function annotationsOf(replica: string, address: string): Record<string, string> {
  return { [Annotation.readsPackedEndpoints]: replica, [Annotation.replicaAddress]: `${replica} ${address}` };
}

/** Where the holder of a Lease takes the calls that other replicas pass on, if it does. */
export function addressIn({ metadata, spec }: Lease): string | undefined {
  const [replica, address] = metadata.annotations?.[Annotation.replicaAddress]?.split(" ") ?? [];
  return replica === spec.holderIdentity ? address : undefined;
}

function isOfOlderReplica({ metadata: { name, annotations }, spec: { holderIdentity } }: Lease): boolean {
  const isReplicas = name === LEADER_LEASE.name || name.startsWith(FOLLOWER_LEASE_PREFIX);
  return isReplicas && Boolean(holderIdentity) && annotations?.[Annotation.readsPackedEndpoints] !== holderIdentity;
}

/**
 * Gives a test of whether every replica reads packed endpoints. One that does not would take such a slice for empty.
 * The Leases are read only when someone asks, and where they cannot be read the answer is no.
 */
export function packingCheck(client: Pick<KubeClient, "list">): () => Promise<boolean> {
  let last: { readonly answer: Promise<boolean>; readonly untilMs: number } | undefined;
  return () => {
    if (last && performance.now() < last.untilMs) return last.answer;
    const answer = client.list(LEASES, { namespace: HUB_NAMESPACE }).then(
      (leases) => !leases.some(isOfOlderReplica),
      () => false,
    );
    last = { answer, untilMs: performance.now() + REPLICA_ABILITIES_LIFE_MS };
    return answer;
  };
}
