import type { ClusterFacts } from "../../../kube/api/cluster.ts";
import { NODES, PODS } from "../../../kube/client/builtin.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import { type Amounts, formatAmounts, sumAmounts } from "../../../kube/kinds/requests.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { Informer } from "../../../kube/runtime/informer.ts";
import type { Logger } from "../../../kube/telemetry/log.ts";
import type { Occupancy } from "./estimate.ts";
import { type NodeRecord, type PodRecord, type Shape, toNodeRecord, toPodRecord } from "./records.ts";

/** What the pods ask of each node, kept up as they come and go, so that an estimate need not read them all. */
export class Tally {
  /** By node. Pods that have none are under "". */
  readonly used = new Map<string, Map<string, bigint>>();
  readonly waiting = new Map<Shape, number>();

  count({ node, isWaiting, shape }: PodRecord, sign: 1 | -1): void {
    const used = this.used.get(node) ?? new Map<string, bigint>();
    for (const [resource, millis] of shape.requests) {
      const total = (used.get(resource) ?? 0n) + BigInt(sign) * millis;
      if (total === 0n) used.delete(resource);
      else used.set(resource, total);
    }
    if (used.size > 0) this.used.set(node, used);
    else this.used.delete(node);
    if (!isWaiting) return;
    const count = (this.waiting.get(shape) ?? 0) + sign;
    if (count > 0) this.waiting.set(shape, count);
    else this.waiting.delete(shape);
  }
}

/** Follows the member's nodes and unfinished pods, from its creation until the client's signal ends. */
export class NodeInventory {
  readonly nodes: Informer<Manifest, NodeRecord>;
  readonly pods: Informer<Manifest, PodRecord>;
  readonly #tally = new Tally();

  constructor(client: KubeClient, log: Logger) {
    this.nodes = new Informer(client, NODES, { log, transform: toNodeRecord });
    const fieldSelector = "status.phase!=Succeeded,status.phase!=Failed";
    this.pods = new Informer(client, PODS, { log, fieldSelector, transform: toPodRecord });
    this.pods.subscribe((after, before) => {
      if (before) this.#tally.count(before, -1);
      if (after) this.#tally.count(after, 1);
    }, client.signal);
  }

  /** The sums in the Cluster's status. */
  summary(): Required<Pick<ClusterFacts, "nodeSummary" | "resourceSummary">> {
    const nodes = this.nodes.list();
    const { used } = this.#tally;
    const onNodes = used.entries().flatMap(([node, amounts]): Amounts[] => (node ? [amounts] : []));
    return {
      nodeSummary: { totalNum: nodes.length, readyNum: nodes.filter((node) => node.ready).length },
      resourceSummary: {
        allocatable: formatAmounts(sumAmounts(nodes.map((node) => node.allocatable))),
        allocated: formatAmounts(sumAmounts(onNodes)),
        allocating: formatAmounts(used.get("") ?? new Map()),
      },
    };
  }

  /** It throws where the caches cannot be trusted: no answer is better than a wrong one. */
  async occupancy(): Promise<Occupancy> {
    for (const cache of [this.nodes, this.pods]) {
      await cache.requireSynced();
      if (cache.error) throw new Error(`cannot watch ${cache.resource.plural}`, { cause: cache.error });
    }
    return { nodes: this.nodes.list(), used: this.#tally.used, waiting: this.#tally.waiting };
  }
}
