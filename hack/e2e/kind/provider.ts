// Two kind clusters on Docker's "kind" network.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ensurePrograms } from "../../bootstrap/programs.mjs";
import { ROOT } from "../../checkout.mjs";
import { CLUSTER_NAMES, type ClusterName, type ProvidedCluster, RANGES, run, type Testbed } from "../provider.ts";

const NODE_IMAGE = "kindest/node:v1.34.0";
/** The nodes pull every image but ours. */
const IMAGES = { towline: "localhost/towline:e2e", workload: "docker.io/library/busybox:1.37" };

const kindName = (name: ClusterName): string => `towline-e2e-${name}`;
const container = (name: ClusterName): string => `${kindName(name)}-control-plane`;

/** kind's arguments. A `kubeconfig` keeps it from editing the user's own. */
export const KIND_ARGS = {
  create: (kubeconfig: string) => ["create", "cluster", "--config=-", `--kubeconfig=${kubeconfig}`, "--wait=3m"],
  load: (name: ClusterName) => ["load", "docker-image", IMAGES.towline, `--name=${kindName(name)}`],
  delete: (kubeconfig: string) => ["delete", "clusters", `--kubeconfig=${kubeconfig}`, ...CLUSTER_NAMES.map(kindName)],
};

export function clusterConfig(name: ClusterName): string {
  return JSON.stringify({
    apiVersion: "kind.x-k8s.io/v1alpha4",
    kind: "Cluster",
    name: kindName(name),
    networking: { podSubnet: RANGES[name].pods, serviceSubnet: RANGES[name].services },
    nodes: [{ role: "control-plane", image: NODE_IMAGE }],
  });
}

async function runKind(args: readonly string[], input?: string): Promise<string> {
  return run([(await ensurePrograms(["kind"])).kind, ...args], input);
}

export function missing(): Promise<string[]> {
  return run(["docker", "info"]).then(
    () => [],
    () => ["a running Docker engine (https://docs.docker.com/engine/)"],
  );
}

export async function prepare(): Promise<void> {
  await ensurePrograms(["kind"]);
  await run(["docker", "pull", NODE_IMAGE]);
}

async function createCluster(name: ClusterName, dir: string): Promise<ProvidedCluster> {
  const kubeconfig = join(dir, `${name}.kubeconfig`);
  await runKind(KIND_ARGS.create(kubeconfig), clusterConfig(name));
  await runKind(KIND_ARGS.load(name));
  const format = "--format={{.NetworkSettings.Networks.kind.IPAddress}}";
  return {
    name,
    kubeconfig,
    nodeAddress: (await run(["docker", "inspect", format, container(name)])).trim(),
    beside: (command) => command,
    onNode: (command) => ["docker", "exec", container(name), ...command],
  };
}

async function routePods(from: ProvidedCluster, to: ProvidedCluster): Promise<void> {
  const { pods } = RANGES[to.name];
  await run(from.onNode(["ip", "route", "add", pods, "via", to.nodeAddress]));
  // Ahead of kind's rule that masquerades whatever leaves the cluster's own pod range.
  const exempt = ["-I", "POSTROUTING", "-s", RANGES[from.name].pods, "-d", pods, "-j", "ACCEPT"];
  await run(from.onNode(["iptables", "-t", "nat", ...exempt]));
}

async function nodeLogs(): Promise<string> {
  const journal = ["journalctl", "--unit=kubelet", "--lines=20"];
  return (await Promise.all(CLUSTER_NAMES.map((name) => run(["docker", "exec", container(name), ...journal])))).join(
    "",
  );
}

export async function start(): Promise<Testbed> {
  const scratchDir = mkdtempSync(join(tmpdir(), "towline-kind-"));
  const deleteClusters = (): Promise<string> => runKind(KIND_ARGS.delete(join(scratchDir, "none")));
  const stop = async (): Promise<void> => {
    await deleteClusters();
    rmSync(scratchDir, { recursive: true, force: true });
  };
  try {
    // A run that was killed leaves its clusters.
    await deleteClusters();
    await run(["docker", "build", `--tag=${IMAGES.towline}`, ROOT]);
    const east = await createCluster("east", scratchDir);
    const west = await createCluster("west", scratchDir);
    await routePods(east, west);
    await routePods(west, east);
    return { clusters: { east, west }, images: IMAGES, scratchDir, nodeLogs, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
