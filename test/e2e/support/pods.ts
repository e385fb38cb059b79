import { expect } from "vitest";
import type { Json } from "../../support/server.ts";
import { AGENT, HUB } from "./releases.ts";
import type { Cluster } from "./stage.ts";

/** Where some pods are. */
export interface PodSet {
  readonly namespace: string;
  readonly selector: string;
}

const component = (namespace: string, name: string) => ({ namespace, selector: `app.kubernetes.io/component=${name}` });
export const HUB_PODS = component(HUB.namespace, "hub");
export const CONTROL_PLANE_PODS = component(HUB.namespace, "control-plane");
export const API_SERVER_PODS = component(HUB.namespace, "apiserver");
export const KEEPER_PODS = component(HUB.namespace, "etcd-keeper");
export const AGENT_PODS = component(AGENT.namespace, "agent");

/** Two readings are equal only if no pod was replaced or is going, and no container restarted. */
export async function pods(cluster: Cluster, { namespace, selector }: PodSet) {
  return (await cluster.list("pods", namespace, selector)).map(({ metadata, status }) => ({
    name: metadata.name,
    uid: metadata.uid,
    address: status.podIP,
    containers: status.containerStatuses?.map(({ containerID }: Json) => containerID),
    restarts: status.containerStatuses?.map(({ restartCount }: Json) => restartCount),
    ready:
      !metadata.deletionTimestamp &&
      status.conditions?.some((each: Json) => each.type === "Ready" && each.status === "True"),
  }));
}

/** Waits until there are exactly that many pods, all Ready, and resolves with them. */
export async function readyPods(cluster: Cluster, set: PodSet, count = 1) {
  let found: Awaited<ReturnType<typeof pods>> = [];
  const readiness = async () => {
    found = await pods(cluster, set);
    return found.map(({ ready }) => ready);
  };
  await expect.poll(readiness, { message: `${set.selector} in ${cluster.name}` }).toEqual(Array(count).fill(true));
  return found;
}
