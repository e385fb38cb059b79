import { type ClusterName, RANGES, run } from "../provider.ts";
import type { Sandbox } from "./sandbox.ts";

export const NODE_ADDRESSES = { east: "10.99.0.1", west: "10.99.0.2" } as const satisfies Record<ClusterName, string>;

/** Joins the nodes by one cable. Neither has a default route, so no packet can be meant for anywhere else. */
export async function connect(sandboxes: Record<ClusterName, Sandbox>): Promise<void> {
  const { east, west } = sandboxes;
  // Outside the node's PID namespace, where the peer's pid means something.
  const cable = ["link", "add", "eth0", "type", "veth", "peer", "name", "eth0", "netns", String(west.pid)];
  await run(["nsenter", `--target=${east.pid}`, "--net", "ip", ...cable]);
  await Promise.all([configure(east, "east", "west"), configure(west, "west", "east")]);
}

async function configure(sandbox: Sandbox, name: ClusterName, peer: ClusterName): Promise<void> {
  const script = `
    hostname ${name}
    ip link set lo up
    ip address add ${NODE_ADDRESSES[name]}/24 dev eth0
    ip link set eth0 up
    ip route add ${RANGES[peer].pods} via ${NODE_ADDRESSES[peer]}
    # The node's own packets to a Service need a route before kube-proxy's rules can redirect them.
    ip route add ${RANGES[name].services} dev eth0
    echo 1 > /proc/sys/net/ipv4/ip_forward
    echo 1 > /proc/sys/net/bridge/bridge-nf-call-iptables`;
  await run(sandbox.inside(["sh", "-ec", script]));
}

/** The CNI configuration. It does not masquerade, so a pod keeps its address in the other cluster. */
export function podNetwork(name: ClusterName): object {
  const ipam = { type: "host-local", subnet: RANGES[name].pods };
  return {
    cniVersion: "1.0.0",
    name: "pods",
    plugins: [{ type: "bridge", isDefaultGateway: true, hairpinMode: true, ipam }],
  };
}
