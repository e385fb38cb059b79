import { expect } from "vitest";
import type { Client } from "./client.ts";
import { AGENT, HUB, type Release } from "./releases.ts";
import { type Cluster, testbed } from "./stage.ts";

const NODE_PORT = 30443;
const WAIT = ["--wait", "--timeout=3m"];

/** The flags that set one of a chart's images. With no reference, the chart's default stands. */
function image(key: string, reference?: string) {
  const [, repository, tag] = /^(.+):(.+)$/.exec(reference ?? "") ?? [];
  return reference ? [`--set-string=${key}.repository=${repository},${key}.tag=${tag}`] : [];
}

/** So that the cluster refuses any pod of the chart that breaks the restricted Pod Security profile. */
function restrict(cluster: Cluster, { namespace }: Release) {
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  return cluster.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace, labels } });
}

export async function installHub(host: Cluster, ...flags: string[]) {
  const { towline, etcd, apiServer, controllerManager } = testbed.images;
  await restrict(host, HUB);
  await host.helm(
    ...["install", HUB.name, HUB.chart, `--namespace=${HUB.namespace}`, "--create-namespace", ...WAIT],
    `--set=grpc.service.type=NodePort,grpc.service.nodePort=${NODE_PORT}`,
    `--set=grpc.publicAddress=${host.node.nodeAddress}:${NODE_PORT}`,
    ...image("image", towline),
    ...image("bundled.etcd.image", etcd),
    ...image("bundled.apiServer.image", apiServer),
    ...image("bundled.controllerManager.image", controllerManager),
    ...flags,
  );
}

/** Makes a token, runs the very command that is printed with it, and waits until the Cluster is Ready. */
export async function join(hub: Client, member: Cluster, ...flags: string[]) {
  const invitation = await hub.run([process.execPath, "dist/towline.js", "token", "create", "--cluster", member.name]);
  const command = /helm install .*/s.exec(invitation)?.[0].trim();
  expect(command, "the printed install command").toBeDefined();
  await restrict(member, AGENT);
  await member.run(["sh", "-c", `${command} "$@"`, "sh", ...WAIT, ...flags]);
  await hub.untilCondition("cluster", member.name, "Ready");
}

export function upgrade(cluster: Cluster, { name, namespace, chart }: Release, ...flags: string[]) {
  return cluster.helm(
    "upgrade",
    name,
    chart,
    `--namespace=${namespace}`,
    "--reset-then-reuse-values",
    ...WAIT,
    ...flags,
  );
}

export function uninstall(cluster: Cluster, { name, namespace }: Release) {
  return cluster.helm("uninstall", name, `--namespace=${namespace}`, "--cascade=foreground", ...WAIT);
}
