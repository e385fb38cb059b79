import { setTimeout as sleep } from "node:timers/promises";
import type { V1Pod, V1PodList } from "@kubernetes/client-node";
import { explain } from "../bootstrap/progress.mjs";
import { type Api, ApiError } from "../fleet/api.ts";
import type { AddressPool } from "./addresses.ts";
import type { SimulatedNode } from "./nodes.ts";
import { finishedStatus, nextStep, runningStatus } from "./pod-status.ts";

const PODS = "/api/v1/pods";
const RETRY_MS = 1000;

/** Takes the pods of these nodes through their lives, for ever. The list after each watch retries what failed. */
export async function runPods(api: Api, nodes: readonly SimulatedNode[], addresses: AddressPool): Promise<never> {
  async function tend(pod: V1Pod): Promise<void> {
    const node = nodes.find(({ name }) => name === pod.spec?.nodeName);
    if (node === undefined) return;
    try {
      await advance(api, pod, node, addresses);
    } catch (error) {
      // The pod has changed or gone since this event, and the watch will say how.
      if (error instanceof ApiError && (error.status === 404 || error.status === 409)) return;
      console.error(`pod ${pod.metadata?.namespace}/${pod.metadata?.name}: ${explain(error)}`);
    }
  }

  for (;;) {
    try {
      const { items, metadata }: V1PodList = JSON.parse(await api.text("GET", PODS));
      addresses.reset(items.flatMap((pod) => (pod.status?.podIP ? [[uidOf(pod), pod.status.podIP] as const] : [])));
      for (const pod of items) await tend(pod);
      for await (const { type, object } of api.watch<V1Pod>(PODS, metadata?.resourceVersion ?? "")) {
        if (type === "DELETED") addresses.release(uidOf(object));
        else await tend(object);
      }
    } catch (error) {
      console.error(`watching pods: ${explain(error)}`);
      await sleep(RETRY_MS);
    }
  }
}

async function advance(api: Api, pod: V1Pod, node: SimulatedNode, addresses: AddressPool): Promise<void> {
  const step = nextStep(pod);
  if (step === undefined) return;
  const { namespace, name, uid, resourceVersion } = pod.metadata ?? {};
  const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
  if (step === "remove") return api.delete(path, { gracePeriodSeconds: 0, preconditions: { uid } });

  const now = new Date().toISOString();
  const podIP = (): string => (pod.spec?.hostNetwork ? node.address : addresses.assign(uidOf(pod)));
  const status = step === "start" ? runningStatus(pod, podIP(), node.address, now) : finishedStatus(pod, now);
  await api.patch(`${path}/status`, { metadata: { resourceVersion }, status }, "strategic-merge");
}

function uidOf(pod: V1Pod): string {
  return pod.metadata?.uid ?? "";
}
