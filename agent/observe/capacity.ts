import type { ClusterFacts } from "../../kube/api/cluster.ts";
import { type Amounts, formatAmounts, parseAmounts, podRequests, sumAmounts } from "../../kube/kinds/requests.ts";
import { conditionOf } from "../../kube/kinds/status.ts";
import { dig } from "../../kube/meta/json.ts";
import type { Manifest, ObjectMeta } from "../../kube/meta/objects.ts";

export interface NodeCapacity {
  readonly metadata: ObjectMeta;
  readonly ready: boolean;
  readonly allocatable: Amounts;
}

export interface PodDemand {
  readonly metadata: ObjectMeta;
  readonly scheduled: boolean;
  readonly requests: Amounts;
}

function bare({ name, namespace, uid, resourceVersion }: ObjectMeta): ObjectMeta {
  return { name, namespace, uid, resourceVersion };
}

export function toNodeCapacity(node: Manifest): NodeCapacity {
  const ready = conditionOf(node.status, "Ready")?.status === "True";
  return { metadata: bare(node.metadata), ready, allocatable: parseAmounts(dig(node, "status", "allocatable")) };
}

export function toPodDemand(pod: Manifest): PodDemand {
  const requests = new Map([...podRequests(pod.spec), ["pods", 1000n]]);
  return { metadata: bare(pod.metadata), scheduled: Boolean(dig(pod, "spec", "nodeName")), requests };
}

export function summarize(
  nodes: readonly NodeCapacity[],
  pods: readonly PodDemand[],
): Required<Pick<ClusterFacts, "nodeSummary" | "resourceSummary">> {
  const demand = (scheduled: boolean): Record<string, string> =>
    formatAmounts(sumAmounts(pods.filter((pod) => pod.scheduled === scheduled).map((pod) => pod.requests)));
  return {
    nodeSummary: { totalNum: nodes.length, readyNum: nodes.filter((node) => node.ready).length },
    resourceSummary: {
      allocatable: formatAmounts(sumAmounts(nodes.map((node) => node.allocatable))),
      allocated: demand(true),
      allocating: demand(false),
    },
  };
}
