import type { Resource } from "../client/resources.ts";
import type { KubeObject } from "../meta/objects.ts";

/** Kubernetes' own kind. On the hub, it gives a policy's `schedulePriority` its value. */
export type PriorityClass = KubeObject & { readonly value?: number };

export const PRIORITY_CLASSES: Resource<PriorityClass> = {
  apiVersion: "scheduling.k8s.io/v1",
  kind: "PriorityClass",
  plural: "priorityclasses",
  namespaced: false,
};
