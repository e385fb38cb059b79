import type { V1Container, V1Pod } from "@kubernetes/client-node";

/** On a pod, this makes its containers fail. */
export const FAILURE_ANNOTATION = "simulator.towline.dev/failure";

const crashing = (exitCode: number, reason: string): object => ({
  restartCount: 5,
  state: { waiting: { reason: "CrashLoopBackOff", message: "back-off 2m40s restarting failed container" } },
  lastState: { terminated: { exitCode, reason, containerID: "simulated://previous" } },
});

/** What a kubelet reports of a container that fails in each way. */
const FAILURES = {
  CrashLoop: () => crashing(1, "Error"),
  OutOfMemory: () => crashing(137, "OOMKilled"),
  ImagePull: ({ image }: V1Container) => ({
    restartCount: 0,
    state: { waiting: { reason: "ErrImagePull", message: `failed to resolve reference "${image}": not found` } },
  }),
};

export type Failure = keyof typeof FAILURES;

export function failureOf({ metadata }: V1Pod): Failure | undefined {
  const asked = metadata?.annotations?.[FAILURE_ANNOTATION] ?? "";
  return Object.hasOwn(FAILURES, asked) ? (asked as Failure) : undefined;
}

/** A strategic merge patch of the status, for a pod whose containers all fail. */
export function failingStatus(pod: V1Pod, failure: Failure, now: string): object {
  const notReady = { status: "False", reason: "ContainersNotReady", lastTransitionTime: now };
  return {
    phase: failure === "ImagePull" ? "Pending" : "Running",
    startTime: now,
    conditions: ["ContainersReady", "Ready"].map((type) => ({ type, ...notReady })),
    containerStatuses: pod.spec?.containers.map((container) => {
      const { name, image } = container;
      return { name, image, imageID: "", ready: false, started: false, ...FAILURES[failure](container) };
    }),
  };
}
