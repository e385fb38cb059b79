import type { Binding, BindingStatus } from "../../../kube/api/binding.ts";
import { Annotation, AWAITING_AGENT } from "../../../kube/api/keys.ts";
import type { KindRules } from "../../../kube/kinds/rules.ts";
import { condition, findCondition, mergeConditions } from "../../../kube/meta/conditions.ts";
import { hasStatus, messageOf } from "../../../kube/meta/errors.ts";
import { digCount, type JsonObject } from "../../../kube/meta/json.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import { healthIn, healthOf, isReported, statusIn, templateOf, type WorkEntry } from "../../model/work.ts";
import { DEPENDENCIES_READY } from "../../plan/bundle/depends-on.ts";
import { WITHIN_QUOTA } from "../../plan/quota/stage.ts";
import { VARIABLES_RESOLVED } from "../../plan/render/failures.ts";
import { replicasOf } from "../../plan/replicas.ts";
import { ROLLED_OUT } from "../../plan/rollout/outcome.ts";
import { PERMITTED } from "../../plan/tenancy/confine.ts";
import { WITHDRAWAL_HELD } from "../../plan/withdraw.ts";
import type { Outcome } from "../../state/outcomes.ts";
import type { Delivery } from "../../state/sync.ts";
import { entriesWithinLimit, type Listed } from "./entries.ts";
import { type StatusView, slowestOf } from "./view.ts";

/** One target cluster's part in a template's status. */
export interface TargetState extends Listed {
  /** An answer is on its way: the agent has yet to speak of the Work as it is now. */
  readonly awaited: boolean;
  /** The member runs what the template now renders to, and its own controller has seen that. */
  readonly observed: boolean;
}

/** False while a script fails to sum the status, which then stays as it was. */
export const STATUS_SUMMED = "StatusSummed";

/** Conditions that a binding has only while they have something to say. */
const OCCASIONAL = [
  "OverridesApplied",
  VARIABLES_RESOLVED,
  "ReplicasDivided",
  "Evicted",
  ROLLED_OUT,
  WITHDRAWAL_HELD,
  WITHIN_QUOTA,
  DEPENDENCIES_READY,
  PERMITTED,
  STATUS_SUMMED,
];

/** `delivery` is undefined where the Works are not being kept up to date. */
export function targetState(
  clusterName: string,
  work: WorkEntry | undefined,
  delivery: Delivery | undefined,
): TargetState {
  const manifest = statusIn(work, work && templateOf(work));
  // A Bundle's entry counts its objects, so that a binding does not grow with objects times clusters.
  const last = work?.content
    ? { clusterName, health: healthOf(work), status: work.status?.tally }
    : { clusterName, health: healthIn(manifest), status: manifest?.status };
  if (delivery && "blocked" in delivery) {
    const appliedMessage = delivery.error ? `${delivery.blocked}: ${messageOf(delivery.error)}` : delivery.blocked;
    // A conflict, or an execution namespace that is not there yet, is over in a moment.
    return {
      entry: { ...last, applied: false, appliedMessage },
      isBlocked: true,
      awaited: hasStatus(delivery.error, 404, 409),
      observed: false,
    };
  }
  if (!work || !isReported(work)) {
    return {
      entry: { ...last, applied: false, appliedMessage: AWAITING_AGENT },
      awaited: true,
      observed: false,
    };
  }
  const said = findCondition(work.status?.conditions, "Applied");
  const applied = said?.status === "True";
  const isDelivered = delivery?.uid === work.metadata.uid && delivery?.generation === work.metadata.generation;
  return {
    entry: { ...last, applied, appliedMessage: applied ? undefined : said?.message },
    awaited: false,
    observed: applied && isDelivered && manifest?.observed !== false,
  };
}

export function bindingStatus(binding: Binding, outcome: Outcome, targets: readonly TargetState[]): BindingStatus {
  const entries = targets.map(({ entry }) => entry);
  const failing = entries
    .filter(({ applied }) => !applied)
    .map((each) => `${each.clusterName}: ${each.appliedMessage}`);
  const fullyApplied =
    entries.length > 0 && failing.length === 0
      ? condition("FullyApplied", true, "FullyAppliedSuccess", "Every Work is applied.")
      : condition("FullyApplied", false, "FullyAppliedFailed", failing.join("; ") || "It is placed in no cluster.");
  const drafts = [...outcome.conditions, fullyApplied].map((each) => ({
    ...each,
    observedGeneration: outcome.bindingGeneration,
  }));
  // Another scheduler may keep conditions of its own here.
  const kept = binding.status?.conditions?.filter(
    ({ type }) => !OCCASIONAL.includes(type) || findCondition(drafts, type),
  );
  const scheduler = findCondition(drafts, "Scheduled") && {
    schedulerObservedGeneration: outcome.bindingGeneration,
    schedulerObservingAffinityName: binding.metadata.annotations?.[Annotation.affinity],
  };
  return {
    ...binding.status,
    ...scheduler,
    conditions: mergeConditions(drafts, kept),
    ...entriesWithinLimit(targets),
  };
}

/** The sum of what members last reported, or undefined for a kind that has none. Throws an InterpreterError. */
export function templateStatus(
  template: Template,
  rules: KindRules,
  view: StatusView | undefined,
  outcome: Outcome,
  targets: readonly TargetState[],
  now: string,
): JsonObject | undefined {
  const { generation } = template.metadata;
  const isRendered = outcome.template.hash === template.hash && outcome.template.generation === generation;
  const isPlaced = targets.length > 0 && findCondition(outcome.conditions, "Scheduled")?.status !== "False";
  const isRolling = findCondition(outcome.conditions, ROLLED_OUT)?.status === "False";
  const current = isRendered && isPlaced && !isRolling && targets.every(({ observed }) => observed);
  // An override's rollout leaves the generation as it is, yet `kubectl rollout status` must wait for it.
  const lastSeen = Math.min(
    digCount(template.status, "observedGeneration"),
    isRolling ? (generation ?? 1) - 1 : Infinity,
  );
  const members = targets.map(({ entry }) => ({
    cluster: entry.clusterName,
    health: entry.health ?? "Unknown",
    status: entry.status ?? {},
    applied: entry.applied,
    appliedMessage: entry.appliedMessage,
  }));
  return rules.sumStatus?.({
    get template() {
      return manifestOf(template);
    },
    previous: template.status,
    members,
    counted: view?.isSlowest ? slowestOf(members, replicasOf(manifestOf(template), rules)) : undefined,
    observedGeneration: current ? generation : lastSeen || undefined,
    current,
    generation,
    now,
  });
}
