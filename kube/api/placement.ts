import type { Static } from "@sinclair/typebox";
import { int64, labelSelector, list, oneOf, opt, struct, text } from "./schema.ts";

const fieldRequirement = struct({
  key: oneOf(["provider", "region", "zone"]),
  operator: oneOf(["In", "NotIn"]),
  values: list(text(), { minItems: 1 }),
});

export const clusterAffinity = struct({
  clusterNames: opt(list(text())),
  exclude: opt(list(text())),
  labelSelector: opt(labelSelector),
  fieldSelector: opt(struct({ matchExpressions: opt(list(fieldRequirement)) })),
});
export type ClusterAffinity = Static<typeof clusterAffinity>;

export const staticWeightList = list(struct({ targetCluster: clusterAffinity, weight: int64({ minimum: 1 }) }), {
  maxItems: 2_000,
});
export type StaticWeights = Static<typeof staticWeightList>;

const replicaScheduling = struct({
  replicaSchedulingType: opt(oneOf(["Duplicated", "Divided"], { default: "Divided" })),
  replicaDivisionPreference: opt(oneOf(["Weighted"])),
  weightPreference: opt(struct({ staticWeightList: opt(staticWeightList) }, { refused: { dynamicWeight: "string" } })),
});

export const placement = struct(
  { clusterAffinity: opt(clusterAffinity), replicaScheduling: opt(replicaScheduling) },
  {
    refused: {
      clusterAffinities: "array",
      clusterTolerations: "array",
      spreadConstraints: "array",
      workloadAffinity: "object",
    },
  },
);
export type Placement = Static<typeof placement>;
