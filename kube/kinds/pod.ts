import { dig, digCount, digObjects, isObject, type JsonObject, jsonEqual } from "../meta/json.ts";
import type { Manifest } from "../meta/objects.ts";
import { drop, dropBlank, dropItems, dropUndeclared, isDeclared } from "./assigned.ts";
import { containersOf } from "./repeats.ts";
import type { KindRules, StatusInput } from "./rules.ts";
import { alsoTimed, everywhere, healthyIf, holds, timesOf, unlessEmpty } from "./status.ts";
import { runsPods } from "./workload.ts";

const FROM_ADMISSION = [
  "nodeName",
  "priority",
  "priorityClassName",
  "preemptionPolicy",
  "overhead",
  "imagePullSecrets",
];
const DEFAULT_TOLERATIONS = ["not-ready", "unreachable"].map((name) => ({
  key: `node.kubernetes.io/${name}`,
  operator: "Exists",
  effect: "NoExecute",
  tolerationSeconds: 300,
}));
const CONDITIONS = ["PodScheduled", "Initialized", "ContainersReady", "Ready"];
/** The first of these that any target is in is the phase of the whole. */
const PHASES = ["Failed", "Pending", "Unknown", "Running", "Succeeded"];

function stripToken(pod: Manifest): void {
  const isInjected = ({ name }: JsonObject): boolean =>
    /^kube-api-access-\w{5}$/.test(String(name)) && !isDeclared(pod, "spec", "volumes", { name });
  dropItems(pod.spec, "volumes", isInjected);
  for (const container of containersOf(pod.spec)) dropItems(container, "volumeMounts", isInjected);
  if (dig(pod, "spec", "serviceAccountName") === "default") drop(pod.spec, "serviceAccountName", "serviceAccount");
}

/**
 * The server merges label keys into their selector, and refuses a new Pod that has both. The selector is what stays,
 * since a member merges only on creation and would take the unmerged form for a forbidden change.
 */
function stripMergedKeys({ spec }: Manifest): void {
  const terms = ["podAffinity", "podAntiAffinity"].flatMap((kind) => [
    ...digObjects(spec, "affinity", kind, "requiredDuringSchedulingIgnoredDuringExecution"),
    ...digObjects(spec, "affinity", kind, "preferredDuringSchedulingIgnoredDuringExecution").flatMap(
      (weighted) => (weighted.podAffinityTerm ?? []) as JsonObject[],
    ),
  ]);
  for (const term of [...terms, ...digObjects(spec, "topologySpreadConstraints")]) {
    const merged = digObjects(term, "labelSelector", "matchExpressions").map(({ key }) => key);
    for (const field of ["matchLabelKeys", "mismatchLabelKeys"]) {
      const keys = term[field];
      if (Array.isArray(keys) && keys.some((key) => merged.includes(key))) delete term[field];
    }
  }
}

function strip(pod: Manifest): void {
  dropUndeclared(pod, ...FROM_ADMISSION);
  // Only a subresource can set these.
  drop(pod.spec, "ephemeralContainers");
  dropItems(pod.spec, "tolerations", (each) => DEFAULT_TOLERATIONS.some((known) => jsonEqual(known, each)));
  stripToken(pod);
  stripMergedKeys(pod);
}

const endOf = (container: unknown): unknown => dig(container, "state", "terminated");

/** Waiting comes before running, and a failure before a success. */
function progressOf(container: JsonObject): number {
  if (endOf(container)) return digCount(endOf(container), "exitCode") === 0 ? 4 : 3;
  return container.ready ? 2 : dig(container, "state", "running") ? 1 : 0;
}

/** One entry for each container, in the state of the target where it is least far along. */
function sumContainers({ members, previous, template }: StatusInput, list: string): readonly JsonObject[] | undefined {
  const policy = dig(template, "spec", "restartPolicy");
  const reports = members.flatMap(({ status }) => digObjects(status, list));
  const sums = [...Map.groupBy(reports, ({ name }) => name)].map(([name, copies]) => {
    const slowest = copies.reduce((a, b) => (progressOf(b) < progressOf(a) ? b : a));
    const before = digObjects(previous, list).find((each) => each.name === name);
    // The server lets a container that has ended for good stay only so, even when a new target starts it afresh.
    const isOver =
      before && endOf(before) && (policy === "Never" || (policy === "OnFailure" && progressOf(before) === 4));
    return {
      name,
      image: slowest.image ?? "",
      imageID: slowest.imageID ?? "",
      state: (isOver && !endOf(slowest) ? before.state : slowest.state) ?? {},
      lastState: {},
      ready: copies.length === members.length && copies.every(({ ready }) => ready),
      restartCount: copies.reduce((sum, copy) => sum + digCount(copy, "restartCount"), 0),
    };
  });
  return unlessEmpty(sums);
}

export const pod: KindRules = {
  ...runsPods(["spec"], strip),
  replicas: () => 1,
  isPod: true,

  normalize: ({ spec }) => dropBlank(spec, "nodeName", "serviceAccountName", "tolerations", "imagePullSecrets"),
  // The list is replaced whole, admission adds to it, and nothing may leave it.
  retain({ spec }, live) {
    if (!isObject(spec) || !Array.isArray(spec.tolerations)) return;
    const ours = digObjects(spec, "tolerations");
    const isAlike = (a: JsonObject, b: JsonObject): boolean =>
      ["key", "operator", "value", "effect"].every((field) => (a[field] || "") === (b[field] || ""));
    const theirs = digObjects(live, "spec", "tolerations").filter((each) => !ours.some((own) => isAlike(own, each)));
    spec.tolerations = [...spec.tolerations, ...theirs];
  },

  countReplicas(_, desired, health) {
    const ready = Number(health === "Healthy");
    return desired === undefined ? undefined : { desired, ready, updated: ready };
  },

  hookOutcome(status) {
    const phase = dig(status, "phase");
    if (phase !== "Failed") return phase === "Succeeded" ? { failure: undefined } : undefined;
    const containers = ["initContainerStatuses", "containerStatuses"].flatMap((list) => digObjects(status, list));
    const failed = containers.find((each) => digCount(endOf(each), "exitCode") !== 0);
    const exit = failed && `the container ${failed.name} exited with ${digCount(endOf(failed), "exitCode")}`;
    return { failure: String(dig(status, "reason") ?? exit ?? "Failed") };
  },

  health({ status }) {
    const phase = dig(status, "phase");
    return healthyIf(phase === "Succeeded" || (phase === "Running" && holds(status, "Ready")));
  },

  sumStatus(input) {
    const { members, previous } = input;
    const phases = members.map(({ status }) => status.phase ?? "Pending");
    const conditions = CONDITIONS.flatMap((type) => everywhere(input, type));
    return {
      phase: PHASES.find((phase) => phases.includes(phase)) ?? "Pending",
      // The hub's server worked it out, and does not let it change.
      qosClass: previous.qosClass,
      startTime: timesOf(members, "startTime")[0],
      conditions: alsoTimed("lastProbeTime", conditions),
      initContainerStatuses: sumContainers(input, "initContainerStatuses"),
      containerStatuses: sumContainers(input, "containerStatuses"),
    };
  },
};
