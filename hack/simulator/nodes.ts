import { setTimeout as sleep } from "node:timers/promises";
import type { V1Node } from "@kubernetes/client-node";
import { explain } from "../bootstrap/progress.mjs";
import type { Api } from "../fleet/api.ts";
import { LOOPBACK } from "../fleet/ports.ts";

export interface SimulatedNode {
  readonly name: string;
  readonly address: string;
  /** Where its logs are served, on loopback. */
  readonly port: number;
}

/** How many each cluster has. */
export const NODES = 3;
const CAPACITY = { cpu: "16", memory: "64Gi", "ephemeral-storage": "100Gi", pods: "250" };
const HEARTBEAT_MS = 10_000;
const RETRY_MS = 1000;
const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";

/** Registers the nodes and renews their Leases for ever. One that was marked lost, as after a laptop's sleep, recovers. */
export async function keepNodesReady(api: Api, nodes: readonly SimulatedNode[]): Promise<never> {
  for (;;) {
    try {
      for (const node of nodes) await heartbeat(api, node);
      await sleep(HEARTBEAT_MS);
    } catch (error) {
      console.error(`node heartbeat: ${explain(error)}`);
      await sleep(RETRY_MS);
    }
  }
}

async function heartbeat(api: Api, node: SimulatedNode): Promise<void> {
  const { name } = node;
  const existing = await api.get<V1Node>(`/api/v1/nodes/${name}`);
  if (existing === undefined) {
    const labels = { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64" };
    const metadata = { name, labels: { ...labels, "towline.dev/simulated": "true" } };
    await api.create("/api/v1/nodes", { metadata, status: await healthyStatus(api, node) });
  } else if (!isServedBy(existing, node)) {
    await api.patch(`/api/v1/nodes/${name}/status`, { status: await healthyStatus(api, node) });
  }

  // A Lease's time must have six decimals.
  const spec = {
    holderIdentity: name,
    leaseDurationSeconds: 40,
    renewTime: new Date().toISOString().replace("Z", "000Z"),
  };
  const lease = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata: { name }, spec };
  await api.text(
    "PATCH",
    `${LEASES}/${name}?fieldManager=node-simulator&force=true`,
    lease,
    "application/apply-patch+yaml",
  );
}

function isServedBy({ status }: V1Node, { port }: SimulatedNode): boolean {
  const isReady = status?.conditions?.some((each) => each.type === "Ready" && each.status === "True") ?? false;
  return isReady && status?.daemonEndpoints?.kubeletEndpoint?.Port === port;
}

async function healthyStatus(api: Api, { address, port }: SimulatedNode): Promise<object> {
  const version = await api.get<{ gitVersion: string }>("/version");
  const now = new Date().toISOString();
  const condition = (type: string, status: string): object => ({
    type,
    status,
    reason: "Simulated",
    lastHeartbeatTime: now,
    lastTransitionTime: now,
  });
  return {
    capacity: CAPACITY,
    allocatable: CAPACITY,
    addresses: [
      { type: "InternalIP", address },
      // The API server dials this one for logs.
      { type: "Hostname", address: LOOPBACK },
    ],
    daemonEndpoints: { kubeletEndpoint: { Port: port } },
    nodeInfo: {
      kubeletVersion: version?.gitVersion,
      operatingSystem: "linux",
      architecture: "amd64",
      osImage: "Simulated",
    },
    conditions: [
      ...["MemoryPressure", "DiskPressure", "PIDPressure"].map((type) => condition(type, "False")),
      condition("Ready", "True"),
    ],
  };
}
