import { setTimeout as sleep } from "node:timers/promises";
import { waitFor } from "../../fleet/wait.ts";
import { type ProvidedCluster, run } from "../provider.ts";
import { makeCredentials } from "./credentials.ts";
import * as daemons from "./daemons.ts";
import type { ImageArchive } from "./images.ts";
import { NODE_ADDRESSES } from "./network.ts";
import type { Sandbox } from "./sandbox.ts";
import { localStorage } from "./storage.ts";

/** Each probe starts a program, which would otherwise take the cores from those that it waits for. */
const PROBE_PAUSE_MS = 400;

/** Starts a control plane and a kubelet in a connected sandbox. Resolves once a pod could be scheduled. */
export async function startNode(spec: daemons.NodeSpec, signal: AbortSignal): Promise<ProvidedCluster> {
  const { name, sandbox, programs } = spec;
  const credentials = await makeCredentials(sandbox, name);
  const { kubeconfig } = credentials;
  const kubectl = (args: string[], input?: string): Promise<string> =>
    run(sandbox.beside([programs.kubectl, `--kubeconfig=${kubeconfig}`, `--cache-dir=${sandbox.dir}`, ...args]), input);
  const until = (what: string, probe: () => Promise<unknown>): Promise<unknown> =>
    waitFor(`${what} in ${name}`, () => sleep(PROBE_PAUSE_MS).then(probe), { signal });

  sandbox.startDaemon("containerd", daemons.containerd(spec));
  sandbox.startDaemon("etcd", daemons.etcd(spec));
  sandbox.startDaemon("kube-apiserver", daemons.apiServer(spec, credentials));
  await until("containerd", () => run(sandbox.inside(["ctr", "version"])));
  await until("the API server", () => kubectl(["get", "--raw=/readyz"]));

  sandbox.startDaemon("kubelet", daemons.kubelet(spec, credentials));
  sandbox.startDaemon("kube-controller-manager", daemons.controllerManager(spec, credentials));
  sandbox.startDaemon("kube-scheduler", daemons.scheduler(spec, credentials));
  sandbox.startDaemon("kube-proxy", daemons.proxy(spec, credentials));
  sandbox.startDaemon("coredns", daemons.dns(spec, credentials));
  await kubectl(["create", "--validate=false", "--filename=-"], JSON.stringify(localStorage(sandbox, name)));
  // A node is tainted until it is Ready.
  await until("the node", async () => !JSON.parse(await kubectl(["get", "node", name, "--output=json"])).spec.taints);
  await until("the default ServiceAccount", () => kubectl(["get", "serviceaccount", "default"]));

  return {
    name,
    kubeconfig,
    nodeAddress: NODE_ADDRESSES[name],
    beside: (command) => sandbox.beside(command),
    onNode: (command) => sandbox.inside(command),
  };
}

export async function loadImages(sandbox: Sandbox, images: readonly ImageArchive[]): Promise<void> {
  for (const { file } of images) await run(sandbox.inside(["ctr", "--namespace=k8s.io", "images", "import", file]));
}
