import type { Cluster } from "../../../kube/api/cluster.ts";
import type { Amounts } from "../../../kube/kinds/requests.ts";
import { parseMillis } from "../../../kube/meta/quantity.ts";

const MAX_REPLICAS = 2n ** 31n - 1n;

export interface Spare {
  /** How many fit beside what the cluster runs already. */
  readonly replicas: number;
  /** Why none does. */
  readonly shortage?: string;
}

/** What a cluster's summed capacity leaves for replicas that each ask for `requests` and one pod. */
export function spareCapacity({ status }: Cluster, requests: Amounts): Spare {
  const { allocatable, allocated, allocating } = status?.resourceSummary ?? {};
  if (!allocatable) return { replicas: 0, shortage: "it has not reported its capacity" };
  let replicas = MAX_REPLICAS;
  for (const [resource, each] of new Map(requests).set("pods", 1000n)) {
    if (each <= 0n) continue;
    const millis = (amounts: typeof allocated): bigint => parseMillis(amounts?.[resource] ?? 0);
    const fitting = (millis(allocatable) - millis(allocated) - millis(allocating)) / each;
    if (fitting <= 0n) return { replicas: 0, shortage: `it has too little free capacity (${resource}) for a replica` };
    if (fitting < replicas) replicas = fitting;
  }
  return { replicas: Number(replicas) };
}
