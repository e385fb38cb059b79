import { type PodTerms, podTermsJson } from "../../../kube/kinds/pod-sets.ts";
import { type Amounts, parseAmounts, podRequests } from "../../../kube/kinds/requests.ts";
import { conditionOf } from "../../../kube/kinds/status.ts";
import { dig, digObjects } from "../../../kube/meta/json.ts";
import type { Manifest, ObjectMeta, StringMap } from "../../../kube/meta/objects.ts";
import { lruCache } from "../../../kube/runtime/cache.ts";

/** nodes/ works out how many more pods the member can take. This file is all that the agent keeps of a node or a pod. */

export interface NodeTaint {
  readonly key: string;
  readonly value: string;
  readonly effect: string;
}

export interface NodeRecord {
  readonly metadata: ObjectMeta;
  readonly labels: StringMap;
  readonly ready: boolean;
  readonly cordoned: boolean;
  /** Only those that keep pods away. */
  readonly taints: readonly NodeTaint[];
  readonly allocatable: Amounts;
}

/** What a pod asks for. Pods that are alike share one. */
export interface Shape {
  /** With the one pod slot that it takes. */
  readonly requests: Amounts;
  readonly terms: PodTerms;
}

export interface PodRecord {
  readonly metadata: ObjectMeta;
  /** Empty until it is scheduled. */
  readonly node: string;
  /** Whether the scheduler is looking for a node for it. */
  readonly isWaiting: boolean;
  readonly shape: Shape;
}

const MAX_SHARED_SHAPES = 5_000;
const shapes = lruCache<Shape>(MAX_SHARED_SHAPES);

function bare({ name, namespace, uid, resourceVersion }: ObjectMeta): ObjectMeta {
  return { name, namespace, uid, resourceVersion };
}

export function withSlot(requests: Amounts): Amounts {
  return new Map(requests).set("pods", 1000n);
}

export function toNodeRecord(node: Manifest): NodeRecord {
  return {
    metadata: bare(node.metadata),
    labels: node.metadata.labels ?? {},
    ready: conditionOf(node.status, "Ready")?.status === "True",
    cordoned: dig(node, "spec", "unschedulable") === true,
    taints: digObjects(node, "spec", "taints")
      .filter(({ effect }) => effect !== "PreferNoSchedule")
      .map(({ key, value = "", effect }) => ({ key: String(key), value: String(value), effect: String(effect) })),
    allocatable: parseAmounts(dig(node, "status", "allocatable")),
  };
}

export function toPodRecord(pod: Manifest): PodRecord {
  const node = String(dig(pod, "spec", "nodeName") ?? "");
  const isWaiting = !node && !pod.metadata.deletionTimestamp && digObjects(pod, "spec", "schedulingGates").length === 0;
  const requests = withSlot(podRequests(pod.spec));
  // Once a pod has its node, its terms no longer matter.
  const termsJson = isWaiting ? podTermsJson(pod.spec) : "{}";
  const key = `${[...requests].join()} ${termsJson}`;
  const shape = shapes.get(key) ?? { requests, terms: JSON.parse(termsJson) };
  shapes.set(key, shape);
  return { metadata: bare(pod.metadata), node, isWaiting, shape };
}
