import { dig, digCount, digObjects, type JsonObject } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";

/** A pod in a few words, which are those of `kubectl get pods`. */
export interface PodSummary {
  readonly ready: string;
  readonly status: string;
  readonly restarts: number;
}

/** The text at a path, or none. */
export function textAt(value: unknown, ...path: readonly string[]): string {
  const found = dig(value, ...path);
  return typeof found === "string" ? found : "";
}

/** Why a container is not running, where its status says. */
function whyStopped({ state }: JsonObject): string {
  const terminated = dig(state, "terminated");
  if (!terminated) return textAt(state, "waiting", "reason");
  const signal = digCount(terminated, "signal");
  return textAt(terminated, "reason") || (signal ? `Signal:${signal}` : `ExitCode:${digCount(terminated, "exitCode")}`);
}

const isReady = (status: JsonObject): boolean => status.ready === true && Boolean(dig(status, "state", "running"));

export function summarise(pod: Manifest): PodSummary {
  const declaredInits = digObjects(pod, "spec", "initContainers");
  const sidecars = new Set(declaredInits.filter((each) => each.restartPolicy === "Always").map(({ name }) => name));
  const inits = digObjects(pod, "status", "initContainerStatuses");
  const containers = digObjects(pod, "status", "containerStatuses");
  const conditions = digObjects(pod, "status", "conditions");
  const holds = (type: string): boolean => conditions.some((each) => each.type === type && each.status === "True");
  const phase = textAt(pod, "status", "phase");

  const stuckAt = inits.findIndex((each) => {
    const hasSucceeded = dig(each, "state", "terminated", "exitCode") === 0;
    return !hasSucceeded && !(sidecars.has(each.name) && each.started);
  });
  const stuck = inits[stuckAt];
  const isGated = conditions.some(({ reason }) => reason === "SchedulingGated");
  let status = isGated ? "SchedulingGated" : textAt(pod, "status", "reason") || phase;
  if (stuck) {
    const why = whyStopped(stuck);
    status = `Init:${why && why !== "PodInitializing" ? why : `${stuckAt}/${declaredInits.length}`}`;
  }
  const hasStarted = !stuck || holds("Initialized");
  if (hasStarted) {
    const reasons = containers.map(whyStopped).filter(Boolean);
    status = reasons[0] ?? status;
    if (status === "Completed") {
      const isRunning = containers.some(isReady);
      const failure = reasons.find((each) => each !== "Completed");
      status = isRunning && holds("Ready") ? "Running" : (failure ?? (isRunning ? "NotReady" : status));
    }
  }
  if (pod.metadata.deletionTimestamp && phase !== "Succeeded" && phase !== "Failed") status = "Terminating";

  const lasting = [...inits.filter(({ name }) => sidecars.has(name)), ...(hasStarted ? containers : [])];
  return {
    ready: `${lasting.filter(isReady).length}/${digObjects(pod, "spec", "containers").length + sidecars.size}`,
    status,
    restarts: (hasStarted ? lasting : inits).reduce((sum, each) => sum + digCount(each, "restartCount"), 0),
  };
}
