/** Sorts a workload's pods as Kubernetes' autoscaler does, and sums each group. Everything here is pure. */

import type { MetricSpec } from "../../../kube/api/autoscaling.ts";
import { dig, digObjects } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { parseMillis } from "../../../kube/meta/quantity.ts";
import type { MetricReading } from "../../../proto/towline/v1/load.ts";

/** The defaults of kube-controller-manager's `cpu-initialization-period` and `initial-readiness-delay`. */
const CPU_INITIALIZATION_MS = 300_000;
const INITIAL_READINESS_MS = 30_000;

/** All that is kept of a pod while a call is answered. */
export interface PodFacts {
  readonly name: string;
  readonly isPending: boolean;
  readonly isReady: boolean;
  /** These two are NaN until the kubelet has reported them. */
  readonly startedMs: number;
  readonly readyChangedMs: number;
  /** With the sidecars. */
  readonly containers: readonly { readonly name: string; readonly requests: unknown }[];
  /** Those of the pod as a whole. */
  readonly requests: unknown;
}

export interface Sample {
  readonly value: number;
  /** When the window that it averages began. Only a resource's sample has one. */
  readonly sinceMs?: number;
}

export const millisOf = (quantity: unknown): number => Number(parseMillis(quantity));

/** Undefined for a pod that has ended or is being deleted, which counts for nothing. */
export function factsOf(pod: Manifest): PodFacts | undefined {
  const phase = dig(pod, "status", "phase");
  if (pod.metadata.deletionTimestamp || phase === "Failed" || phase === "Succeeded") return undefined;
  const ready = digObjects(pod, "status", "conditions").find(({ type }) => type === "Ready");
  const sidecars = digObjects(pod, "spec", "initContainers").filter(({ restartPolicy }) => restartPolicy === "Always");
  return {
    name: pod.metadata.name,
    isPending: phase === "Pending",
    isReady: phase === "Running" && ready?.status === "True",
    startedMs: Date.parse(String(dig(pod, "status", "startTime"))),
    readyChangedMs: Date.parse(String(ready?.lastTransitionTime)),
    containers: [...digObjects(pod, "spec", "containers"), ...sidecars].map((each) => ({
      name: String(each.name),
      requests: dig(each, "resources", "requests"),
    })),
    requests: dig(pod, "spec", "resources", "requests"),
  };
}

/** A pod burns CPU while it starts, which says nothing about the load. */
function isWarmingUp({ isReady, startedMs, readyChangedMs }: PodFacts, sample: Sample, nowMs: number): boolean {
  if (Number.isNaN(startedMs + readyChangedMs)) return true;
  if (nowMs < startedMs + CPU_INITIALIZATION_MS) return !isReady || (sample.sinceMs ?? nowMs) < readyChangedMs;
  // Later on, only a pod that has never been ready is set aside.
  return !isReady && readyChangedMs < startedMs + INITIAL_READINESS_MS;
}

function requestOf(pod: PodFacts, resource: string, container: string | undefined): number {
  const ofPod = container ? undefined : dig(pod.requests, resource);
  if (ofPod !== undefined) return millisOf(ofPod);
  let sum = 0;
  for (const { name, requests } of pod.containers) {
    if (container && name !== container) continue;
    const request = dig(requests, resource);
    if (request === undefined) {
      const meant = resource.toLowerCase();
      const hint = dig(requests, meant) === undefined ? "" : ` (the name is spelt ${meant})`;
      throw new Error(`the container ${name} requests no ${resource}${hint}`);
    }
    sum += millisOf(request);
  }
  return sum;
}

/** `samples` are by the pod's name. It throws where a Utilization target meets a container without a request. */
export function tally(
  metric: MetricSpec,
  pods: readonly PodFacts[],
  samples: ReadonlyMap<string, Sample>,
  nowMs: number,
): MetricReading {
  const resource = metric.resource ?? metric.containerResource;
  const none = () => ({ pods: 0, requests: 0 });
  const reading = { problem: "", value: 0, measured: none(), unready: none(), missing: none() };
  for (const pod of pods) {
    const sample = samples.get(pod.name);
    const isUnready = pod.isPending || (sample && resource?.name === "cpu" && isWarmingUp(pod, sample, nowMs));
    const group = isUnready ? reading.unready : sample ? reading.measured : reading.missing;
    group.pods++;
    if (resource?.target.type === "Utilization")
      group.requests += requestOf(pod, resource.name, metric.containerResource?.container);
    if (sample && !isUnready) reading.value += sample.value;
  }
  return reading;
}
