import type { Static } from "@sinclair/typebox";
import { clusterTwin, defineKind } from "./crd.ts";
import { placement } from "./placement.ts";
import { flag, int32, labelSelector, list, type ObjectOf, oneOf, opt, struct, text } from "./schema.ts";

export const resourceSelector = struct(
  {
    apiVersion: text({ minLength: 1, description: "Matches every version of the kind. Members get this one." }),
    kind: text({
      minLength: 1,
      description: 'With "*" here and in apiVersion: every kind that the edit role can write.',
    }),
    namespace: opt(text(), "Only templates in this namespace."),
    name: opt(text(), "With a name, labelSelector is ignored."),
    labelSelector: opt(labelSelector, "Only templates with these labels."),
  },
  {
    rules: [
      {
        rule: "(self.apiVersion == '*') == (self.kind == '*')",
        message: 'a wildcard needs "*" in both apiVersion and kind',
      },
    ],
  },
);
export type ResourceSelector = Static<typeof resourceSelector>;

const preservedValue = struct({
  aliasLabelName: text({
    maxLength: 317,
    pattern: "^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$",
    description: "The label that the new copy gets.",
  }),
  jsonPath: text({
    maxLength: 256,
    pattern: "^[^{}]*([{][^{}]+[}][^{}]*)+$",
    description: "A path in braces, from the old copy's status down, as in {.jobStatus.jobID}.",
  }),
});

const statePreservation = struct(
  { rules: list(preservedValue, { minItems: 1, maxItems: 16 }) },
  { description: "Values from the old copy's status that become labels on the new one." },
);
export type StatePreservation = Static<typeof statePreservation>;

const failover = struct({
  application: opt(
    struct({
      decisionConditions: struct({ tolerationSeconds: opt(int32({ minimum: 0, default: 300 })) }),
      // Immediately and Graciously are Karmada's older words for Directly and Gracefully.
      purgeMode: opt(
        oneOf(["Directly", "Gracefully", "Never", "Immediately", "Graciously"], { default: "Gracefully" }),
      ),
      gracePeriodSeconds: opt(int32({ minimum: 1 }), "A longer move is reported as ReplacementOverdue."),
      statePreservation: opt(statePreservation),
    }),
  ),
  cluster: opt(
    struct({
      purgeMode: opt(oneOf(["Directly", "Gracefully"], { default: "Gracefully" })),
      statePreservation: opt(statePreservation),
    }),
  ),
});

const suspension = struct(
  {
    dispatching: opt(flag(), "Suspends every cluster."),
    dispatchingOnClusters: opt(struct({ clusterNames: opt(list(text())) })),
  },
  {
    rules: [
      {
        rule: "!(has(self.dispatching) && self.dispatching && has(self.dispatchingOnClusters) && has(self.dispatchingOnClusters.clusterNames) && size(self.dispatchingOnClusters.clusterNames) > 0)",
        message: "dispatching and dispatchingOnClusters cannot both be set",
      },
    ],
  },
);

export const DEFAULT_SCHEDULER = "default-scheduler";

/** The fields that a binding copies from its policy. */
export const bindingTerms = {
  placement: opt(placement, "Which clusters, and how many replicas in each."),
  conflictResolution: opt(oneOf(["Abort", "Overwrite"], { default: "Abort" }), "Overwrite adopts existing objects."),
  preserveResourcesOnDeletion: opt(flag(), "A copy that would be removed stays, unmanaged."),
  propagateDeps: opt(flag(), "Also deliver the ConfigMaps, Secrets, ServiceAccount and claims that it names."),
  schedulerName: opt(text({ default: DEFAULT_SCHEDULER }), "Any other name leaves spec.clusters to someone else."),
  suspension: opt(suspension, "Stops changes and repairs. Deletion goes ahead."),
  failover: opt(failover, "Opts in to leaving a lost cluster, or one where the workload is not healthy."),
};

const schedulePriority = struct({
  priorityClassSource: oneOf(["KubePriorityClass"]),
  priorityClassName: text({ minLength: 1, maxLength: 253, description: "A PriorityClass on the hub." }),
});

const spec = struct({
  resourceSelectors: list(resourceSelector, { minItems: 1, maxItems: 2_000 }),
  priority: opt(int32({ default: 0 }), "Of the policies that select a template, the highest wins."),
  preemption: opt(oneOf(["Always", "Never"], { default: "Never" }), "Always takes templates from lower ranks."),
  activationPreference: opt(oneOf(["Lazy", ""]), "Lazy: the policy reaches a template when that is next written."),
  dependentOverrides: opt(list(text()), "Nothing is delivered or changed until these override policies exist."),
  association: opt(flag(), "The older name of propagateDeps."),
  schedulePriority: opt(schedulePriority, "Of a Tenant's or a namespace's waiting templates, the highest goes first."),
  ...bindingTerms,
});

const schema = struct({ spec }, { description: "Which templates go to which clusters." });

/** A ClusterPropagationPolicy is one without a namespace. */
export type PropagationPolicy = ObjectOf<typeof schema>;

export const PROPAGATION_POLICIES = defineKind({
  apiVersion: "policy.karmada.io/v1alpha1",
  kind: "PropagationPolicy",
  plural: "propagationpolicies",
  namespaced: true,
  shortNames: ["pp"],
  schema,
  columns: [
    { name: "Conflict-Resolution", jsonPath: ".spec.conflictResolution" },
    { name: "Priority", jsonPath: ".spec.priority", type: "integer" },
  ],
});

export const CLUSTER_PROPAGATION_POLICIES = clusterTwin(PROPAGATION_POLICIES);
