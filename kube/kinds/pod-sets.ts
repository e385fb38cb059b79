import { canonicalJson, dig, digObjects, type JsonObject } from "../meta/json.ts";
import type { Manifest, StringMap } from "../meta/objects.ts";
import type { Requirement } from "../meta/selectors.ts";
import { componentsOf, replicaRequests, requestsOfComponent } from "./components.ts";
import { formatAmounts, maxAmounts, podLimits } from "./requests.ts";
import type { Component, KindRules, Requirements } from "./rules.ts";

/** A workload's pods, reduced to what decides whether they fit in a cluster. The hub sends these to the agent. */

/** Some pods that are alike. fit.proto describes the fields. */
export interface PodSet {
  readonly name: string;
  readonly namespace: string;
  readonly count: number;
  readonly requests: StringMap;
  readonly limits: StringMap;
  readonly termsJson: string;
}

export interface NodeTerm {
  readonly matchExpressions?: readonly Requirement[];
  readonly matchFields?: readonly Requirement[];
}

export interface PodToleration {
  readonly key?: string;
  readonly operator?: string;
  readonly value?: string;
  readonly effect?: string;
}

/** What chooses a pod's node and its quotas. */
export interface PodTerms {
  readonly nodeName?: string;
  readonly nodeSelector?: StringMap;
  /** The terms of its required node affinity, of which a node must meet one. */
  readonly nodeTerms?: readonly NodeTerm[];
  readonly tolerations?: readonly PodToleration[];
  readonly priorityClassName?: string;
  /** Absent where the class's overhead is in the requests already. */
  readonly runtimeClassName?: string;
  readonly hasDeadline?: boolean;
}

function requirementsIn(term: unknown, list: string): JsonObject[] {
  return digObjects(term, list).map(({ key, operator, values }) => ({
    key,
    operator,
    values: Array.isArray(values) ? values.map(String) : undefined,
  }));
}

/** A script's `nodeClaim` goes before the pod's own spec. No schema need have checked either, so lists are made lists. */
export function podTermsJson(podSpec: unknown, stated?: Requirements): string {
  const field = (name: string): unknown => dig(stated?.nodeClaim, name) ?? dig(podSpec, name) ?? undefined;
  const required =
    field("hardNodeAffinity") ??
    dig(podSpec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution");
  return canonicalJson({
    nodeName: field("nodeName"),
    nodeSelector: field("nodeSelector"),
    nodeTerms: required
      ? digObjects(required, "nodeSelectorTerms").map((term) => ({
          matchExpressions: requirementsIn(term, "matchExpressions"),
          matchFields: requirementsIn(term, "matchFields"),
        }))
      : undefined,
    tolerations: digObjects({ list: field("tolerations") }, "list"),
    priorityClassName: stated?.priorityClassName || field("priorityClassName"),
    runtimeClassName: field("overhead") ? undefined : field("runtimeClassName"),
    hasDeadline: field("activeDeadlineSeconds") ? true : undefined,
  });
}

function podSpecOf(manifest: Manifest, component: Component | undefined): unknown {
  return component?.podSpec && dig(manifest, ...component.podSpec);
}

/** One of the replicas that can be divided. Of several sorts of pod, it asks the most that any does, on the first one's nodes. */
export function replicaSet(manifest: Manifest, rules: KindRules): PodSet {
  const components = componentsOf(manifest, rules).filter(({ replicas }) => replicas > 0 || !rules.components);
  const stated = rules.requirements?.(manifest) ?? components[0]?.replicaRequirements;
  // A script may state the requests alone, and leave the rest to the pod's spec.
  const [path] = rules.podSpecs?.(manifest) ?? [];
  const podSpec = podSpecOf(manifest, components[0]) ?? (path && dig(manifest, ...path));
  return {
    name: "",
    namespace: manifest.metadata.namespace ?? "",
    count: 1,
    requests: formatAmounts(replicaRequests(manifest, rules)),
    limits: formatAmounts(maxAmounts(components.map((each) => podLimits(podSpecOf(manifest, each))))),
    termsJson: podTermsJson(podSpec, stated),
  };
}

/** All the pods of a workload, with one set for each component that has any. */
export function componentSets(manifest: Manifest, rules: KindRules): PodSet[] {
  return componentsOf(manifest, rules)
    .filter(({ replicas }) => replicas > 0)
    .map((component) => ({
      name: component.name,
      namespace: manifest.metadata.namespace ?? "",
      count: Math.min(component.replicas, 2 ** 31 - 1),
      requests: formatAmounts(requestsOfComponent(manifest, component)),
      limits: formatAmounts(podLimits(podSpecOf(manifest, component))),
      termsJson: podTermsJson(podSpecOf(manifest, component), component.replicaRequirements),
    }));
}
