import { defineKind } from "./crd.ts";
import { staticWeightList } from "./placement.ts";
import { resourceSelector } from "./propagation-policy.ts";
import { int32, list, type ObjectOf, opt, struct } from "./schema.ts";

const spec = struct({
  resourceSelectors: list(resourceSelector, { minItems: 1, maxItems: 2_000 }),
  totalReplicas: int32({ minimum: 0 }),
  preferences: struct({ staticWeightList: opt(staticWeightList) }, { refused: { dynamicWeight: "string" } }),
});

const schema = struct({ spec }, { description: "Divides a number of replicas over a Deployment's clusters." });
export type ReplicaSchedulingPolicy = ObjectOf<typeof schema>;

export const REPLICA_SCHEDULING_POLICIES = defineKind({
  apiVersion: "policy.karmada.io/v1alpha1",
  kind: "ReplicaSchedulingPolicy",
  plural: "replicaschedulingpolicies",
  namespaced: true,
  shortNames: ["rsp"],
  schema,
  columns: [{ name: "Total-Replicas", jsonPath: ".spec.totalReplicas", type: "integer" }],
});
