import { type Static, Type } from "@sinclair/typebox";
import { identityOf, type ObjectRef } from "../meta/objects.ts";
import { causeGroup } from "./cause-schema.ts";
import { clusterTwin, defineKind, type KindDefinition } from "./crd.ts";
import { DNS_LABEL } from "./names.ts";
import { clusterAffinity } from "./placement.ts";
import { resourceSelector } from "./propagation-policy.ts";
import { flag, int32, list, type ObjectOf, oneOf, opt, stringMap, struct, text, time } from "./schema.ts";

/** The verb, on WorkloadRollouts, that lets someone approve a Manual stage. */
export const APPROVE_VERB = "approve";
/** The revision of a cluster that is to get nothing until its stage starts. */
export const NO_REVISION = 0;

const stage = struct({
  name: text({ maxLength: 63, pattern: `^${DNS_LABEL}$` }),
  clusters: opt(clusterAffinity, "Absent means all that no earlier stage names."),
  maxConcurrent: opt(
    Type.Unsafe<number | string>({
      description:
        "How many of the stage's clusters change at a time: a number, or a share such as 25%. Absent means all.",
      "x-kubernetes-int-or-string": true,
      minimum: 1,
      pattern: "^([1-9][0-9]?|100)%$",
    }),
  ),
  soakSeconds: opt(int32({ minimum: 0, default: 0, description: "How long the whole stage must stay healthy." })),
  approval: opt(
    oneOf(["Automatic", "Manual"], { default: "Automatic", description: "Manual: the stage starts once approved." }),
  ),
});

const policySchema = struct(
  {
    spec: struct({
      resourceSelectors: list(resourceSelector, { minItems: 1, maxItems: 2_000 }),
      stages: list(stage, {
        description: "In order. A cluster belongs to the first that names it; the others form a last stage.",
        minItems: 1,
        maxItems: 32,
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
      }),
      progressDeadlineSeconds: opt(int32({ minimum: 1, default: 600 }), "How long a changed cluster may be unhealthy."),
      onFailure: opt(oneOf(["Pause", "Rollback"], { default: "Pause" }), "What happens past the deadline."),
      firstPlacement: opt(
        oneOf(["Immediate", "Staged"]),
        "Staged: a new workload goes through the stages too. Absent means Staged in an enforced policy with a Manual stage, and otherwise Immediate.",
      ),
    }),
  },
  { description: "Takes changes to workloads through the fleet stage by stage." },
);

/** A RolloutPolicy, or a ClusterRolloutPolicy: the latter has no namespace. */
export type RolloutPolicy = ObjectOf<typeof policySchema>;

export const ROLLOUT_POLICIES = defineKind({
  apiVersion: "towline.dev/v1alpha1",
  kind: "RolloutPolicy",
  plural: "rolloutpolicies",
  namespaced: true,
  schema: policySchema,
  columns: [
    { name: "Deadline", jsonPath: ".spec.progressDeadlineSeconds", type: "integer" },
    { name: "On-Failure", jsonPath: ".spec.onFailure" },
  ],
});

export const CLUSTER_ROLLOUT_POLICIES = clusterTwin(ROLLOUT_POLICIES);

const controls = struct({
  resource: struct(
    { apiVersion: text({ maxLength: 317 }), kind: text({ maxLength: 63 }), name: text({ maxLength: 253 }) },
    { rules: [{ rule: "self == oldSelf", message: "resource cannot be changed" }] },
  ),
  kinds: opt(
    list(struct({ group: opt(text({ maxLength: 253 })), kind: text({ maxLength: 63 }) }), { maxItems: 1_024 }),
    "Set by the hub: the further kinds that a Bundle's revisions name. Steering it needs the right to them.",
  ),
  paused: opt(flag(), "No further cluster changes, for this revision or a later one."),
  revision: opt(int32(), "The fields below count only while this is the status's revision."),
  approved: opt(list(text()), "Manual stages that may start."),
  approvedBy: opt(stringMap, "For each of those stages, the user who approved it. Nobody can give another's name."),
  skipped: opt(list(text()), "Clusters that their stage does not wait for."),
  request: opt(
    struct({
      id: text({ minLength: 1, description: "It is acted on once, and then named in status.handled." }),
      action: oneOf(["Undo", "Retry"], {
        description: "Retry goes on after the deadline, or starts again after a rollback.",
      }),
      toRevision: opt(int32(), "For Undo. Absent means the last good revision."),
    }),
  ),
});
export type RolloutControls = Static<typeof controls>;

const stageStatus = struct({
  name: text(),
  state: oneOf(["Waiting", "Running", "Passed"]),
  clusters: list(text()),
  updated: int32(),
  healthy: int32(),
  healthySince: opt(time),
  relapsed: opt(flag(), "It has been healthy, and then was not."),
});
export type StageStatus = Static<typeof stageStatus>;

const historyEntry = struct({
  revision: int32(),
  startedAt: time,
  outcome: oneOf(["Running", "Complete", "Superseded", "RolledBack"]),
  images: opt(list(text())),
  causes: opt(list(causeGroup), "Why its pods do not run, or did not when it was rolled back or superseded."),
  approvals: opt(
    list(struct({ stage: text(), by: opt(text()), at: time })),
    "Who approved which stage. Absent where the revision needed no approval.",
  ),
  unchangedIn: opt(list(text()), "Clusters that needed no approval for it, since it did not change their copy."),
});
export type HistoryEntry = Static<typeof historyEntry>;

export const ROLLOUT_PHASES = [
  "Progressing",
  "Soaking",
  "AwaitingApproval",
  "Blocked",
  "Paused",
  "RolledBack",
  "Complete",
] as const;

const status = struct({
  policy: text(),
  clusterPolicy: opt(flag(), "The policy is a ClusterRolloutPolicy."),
  phase: oneOf([...ROLLOUT_PHASES]),
  message: text(),
  revision: int32({ description: "What the template, and all else that it is rendered from, is now." }),
  stableRevision: int32({
    description: "The last good revision. Once Complete or RolledBack, every cluster is on it.",
  }),
  stage: opt(text()),
  stages: opt(list(stageStatus)),
  clusters: opt(
    list(
      struct({
        name: text(),
        revision: int32(),
        touched: opt(flag()),
        leftStage: opt(text(), "It got the revision in this stage, and left before the stage passed."),
      }),
    ),
  ),
  blockedBy: opt(list(text()), "Clusters of the stage that are not Ready, are suspended, or have left."),
  waitingSince: opt(time, "The deadline counts from here."),
  expired: opt(flag(), "It is Paused or RolledBack because the deadline passed."),
  policyGone: opt(flag(), "No policy selects the workload, and each cluster keeps its revision."),
  guard: opt(
    struct({
      policies: list(text()),
      labels: opt(stringMap, "The template's labels when those policies last selected it."),
      stagesConfig: opt(flag(), "The workload brings its configuration, or once did."),
      clusters: list(struct({ name: text(), gate: opt(text(), "The stage whose approval the cluster needs.") })),
    }),
    "Present while a policy with a Manual stage governs the workload.",
  ),
  deletedAt: opt(time, "The workload went then. If it is made again within a day, it goes through the stages."),
  handled: opt(text(), "The id of the last request that was acted on."),
  history: list(historyEntry, { description: "Oldest first." }),
});
export type RolloutStatus = Static<typeof status>;

const rolloutSchema = struct(
  { spec: controls, status: opt(status) },
  { description: "The progress of one workload's rollouts. The hub makes it; operators steer through its spec." },
);
export type Rollout = ObjectOf<typeof rolloutSchema>;

export const ROLLOUTS = defineKind({
  apiVersion: "towline.dev/v1alpha1",
  kind: "WorkloadRollout",
  plural: "workloadrollouts",
  namespaced: true,
  schema: rolloutSchema,
  columns: [
    { name: "Phase", jsonPath: ".status.phase" },
    { name: "Stage", jsonPath: ".status.stage" },
    { name: "Revision", jsonPath: ".status.revision", type: "integer" },
    { name: "Stable", jsonPath: ".status.stableRevision", type: "integer" },
    { name: "Message", jsonPath: ".status.message", priority: 1 },
  ],
});

export const CLUSTER_ROLLOUTS = clusterTwin(ROLLOUTS);

/** The kind that records the rollouts of a namespace's templates, or else of the cluster-scoped ones. */
export function rolloutsIn(namespace: string | undefined): KindDefinition<typeof rolloutSchema> {
  return namespace ? ROLLOUTS : CLUSTER_ROLLOUTS;
}

/** The policy that a rollout follows, or last followed. `namespace` is the template's. */
export function policyRefOf(
  { policy: name, clusterPolicy }: Pick<RolloutStatus, "policy" | "clusterPolicy">,
  namespace: string | undefined,
): ObjectRef {
  const { apiVersion, kind } = clusterPolicy ? CLUSTER_ROLLOUT_POLICIES : ROLLOUT_POLICIES;
  return { apiVersion, kind, namespace: clusterPolicy ? undefined : namespace, name };
}

/** Of the policies that reach a template, the one that its rollout follows. */
export function followedPolicy(
  policies: readonly RolloutPolicy[],
  { policy, clusterPolicy = false }: RolloutStatus,
): RolloutPolicy | undefined {
  return policies.find(({ metadata }) => metadata.name === policy && !metadata.namespace === clusterPolicy);
}

/** The template that a rollout is about. It is always in the rollout's own namespace, or like it has none. */
export function rolledIdentity({ metadata, spec }: Rollout): string {
  return identityOf({ ...spec.resource, namespace: metadata.namespace });
}

export function isAtRest({ phase }: RolloutStatus): boolean {
  return phase === "Complete" || phase === "RolledBack";
}

/** Where an undo goes: to the revision asked for, or else to the last good one before what runs. */
export function undoTarget(status: RolloutStatus, asked: number | undefined): number | undefined {
  const { history, stableRevision } = status;
  if (asked !== undefined) return history.find(({ revision }) => revision === asked)?.revision;
  if (!isAtRest(status)) return stableRevision;
  return history.findLast(({ revision, outcome }) => revision < stableRevision && outcome === "Complete")?.revision;
}
