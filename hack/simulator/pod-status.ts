import type { V1Container, V1Pod } from "@kubernetes/client-node";
import { failureOf } from "./failures.ts";

export type PodStep = "start" | "finish" | "remove";

/** What a kubelet would do next with a pod of its node, if its containers started at once and Jobs took no time. */
export function nextStep(pod: V1Pod): PodStep | undefined {
  const { metadata, status } = pod;
  const finished = status?.phase === "Succeeded" || status?.phase === "Failed";
  if (metadata?.deletionTimestamp) {
    if (!finished) return "finish";
    // With no grace left, only finalizers hold the pod.
    return metadata.deletionGracePeriodSeconds === 0 ? undefined : "remove";
  }
  if (finished) return undefined;
  if (failureOf(pod)) return status?.containerStatuses ? undefined : "start";
  if (!status?.conditions?.some((each) => each.type === "Ready" && each.status === "True")) return "start";
  return metadata?.ownerReferences?.some(({ kind }) => kind === "Job") ? "finish" : undefined;
}

/** A strategic merge patch of the status, for a pod whose containers all run. */
export function runningStatus(pod: V1Pod, podIP: string, hostIP: string, now: string): object {
  const startedAt = pod.status?.startTime ?? now;
  const isSidecar = ({ restartPolicy }: V1Container): boolean => restartPolicy === "Always";
  const types = ["PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready"];
  return {
    phase: "Running",
    startTime: startedAt,
    hostIP,
    hostIPs: [{ ip: hostIP }],
    podIP,
    podIPs: [{ ip: podIP }],
    conditions: types.map((type) => ({ type, status: "True", reason: null, lastTransitionTime: now })),
    initContainerStatuses: pod.spec?.initContainers?.map((each) =>
      isSidecar(each) ? running(each, startedAt) : exited(each, startedAt, startedAt),
    ),
    containerStatuses: pod.spec?.containers.map((each) => running(each, startedAt)),
  };
}

/** A strategic merge patch of the status, for a pod whose containers all exited with 0. */
export function finishedStatus(pod: V1Pod, now: string): object {
  const done = (container: V1Container): object => exited(container, pod.status?.startTime ?? now, now);
  const types = ["ContainersReady", "Ready"];
  return {
    phase: "Succeeded",
    conditions: types.map((type) => ({ type, status: "False", reason: "PodCompleted", lastTransitionTime: now })),
    initContainerStatuses: pod.spec?.initContainers?.map(done),
    containerStatuses: pod.spec?.containers.map(done),
  };
}

function running({ name, image }: V1Container, startedAt: Date | string): object {
  return { name, image, imageID: "", restartCount: 0, ready: true, started: true, state: { running: { startedAt } } };
}

function exited({ name, image }: V1Container, startedAt: Date | string, finishedAt: Date | string): object {
  const terminated = { exitCode: 0, reason: "Completed", startedAt, finishedAt };
  return { name, image, imageID: "", restartCount: 0, ready: false, started: false, state: { terminated } };
}
