import type { Static } from "@sinclair/typebox";
import { clusterTwin, defineKind } from "./crd.ts";
import { placement } from "./placement.ts";
import { flag, int32, labelSelector, list, type ObjectOf, oneOf, opt, struct, text } from "./schema.ts";

export const resourceSelector = struct({
  apiVersion: text({ minLength: 1 }),
  kind: text({ minLength: 1 }),
  namespace: opt(text()),
  name: opt(text({ description: "With a name, labelSelector is ignored." })),
  labelSelector: opt(labelSelector),
});
export type ResourceSelector = Static<typeof resourceSelector>;

const refused = { statePreservation: "object" } as const;

const failover = struct({
  application: opt(
    struct(
      {
        decisionConditions: struct({ tolerationSeconds: opt(int32({ minimum: 0, default: 300 })) }),
        // Immediately and Graciously are Karmada's older words for Directly and Gracefully.
        purgeMode: opt(
          oneOf(["Directly", "Gracefully", "Never", "Immediately", "Graciously"], { default: "Gracefully" }),
        ),
        gracePeriodSeconds: opt(int32({ minimum: 1 })),
      },
      { refused },
    ),
  ),
  cluster: opt(struct({ purgeMode: opt(oneOf(["Directly", "Gracefully"], { default: "Gracefully" })) }, { refused })),
});

const suspension = struct(
  { dispatching: opt(flag()), dispatchingOnClusters: opt(struct({ clusterNames: opt(list(text())) })) },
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
  placement: opt(placement),
  conflictResolution: opt(oneOf(["Abort", "Overwrite"], { default: "Abort" })),
  preserveResourcesOnDeletion: opt(flag()),
  propagateDeps: opt(flag()),
  schedulerName: opt(text({ default: DEFAULT_SCHEDULER })),
  suspension: opt(suspension),
  failover: opt(failover),
};

const spec = struct(
  {
    resourceSelectors: list(resourceSelector, { minItems: 1, maxItems: 2_000 }),
    priority: opt(int32({ default: 0 })),
    preemption: opt(oneOf(["Always", "Never"], { default: "Never" })),
    activationPreference: opt(oneOf(["Lazy", ""])),
    dependentOverrides: opt(list(text())),
    association: opt(flag({ description: "The older name of propagateDeps." })),
    ...bindingTerms,
  },
  { refused: { schedulePriority: "object" } },
);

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
