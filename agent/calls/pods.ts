import { dig, digObjects } from "../../kube/meta/json.ts";
import type { KubeObject, Manifest, ObjectMeta, OwnerReference } from "../../kube/meta/objects.ts";

/** What reading one pod's log takes. */
export interface PodLog {
  readonly metadata: Pick<ObjectMeta, "name" | "namespace" | "uid" | "resourceVersion">;
  readonly controller: OwnerReference | undefined;
  readonly container: string;
  /** The run of the container whose log the kubelet serves now. Undefined where there is none. */
  readonly run: string | undefined;
  /** Why there is no run. */
  readonly problem: string;
  /** Whether a run may still come. */
  readonly isAwaited: boolean;
}

const DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container";

export function controllerOf({ metadata }: KubeObject): OwnerReference | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller);
}

/** Without a container's name, it chooses as kubectl does. */
export function toPodLog(pod: Manifest, wanted: string): PodLog {
  const { name, namespace, uid, resourceVersion, annotations } = pod.metadata;
  const names = ["containers", "initContainers", "ephemeralContainers"]
    .flatMap((field) => digObjects(pod, "spec", field))
    .map((each) => String(each.name));
  const container = wanted || names.find((each) => each === annotations?.[DEFAULT_CONTAINER]) || (names[0] ?? "");
  const status = ["containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"]
    .flatMap((field) => digObjects(pod, "status", field))
    .find((each) => each.name === container);
  // Between two runs, the kubelet serves the last one's log.
  const isCurrent = dig(status, "state", "running") ?? dig(status, "state", "terminated");
  const run = isCurrent ? status : dig(status, "lastState", "terminated");
  const why = dig(status, "state", "waiting", "reason") ?? dig(pod, "status", "phase");
  const isAwaited = names.includes(container);
  return {
    metadata: { name, namespace, uid, resourceVersion },
    controller: controllerOf(pod),
    container,
    run: run ? String(dig(run, "containerID") ?? status?.restartCount) : undefined,
    problem: isAwaited
      ? `container ${container} has not started (${why})`
      : `it has no container "${container}", only ${names.join(", ")}`,
    isAwaited,
  };
}
