import { conditionOf } from "../../../kube/kinds/status.ts";
import { dig, digCount, digObjects, isObject, type JsonObject } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { CRASH_MEMORY_MS, SLOW_START_MS } from "../../timings.ts";
import { type Finding, missingConfig, textOf, unschedulable, whyNoPull, whyNoStart } from "./wording.ts";

/** What keeps one pod from running. A pod that is only starting has no cause. */

/** What is kept of a Warning event. */
export interface Warning {
  readonly reason: string;
  readonly message: string;
  /** Empty where it is about the whole object. */
  readonly container: string;
  readonly atMs: number;
}

interface Container {
  readonly spec: JsonObject;
  readonly status: JsonObject;
  /** It is meant to end: an init container that is no sidecar, or one in a Job's pod. */
  readonly mayEnd: boolean;
  readonly isRestarted: boolean;
  readonly warnings: readonly Warning[];
}

const PULLING = ["ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "SignatureValidationFailed"];
const NEVER_PULLED: Readonly<Record<string, string>> = {
  InvalidImageName: "its name is not valid",
  ErrImageNeverPull: "it is not on the node, and its pull policy is Never",
};
/** A crash loop passes through RunContainerError, so that one counts only before the first run. */
const START_ERRORS = /^(CreateContainer(Config)?|RunContainer|P(re|ost)(Create|Start)Hook|ImageInspect)Error$/;

const ageMs = (time: unknown, nowMs: number): number => nowMs - Date.parse(textOf(time));

/**
 * The end of the run that shows a container to be failing. A crash loop goes round waiting, running and terminated, and
 * this gives the same answer all the way round.
 */
function failedRun({ status, mayEnd }: Container, nowMs: number): JsonObject | undefined {
  const end = dig(status, "state", "terminated") ?? dig(status, "lastState", "terminated");
  if (!isObject(end) || (mayEnd && digCount(end, "exitCode") === 0)) return undefined;
  const running = dig(status, "state", "running");
  if (!running) return end;
  const upMs = ageMs(dig(running, "startedAt"), nowMs);
  const isLooping =
    digCount(status, "restartCount") > 1 ? upMs < CRASH_MEMORY_MS : !status.ready && upMs < SLOW_START_MS;
  return isLooping ? end : undefined;
}

function whyEnded({ spec, isRestarted, warnings }: Container, end: JsonObject): Finding[] {
  const subject = `container ${spec.name}`;
  if (end.reason === "OOMKilled") {
    const limit = dig(spec, "resources", "limits", "memory");
    return [{ reason: "OutOfMemory", message: `${subject} runs out of memory${limit ? ` (limit ${limit})` : ""}` }];
  }
  if (end.reason === "StartError" || end.reason === "ContainerCannotRun") {
    const why = whyNoStart(textOf(end.message)) ?? end.reason;
    return [{ reason: "CannotStart", message: `${subject} cannot start: ${why}` }];
  }
  const exit = `${subject} exits with code ${digCount(end, "exitCode")}`;
  const probes = ["Liveness", "Startup"]
    .filter((probe) => warnings.some(({ reason, message }) => reason === "Unhealthy" && message.startsWith(probe)))
    .map((probe): Finding => ({ reason: "ProbeFailed", message: `${subject} fails its ${probe.toLowerCase()} probe` }));
  return [{ reason: isRestarted ? "CrashLoop" : "PodFailed", message: exit }, ...probes];
}

function containerFindings(container: Container, nowMs: number): Finding[] {
  const { spec, status, warnings } = container;
  const [subject, image] = [`container ${spec.name}`, textOf(spec.image)];
  const [waitsFor = "", said = ""] = ["reason", "message"].map((field) =>
    textOf(dig(status, "state", "waiting", field)),
  );
  if (PULLING.includes(waitsFor) || Object.hasOwn(NEVER_PULLED, waitsFor)) {
    // While it backs off, an older kubelet gives the error only in an event.
    const earlier = warnings.filter(({ reason }) => reason === "Failed").map(({ message }) => message);
    const why = NEVER_PULLED[waitsFor] ?? whyNoPull(image, [said, ...earlier]);
    return [{ reason: "ImagePull", message: `image ${image} cannot be pulled${why ? `: ${why}` : ""}` }];
  }
  const end = failedRun(container, nowMs);
  if (START_ERRORS.test(waitsFor) && !(end && waitsFor === "RunContainerError")) {
    const message = `${subject} cannot start: ${whyNoStart(said) ?? waitsFor}`;
    return [missingConfig(said) ?? { reason: "CannotStart", message }];
  }
  if (end) return whyEnded(container, end);
  const dueMs = digCount(spec, "readinessProbe", "initialDelaySeconds") * 1000 + SLOW_START_MS;
  const isOverdue = ageMs(dig(status, "state", "running", "startedAt"), nowMs) >= dueMs;
  return spec.readinessProbe && !status.ready && status.started !== false && isOverdue
    ? [{ reason: "ProbeFailed", message: `${subject} fails its readiness probe` }]
    : [];
}

function containersOf(pod: Manifest, warnings: readonly Warning[]): Container[] {
  const policy = dig(pod, "spec", "restartPolicy") ?? "Always";
  const listed = (specs: string, statuses: string, isInit: boolean): Container[] =>
    digObjects(pod, "spec", specs).map((spec) => ({
      spec,
      status: digObjects(pod, "status", statuses).find(({ name }) => name === spec.name) ?? {},
      mayEnd: isInit ? spec.restartPolicy !== "Always" : policy !== "Always",
      isRestarted: (spec.restartPolicy ?? policy) !== "Never",
      warnings: warnings.filter(({ container }) => container === spec.name),
    }));
  const init = listed("initContainers", "initContainerStatuses", true);
  // The kubelet stops a sidecar when its pod ends, and that is no failure of the sidecar's.
  const isOver = dig(pod, "status", "phase") === "Failed";
  return [...init.filter(({ mayEnd }) => mayEnd || !isOver), ...listed("containers", "containerStatuses", false)];
}

const SET_UP_FAILURES: Readonly<Record<string, Finding>> = {
  FailedAttachVolume: { reason: "VolumeFailed", message: "a volume cannot be attached" },
  FailedMount: { reason: "VolumeFailed", message: "a volume cannot be mounted" },
  FailedCreatePodSandBox: { reason: "CannotStart", message: "the node cannot set up the pod's sandbox or network" },
};

/** The reasons of the events that say something which a pod's status does not. */
export const TELLING_EVENTS: readonly string[] = ["Failed", "Unhealthy", ...Object.keys(SET_UP_FAILURES)];

/** Before its first container, only events tell. A first try often fails, so most count only after a while. */
function setUpFindings(pod: Manifest, warnings: readonly Warning[], nowMs: number): Finding[] {
  const missing = warnings.flatMap(({ reason, message }) => (reason === "FailedMount" && missingConfig(message)) || []);
  if (missing.length > 0 || ageMs(pod.metadata.creationTimestamp, nowMs) < SLOW_START_MS) return missing;
  const [first] = Object.entries(SET_UP_FAILURES).filter(([word]) => warnings.some(({ reason }) => reason === word));
  return first ? [first[1]] : [];
}

function schedulingFinding(pod: Manifest, { reason, message }: JsonObject): Finding {
  if (reason === "SchedulingGated") return { reason: "SchedulingGated", message: "it has scheduling gates" };
  const claims = digObjects(pod, "spec", "volumes").flatMap(
    (volume) => textOf(dig(volume, "persistentVolumeClaim", "claimName")) || [],
  );
  const found = unschedulable(textOf(message), claims);
  // A StatefulSet names its claims after their pods.
  const isNamedAfterPod = found.reason === "UnboundClaim" && pod.metadata.ownerReferences;
  return isNamedAfterPod ? { ...found, message: found.message.replaceAll(pod.metadata.name, "*") } : found;
}

/** `warnings` are the pod's own, the latest first. */
export function podFindings(pod: Manifest, warnings: readonly Warning[], nowMs: number): Finding[] {
  const phase = dig(pod, "status", "phase");
  if (pod.metadata.deletionTimestamp || phase === "Succeeded") return [];
  // A server's pod that was evicted has been replaced, and may lie there for months.
  if (phase === "Failed" && pod.metadata.ownerReferences && dig(pod, "spec", "restartPolicy") === "Always") return [];
  const ending = phase === "Failed" && /^[A-Z][\w./-]{0,63}$/.exec(textOf(dig(pod, "status", "reason")))?.[0];
  if (ending) return [{ reason: "PodFailed", message: `its node ended it: ${ending}` }];
  const scheduled = conditionOf(pod.status, "PodScheduled");
  if (scheduled?.status === "False") return [schedulingFinding(pod, scheduled)];

  const containers = containersOf(pod, warnings);
  const found = containers.flatMap((each) => containerFindings(each, nowMs));
  const isSetUp =
    conditionOf(pod.status, "PodReadyToStartContainers")?.status === "True" ||
    containers.some(({ status }) => dig(status, "state", "running") || dig(status, "state", "terminated"));
  return found.length > 0 || isSetUp ? found : setUpFindings(pod, warnings, nowMs);
}
