// What a large member costs its agent. Run it with `node --expose-gc hack/bench/nodes.ts`,
// and add the Node flags of the agent's chart to get the figures in docs/reference/performance.md.
// The agent's own caches read the lists from this process, page by page, and no API server takes part.

import { randomUUID } from "node:crypto";
import { admitted } from "../../agent/calls/fit.ts";
import { fitOnNodes } from "../../agent/observe/nodes/estimate.ts";
import { NodeInventory } from "../../agent/observe/nodes/inventory.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { createLogger } from "../../kube/telemetry/log.ts";

const [NODES, PODS, WORKLOADS, PAGE_SIZE] = [5_000, 100_000, 2_000, 500];

const nodeName = (at: number): string => `ip-10-0-${at % NODES}.eu-west-1.compute.internal`;
const identity = (name: string, at: number) => ({ name, uid: randomUUID(), resourceVersion: String(1e8 + at) });

function node(at: number): object {
  const pool = Array.from({ length: 20 }, (_, label) => [
    `pool.example.com/label-${label}`,
    `value-of-pool-${at % 10}`,
  ]);
  const labels = { ...Object.fromEntries(pool), "kubernetes.io/hostname": nodeName(at) };
  const allocatable = { cpu: "64", memory: "256Gi", pods: "110", "ephemeral-storage": "500Gi", "hugepages-2Mi": "0" };
  const status = { allocatable, conditions: [{ type: "Ready", status: "True" }] };
  return { metadata: { ...identity(nodeName(at), at), labels }, status };
}

function pod(at: number): object {
  const workload = at % WORKLOADS;
  const env = Array.from({ length: 40 }, (_, each) => ({ name: `SETTING_${each}`, value: `value ${each} of ${at}` }));
  const resources = { requests: { cpu: `${100 + workload}m`, memory: "512Mi" } };
  return {
    metadata: { ...identity(`workload-${workload}-7d9f8b6c5d-${at}`, at), namespace: `namespace-${workload % 200}` },
    spec: { nodeName: nodeName(at), containers: [{ name: "main", image: "main:1", env, resources }] },
  };
}

const client = {
  signal: new AbortController().signal,
  watch: () => new Promise(() => {}),
  async *pages({ plural }: { plural: string }) {
    const [total, make] = plural === "nodes" ? [NODES, node] : [PODS, pod];
    for (let from = 0; from < total; from += PAGE_SIZE) {
      const text = JSON.stringify(Array.from({ length: PAGE_SIZE }, (_, at) => make(from + at)));
      yield { items: JSON.parse(text), metadata: { resourceVersion: "1" } };
    }
  },
};

function heapMiB(): number {
  if (!globalThis.gc) throw new Error("run this with node --expose-gc");
  globalThis.gc();
  return process.memoryUsage().heapUsed / 2 ** 20;
}

const beforeMiB = heapMiB();
const inventory = new NodeInventory(client as unknown as KubeClient, createLogger("silent"));
const occupancy = await inventory.occupancy();
console.log(`${inventory.nodes.size} nodes and ${inventory.pods.size} pods`);
console.log(`Heap that they keep: ${(heapMiB() - beforeMiB).toFixed(0)} MiB`);
console.log(`Peak resident memory of this process: ${(process.resourceUsage().maxRSS / 2 ** 10).toFixed(0)} MiB`);

const set = {
  name: "",
  namespace: "shop",
  count: 1,
  requests: { cpu: "4", memory: "8Gi" },
  limits: {},
  termsJson: "{}",
};
const [ROUNDS, started] = [20, process.cpuUsage()];
for (let round = 0; round < ROUNDS; round++) fitOnNodes(occupancy, [admitted(set, [])]);
const { user, system } = process.cpuUsage(started);
console.log(`CPU for one estimate: ${((user + system) / 1_000 / ROUNDS).toFixed(0)} ms`);
