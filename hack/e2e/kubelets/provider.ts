// Real kubelets without Docker: each cluster is one node in namespaces of its own.
import { explain } from "../../bootstrap/progress.mjs";
import type { ClusterName, ProvidedCluster, Testbed } from "../provider.ts";
import { BUSYBOX, programImage, towlineImage } from "./images.ts";
import { connect } from "./network.ts";
import { loadImages, startNode } from "./node.ts";
import { nodePrograms, type Programs } from "./requirements.ts";
import { clearAbandonedSandboxes, Sandbox } from "./sandbox.ts";

export { missing } from "./requirements.ts";

async function cachedImages(programs: Programs) {
  return {
    busybox: await programImage("busybox", BUSYBOX),
    node: await programImage("node", programs.node),
    etcd: await programImage("etcd", programs.etcd),
    apiServer: await programImage("kube-apiserver", programs["kube-apiserver"]),
    controllerManager: await programImage("kube-controller-manager", programs["kube-controller-manager"]),
  };
}

export async function prepare(): Promise<void> {
  await clearAbandonedSandboxes();
  await cachedImages(await nodePrograms());
}

export async function start(): Promise<Testbed> {
  const programs = await nodePrograms();
  const { busybox, node, etcd, apiServer, controllerManager } = await cachedImages(programs);
  const sandboxes = { east: new Sandbox("east"), west: new Sandbox("west") };
  const both = Object.values(sandboxes);
  const stopping = new AbortController();
  const nodeLogs = async (): Promise<string> => both.map((sandbox) => sandbox.logs()).join("\n");
  const stop = async (): Promise<void> => {
    stopping.abort();
    await Promise.all(both.map((sandbox) => sandbox.close()));
  };
  const startCluster = (name: ClusterName): Promise<ProvidedCluster> =>
    startNode({ name, sandbox: sandboxes[name], programs, pauseImage: busybox.reference }, stopping.signal);

  try {
    await Promise.all(both.map((sandbox) => sandbox.open()));
    await connect(sandboxes);
    const scratchDir = sandboxes.east.dir;
    const [east, west, towline] = await Promise.all([
      startCluster("east"),
      startCluster("west"),
      towlineImage(node, scratchDir),
    ]);
    await Promise.all(both.map((each) => loadImages(each, [busybox, towline, etcd, apiServer, controllerManager])));
    const images = {
      towline: towline.reference,
      workload: busybox.reference,
      etcd: etcd.reference,
      apiServer: apiServer.reference,
      controllerManager: controllerManager.reference,
    };
    return { clusters: { east, west }, images, scratchDir, nodeLogs, stop };
  } catch (cause) {
    const logs = await nodeLogs().catch(explain);
    await stop();
    throw new Error(`cannot start the clusters: ${explain(cause)}\n${logs}`, { cause });
  }
}
