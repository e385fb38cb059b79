import type { Static } from "@sinclair/typebox";
import { int32, int64, labelSelector, list, oneOf, opt, struct, text } from "./schema.ts";

const fieldRequirement = struct({
  key: oneOf(["provider", "region", "zone"]),
  operator: oneOf(["In", "NotIn"]),
  values: list(text(), { minItems: 1 }),
});

export const clusterAffinity = struct({
  clusterNames: opt(list(text()), "Only these clusters."),
  exclude: opt(list(text()), "Never these clusters."),
  labelSelector: opt(labelSelector, "Only clusters with these labels."),
  fieldSelector: opt(struct({ matchExpressions: opt(list(fieldRequirement)) }), "By provider, region or zone."),
});
export type ClusterAffinity = Static<typeof clusterAffinity>;

const weight = int64({ minimum: 1, maximum: Number.MAX_SAFE_INTEGER });
export const staticWeightList = list(struct({ targetCluster: clusterAffinity, weight }), { maxItems: 2_000 });
export type StaticWeights = Static<typeof staticWeightList>;

const QUALIFIED_NAME = "^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$";

const namedAffinity = struct({
  affinityName: text({ minLength: 1, maxLength: 32, pattern: QUALIFIED_NAME }),
  ...clusterAffinity.properties,
});

const affinityGroup = struct(
  {
    ...namedAffinity.properties,
    overflowAffinities: opt(
      list(namedAffinity, { maxItems: 16 }),
      "Further clusters, in order, for the replicas that this group has no room for.",
    ),
  },
  {
    rules: [
      {
        rule: "!has(self.overflowAffinities) || has(self.clusterNames) || has(self.exclude) || has(self.labelSelector) || has(self.fieldSelector)",
        message: "overflowAffinities needs a group that selects some clusters of its own",
      },
      {
        rule: "!has(self.overflowAffinities) || self.overflowAffinities.all(a, a.affinityName != self.affinityName && self.overflowAffinities.exists_one(b, b.affinityName == a.affinityName))",
        message: "each affinityName in overflowAffinities must be unique, and differ from its group's",
      },
    ],
  },
);
export type AffinityGroup = Static<typeof affinityGroup>;

const affinityGroups = list(affinityGroup, {
  description: "Groups of clusters. The first that can take the whole workload gets it.",
  maxItems: 64,
  "x-kubernetes-validations": [
    {
      rule: "self.all(a, self.exists_one(b, b.affinityName == a.affinityName))",
      message: "each affinityName must be unique",
    },
  ],
});

const toleration = struct({
  key: opt(text(), "Empty matches every key."),
  operator: opt(oneOf(["", "Equal", "Exists"])),
  value: opt(text()),
  effect: opt(text(), "Empty matches every effect."),
  tolerationSeconds: opt(int64(), "How long the workload stays under a NoExecute taint. Absent means for good."),
});
export type Toleration = Static<typeof toleration>;

const spreadConstraint = struct(
  {
    spreadByField: opt(
      oneOf(["cluster", "region", "zone", "provider"], {
        maxLength: 8,
        description: "Without this or spreadByLabel, cluster.",
      }),
    ),
    spreadByLabel: opt(text({ maxLength: 317 }), "Groups clusters by this label's value."),
    minGroups: opt(int32({ minimum: 0, description: "Absent or 0 means 1." })),
    maxGroups: opt(int32({ minimum: 0, description: "Absent or 0 means no limit." })),
  },
  {
    rules: [
      {
        rule: "!has(self.spreadByField) || !has(self.spreadByLabel) || self.spreadByLabel == ''",
        message: "spreadByLabel cannot be used with spreadByField",
      },
      {
        rule: "!has(self.minGroups) || !has(self.maxGroups) || self.maxGroups == 0 || self.maxGroups >= self.minGroups",
        message: "maxGroups cannot be lower than minGroups",
      },
    ],
  },
);
export type SpreadConstraint = Static<typeof spreadConstraint>;

/** CEL for "constraint `c` spreads by cluster", which is also what one that names nothing does. */
const BY_CLUSTER =
  "(has(c.spreadByField) ? c.spreadByField == 'cluster' : !has(c.spreadByLabel) || c.spreadByLabel == '')";

const spreadConstraints = list(spreadConstraint, {
  maxItems: 16,
  "x-kubernetes-validations": [
    {
      rule: `!self.exists(c, ${BY_CLUSTER}) || self.exists_one(c, ${BY_CLUSTER})`,
      message: "only one constraint may spread by cluster",
    },
    {
      rule: "self.all(a, !has(a.spreadByField) || self.exists_one(b, has(b.spreadByField) && b.spreadByField == a.spreadByField))",
      message: "only one constraint may spread by each field",
    },
    {
      rule: `!self.exists(c, has(c.spreadByField)) || self.exists(c, ${BY_CLUSTER})`,
      message: "spreading by region, zone or provider needs a constraint that spreads by cluster too",
    },
  ],
});

const replicaScheduling = struct({
  replicaSchedulingType: opt(oneOf(["Duplicated", "Divided"], { default: "Divided" })),
  replicaDivisionPreference: opt(oneOf(["Aggregated", "Weighted"], { description: "Absent means Weighted." })),
  weightPreference: opt(
    struct({
      staticWeightList: opt(staticWeightList, "Shares by weight. A cluster takes the largest that fits it."),
      dynamicWeight: opt(oneOf(["AvailableReplicas"], { description: "Shares by free capacity, not by the list." })),
    }),
  ),
});

const peerTerm = struct({
  groupByLabelKey: text({
    maxLength: 317,
    pattern: QUALIFIED_NAME,
    description: "Templates in one namespace with the same value of this label are a group.",
  }),
});

const workloadAffinity = struct(
  {
    affinity: opt(peerTerm, "Enters only the clusters that have all the others of its group."),
    antiAffinity: opt(peerTerm, "Enters no cluster that has another of its group."),
  },
  {
    rules: [
      {
        rule: "!has(self.affinity) || !has(self.antiAffinity) || self.affinity.groupByLabelKey != self.antiAffinity.groupByLabelKey",
        message: "affinity and antiAffinity cannot have the same groupByLabelKey",
      },
    ],
  },
);

/** CEL for "the placement divides replicas by free capacity". */
const BY_CAPACITY =
  "has(self.replicaScheduling) && [self.replicaScheduling].all(r, r.replicaSchedulingType == 'Divided' && ((has(r.replicaDivisionPreference) && r.replicaDivisionPreference == 'Aggregated') || (has(r.weightPreference) && has(r.weightPreference.dynamicWeight))))";

export const placement = struct(
  {
    clusterAffinity: opt(clusterAffinity, "Keeps the clusters that meet all of its terms."),
    clusterAffinities: opt(affinityGroups),
    clusterTolerations: opt(list(toleration), "Lets the workload into clusters with matching taints."),
    spreadConstraints: opt(spreadConstraints, "Bounds how many clusters, regions or other groups it is in."),
    replicaScheduling: opt(replicaScheduling, "How replicas are divided. Absent means Duplicated."),
    workloadAffinity: opt(workloadAffinity, "Keeps workloads together, or apart."),
  },
  {
    rules: [
      {
        rule: "!has(self.clusterAffinity) || !has(self.clusterAffinities)",
        message: "clusterAffinities cannot be used with clusterAffinity",
      },
      {
        rule: `!has(self.clusterAffinities) || !self.clusterAffinities.exists(g, has(g.overflowAffinities)) || (${BY_CAPACITY})`,
        message: "overflowAffinities needs replicas that are divided by dynamicWeight or Aggregated",
      },
    ],
  },
);
export type Placement = Static<typeof placement>;
