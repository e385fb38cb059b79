import type { Foo, FooClusterStatus, FooStatus } from "../../../kube/api/foo.ts";
import { type ConditionDraft, condition, stampConditions } from "../../../kube/meta/conditions.ts";
import { truncate } from "../../../kube/meta/errors.ts";
import { compareText } from "../../../kube/meta/objects.ts";
import { type ClusterHealth, healthConditions } from "./health.ts";
import type { ClusterPlan } from "./plan.ts";

export interface ClusterOutcome extends Pick<ClusterPlan, "failures" | "pending">, ClusterHealth {}

export interface CrdProblem {
  readonly reason: "CRDConflict" | "CRDFailed";
  readonly message: string;
}

export interface Outcome {
  readonly problems: readonly string[];
  readonly clusters: readonly ClusterOutcome[];
  /** Undefined where the Foo has no CRD to answer for. */
  readonly crdProblems: readonly CrdProblem[] | undefined;
}

const MAX_CLUSTERS = 500;
const MAX_CLUSTER_MESSAGE_LENGTH = 300;

function clusterStatus({ name, failures, pending }: ClusterOutcome): FooClusterStatus {
  if (failures.length + pending.length === 0) return { name, applied: true };
  const message =
    failures.length > 0 ? failures.toSorted(compareText).join("; ") : "waiting for the agent to apply the manifests";
  return { name, applied: false, message: truncate(message, MAX_CLUSTER_MESSAGE_LENGTH) };
}

function appliedCondition(problems: readonly string[], clusters: readonly ClusterOutcome[]): ConditionDraft {
  if (problems.length > 0) return condition("Applied", false, "InvalidManifest", problems.join("; "));
  const failed = clusters.filter(({ failures }) => failures.length > 0).map(clusterStatus);
  if (failed.length > 0)
    return condition("Applied", false, "ApplyFailed", failed.map((each) => `${each.name}: ${each.message}`).join("; "));
  const waiting = clusters.filter(({ pending }) => pending.length > 0).map(({ name }) => name);
  if (waiting.length > 0) return condition("Applied", false, "Pending", `Waiting for ${waiting.join(", ")}.`);
  return condition("Applied", true, "AppliedSuccessful", "Every manifest is applied in every cluster.");
}

function crdCondition(problems: readonly CrdProblem[]): ConditionDraft {
  const [first] = problems;
  return first
    ? condition("CRDsInstalled", false, first.reason, problems.map(({ message }) => message).join("; "))
    : condition("CRDsInstalled", true, "Installed", "The hub has every CRD.");
}

/** The Foo's whole status. Equal outcomes give an equal one. */
export function fooStatus(foo: Foo, { problems, clusters, crdProblems }: Outcome): FooStatus {
  const observedGeneration = foo.metadata.generation;
  const sorted = clusters.toSorted((a, b) => compareText(a.name, b.name));
  const entries = sorted.map(clusterStatus).sort((a, b) => Number(a.applied) - Number(b.applied));
  const applied = appliedCondition(problems, sorted);
  const drafts = [applied, ...(crdProblems ? [crdCondition(crdProblems)] : []), ...healthConditions(applied, sorted)];
  return {
    observedGeneration,
    conditions: stampConditions(
      drafts.map((draft) => ({ ...draft, observedGeneration })),
      foo.status?.conditions,
    ),
    totalClusters: entries.length,
    appliedClusters: entries.filter(({ applied }) => applied).length,
    clusters: entries.slice(0, MAX_CLUSTERS),
  };
}

/** The failures that the previous status did not have. */
export function newFailures(status: FooStatus, previous: FooStatus | undefined): ConditionDraft[] {
  const isOld = ({ reason, message }: ConditionDraft): boolean =>
    previous?.conditions?.some((old) => old.reason === reason && old.message === message) ?? false;
  // For its other reasons, Ready waits, or repeats what Applied says.
  const isFailure = ({ type, reason }: ConditionDraft): boolean =>
    type === "Ready" ? reason === "Unhealthy" : reason !== "Pending";
  return (status.conditions ?? []).filter((each) => each.status === "False" && isFailure(each) && !isOld(each));
}
