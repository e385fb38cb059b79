import { dig, digCount, digObjects, isObject, type JsonObject } from "../meta/json.ts";
import type { Manifest } from "../meta/objects.ts";
import { drop } from "./assigned.ts";
import { replicasAt } from "./paths.ts";
import type { KindRules, StatusInput } from "./rules.ts";
import { alsoTimed, anywhere, conditionOf, everywhere, holds, timed, timesOf, total, unlessEmpty } from "./status.ts";
import { POD_TEMPLATE_SPEC, portion, runsPods } from "./workload.ts";

const GENERATED_LABELS = ["controller-uid", "job-name"].flatMap((name) => [name, `batch.kubernetes.io/${name}`]);

function stripSelector(job: Manifest): void {
  if (dig(job, "spec", "manualSelector") === true) return;
  const podLabels = dig(job, "spec", "template", "metadata", "labels");
  // A Job without labels of its own is given its pods'.
  const { labels } = job.metadata;
  drop(labels, ...GENERATED_LABELS.filter((key) => labels?.[key] === dig(podLabels, key)));
  drop(podLabels, ...GENERATED_LABELS);
  if (isObject(podLabels) && Object.keys(podLabels).length === 0)
    drop(dig(job, "spec", "template", "metadata"), "labels");
  drop(job.spec, "selector");
}

/** A verdict cannot be taken back, so it is given only on reports about the template as it is now. */
function conditionsOf(input: StatusInput): JsonObject[] {
  const { previous, members, current } = input;
  if (holds(previous, "Failed")) return digObjects(previous, "conditions");

  const [failure] = holds(previous, "FailureTarget")
    ? [conditionOf(previous, "FailureTarget")]
    : current
      ? anywhere(input, "Failed")
      : [];
  if (failure) {
    const { reason, message } = failure;
    const isStill = total(members, "active") + total(members, "terminating") === 0;
    const types = isStill ? ["FailureTarget", "Failed"] : ["FailureTarget"];
    return types.map((type) => timed(input, { type, status: "True", reason, message }));
  }
  if (current && members.every(({ status }) => holds(status, "Complete"))) {
    const verdict = { status: "True", reason: "CompletionsReached", message: "Complete in every cluster" };
    return ["SuccessCriteriaMet", "Complete"].map((type) => timed(input, { type, ...verdict }));
  }
  return everywhere(input, "Suspended");
}

/**
 * The server holds a Job's status to the order in which one controller would write it: the start time is set once,
 * counts of ended pods never fall, each verdict follows its forerunner, and a finished Job has no running pods.
 */
function sumStatus(input: StatusInput): JsonObject {
  const { previous, members, now } = input;
  if (holds(previous, "Complete")) return previous;
  const conditions = conditionsOf(input);
  const isComplete = holds({ conditions }, "Complete");
  const isFinished = isComplete || holds({ conditions }, "Failed");
  const running = (field: string): number => (isFinished ? 0 : total(members, field));
  const ended = (field: string): number => Math.max(total(members, field), digCount(previous, field));
  const startTime = previous.startTime ?? timesOf(members, "startTime")[0] ?? (isFinished ? now : undefined);
  return {
    startTime,
    completionTime: isComplete ? [startTime, timesOf(members, "completionTime").at(-1) ?? now].sort()[1] : undefined,
    active: running("active") || undefined,
    ready: Math.min(running("ready"), running("active")) || undefined,
    terminating: running("terminating") || undefined,
    succeeded: ended("succeeded") || undefined,
    failed: ended("failed") || undefined,
    conditions: alsoTimed("lastProbeTime", conditions),
  };
}

function runState(status: unknown): "Unfinished" | "Complete" | "Failed" {
  if (holds(status, "Failed") || holds(status, "FailureTarget")) return "Failed";
  return holds(status, "Complete") ? "Complete" : "Unfinished";
}

export const job: KindRules = {
  ...runsPods(POD_TEMPLATE_SPEC, stripSelector),
  ...replicasAt(["spec", "parallelism"]),

  usableReplicas: (manifest) => digCount(manifest, "spec", "completions") || undefined,
  hasRun: (status) => ["Complete", "Failed", "FailureTarget"].some((type) => holds(status, type)),

  indivisible: ({ spec }) =>
    dig(spec, "completionMode") === "Indexed"
      ? "an Indexed Job cannot be divided, since each cluster would count its indexes from 0"
      : undefined,

  divide({ spec }, cluster, shares) {
    if (!isObject(spec) || typeof spec.completions !== "number") return;
    const completions = portion(spec.completions, cluster, shares);
    spec.completions = completions;
    if (digCount(spec, "maxFailedIndexes") > completions) spec.maxFailedIndexes = completions;
  },

  // Dividing a Job anew would change its share of completions, which is fixed once it exists.
  retain({ spec }, live) {
    const isFixed = dig(live, "spec", "completionMode") !== "Indexed";
    if (isFixed && isObject(spec) && "completions" in spec) spec.completions = dig(live, "spec", "completions");
  },
  expiryField: "ttlSecondsAfterFinished",
  hookOutcome(status) {
    if (holds(status, "Complete")) return { failure: undefined };
    const { reason, message } = conditionOf(status, "Failed") ?? {};
    return holds(status, "Failed") ? { failure: [reason, message].filter(Boolean).join(": ") || "Failed" } : undefined;
  },
  expiry(live) {
    const ttlSeconds = dig(live, "spec", "ttlSecondsAfterFinished");
    if (typeof ttlSeconds !== "number") return undefined;
    const finished = holds(live.status, "Complete") || holds(live.status, "Failed");
    const earliestMs = Date.parse(live.metadata.creationTimestamp ?? "") + ttlSeconds * 1000;
    return { finished, earliestMs: dig(live, "spec", "suspend") ? undefined : earliestMs };
  },

  countReplicas: (status, desired) =>
    desired === undefined
      ? undefined
      : { desired, ready: holds(status, "Complete") ? desired : status.ready, updated: desired },

  /** A long run is healthy, or failover would move it. One that should have a pod running and has none is not. */
  health({ spec, status }) {
    if (runState(status) === "Failed") return "Unhealthy";
    const needsNoPod =
      dig(spec, "parallelism") === 0 ||
      ["Complete", "SuccessCriteriaMet", "Suspended"].some((type) => holds(status, type));
    return needsNoPod || digCount(status, "ready") > 0 ? "Healthy" : "Progressing";
  },
  runState,
  sumStatus,

  // Kubernetes 1.30 allows this condition only with a success policy. From 1.32, Complete is refused without it.
  olderStatus: (status) => ({
    ...status,
    conditions: unlessEmpty(digObjects(status, "conditions").filter(({ type }) => type !== "SuccessCriteriaMet")),
  }),
};
