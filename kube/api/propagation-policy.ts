import type { Static } from "@sinclair/typebox";
import { defineKind } from "./crd.ts";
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

/** The fields that a binding copies from its policy. */
export const bindingTerms = {
  placement: opt(placement),
  conflictResolution: opt(oneOf(["Abort", "Overwrite"], { default: "Abort" })),
  preserveResourcesOnDeletion: opt(flag()),
};

const spec = struct(
  {
    resourceSelectors: list(resourceSelector, { minItems: 1, maxItems: 2_000 }),
    priority: opt(int32({ default: 0 })),
    ...bindingTerms,
  },
  {
    refused: {
      activationPreference: "string",
      association: "boolean",
      failover: "object",
      preemption: "string",
      propagateDeps: "boolean",
      schedulePriority: "object",
      schedulerName: "string",
      suspension: "object",
    },
  },
);

const schema = struct({ spec }, { description: "Which templates go to which clusters." });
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
