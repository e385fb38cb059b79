import type { V1Pod } from "@kubernetes/client-node";
import type { Api } from "../fleet/api.ts";
import type { AddressPool } from "./addresses.ts";
import { failingStatus, failureOf } from "./failures.ts";
import { follow } from "./follow.ts";
import type { SimulatedNode } from "./nodes.ts";
import { finishedStatus, nextStep, runningStatus } from "./pod-status.ts";

/** Takes the pods of these nodes through their lives, for ever. */
export function runPods(api: Api, nodes: readonly SimulatedNode[], addresses: AddressPool): Promise<never> {
  return follow<V1Pod>(api, "pods", {
    listed: (pods) =>
      addresses.reset(pods.flatMap((pod) => (pod.status?.podIP ? [[uidOf(pod), pod.status.podIP] as const] : []))),
    deleted: (pod) => addresses.release(uidOf(pod)),
    async tend(pod) {
      const node = nodes.find(({ name }) => name === pod.spec?.nodeName);
      if (node) await advance(api, pod, node, addresses);
    },
  });
}

async function advance(api: Api, pod: V1Pod, node: SimulatedNode, addresses: AddressPool): Promise<void> {
  const step = nextStep(pod);
  if (step === undefined) return;
  const { namespace, name, uid, resourceVersion } = pod.metadata ?? {};
  const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
  if (step === "remove") return api.delete(path, { gracePeriodSeconds: 0, preconditions: { uid } });

  const now = new Date().toISOString();
  const podIP = (): string => (pod.spec?.hostNetwork ? node.address : addresses.assign(uidOf(pod)));
  const failure = failureOf(pod);
  const started = (): object =>
    failure ? failingStatus(pod, failure, now) : runningStatus(pod, podIP(), node.address, now);
  const status = step === "finish" ? finishedStatus(pod, now) : started();
  await api.patch(`${path}/status`, { metadata: { resourceVersion }, status }, "strategic-merge");
}

function uidOf(pod: V1Pod): string {
  return pod.metadata?.uid ?? "";
}
