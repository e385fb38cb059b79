import { conditionColumn, defineKind } from "./crd.ts";
import { TaintKey } from "./keys.ts";
import { clusterAffinity } from "./placement.ts";
import { conditions, int64, list, type ObjectOf, oneOf, opt, struct, text } from "./schema.ts";

const matchConditions = list(
  struct({
    conditionType: text({ minLength: 1, description: "The type of a condition in the Cluster's status." }),
    operator: oneOf(["In", "NotIn"], { description: "Neither holds for a condition that the Cluster lacks." }),
    statusValues: list(oneOf(["True", "False", "Unknown"]), { minItems: 1, maxItems: 3 }),
  }),
  { maxItems: 32 },
);

const taint = struct(
  {
    key: text({ minLength: 1, maxLength: 317 }),
    value: opt(text({ maxLength: 63 })),
    effect: oneOf(["NoSchedule", "NoExecute"]),
  },
  { rules: [{ rule: `self.key != '${TaintKey.drain}'`, message: "a policy cannot drain; use towline drain" }] },
);

const spec = struct({
  targetClusters: opt(clusterAffinity, "Absent means every cluster."),
  addOnConditions: opt(matchConditions, "The taints are added while all of these hold. Empty means never."),
  removeOnConditions: opt(matchConditions, "The taints are removed while all of these hold. Empty means never."),
  taints: list(taint, {
    minItems: 1,
    maxItems: 32,
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["key", "effect"],
  }),
});

const schema = struct(
  { spec, status: opt(struct({ observedGeneration: opt(int64()), conditions: opt(conditions) })) },
  { description: "Adds taints to clusters, and removes them, as their conditions change." },
);
export type TaintPolicy = ObjectOf<typeof schema>;

export const TAINT_POLICIES = defineKind({
  apiVersion: "policy.karmada.io/v1alpha1",
  kind: "ClusterTaintPolicy",
  plural: "clustertaintpolicies",
  namespaced: false,
  schema,
  columns: [conditionColumn("Ready")],
});
