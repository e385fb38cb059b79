import type { BundleStatus } from "../../../kube/api/bundle.ts";
import { type ConditionDraft, condition, findCondition, stampConditions } from "../../../kube/meta/conditions.ts";
import { truncate } from "../../../kube/meta/errors.ts";
import { describe } from "../../../kube/meta/objects.ts";
import { summariseCauses } from "../../model/causes.ts";
import type { Template } from "../../model/template.ts";
import { healthIn, isReported, reportedRef, type WorkEntry } from "../../model/work.ts";
import { DEPENDENCIES_READY } from "../../plan/bundle/depends-on.ts";
import { VARIABLES_RESOLVED } from "../../plan/render/failures.ts";
import { isRoutine, ROLLED_OUT } from "../../plan/rollout/outcome.ts";
import type { Outcome } from "../../state/outcomes.ts";
import type { TargetState } from "./aggregate.ts";

/**
 * A Bundle's status has the conditions that kstatus reads, and so Flux and `kubectl wait`. Ready is always there. While
 * it is False, Stalled says that someone has to act, and Reconciling that waiting may be enough.
 */

const MAX_NAMED = 5;
const MAX_FINDING_LENGTH = 600;

/** A policy, a content or a dependency may be applied a moment after the Bundle, so none of these is a failure. */
const MAY_PASS = [
  "QuotaExceeded",
  "NoPolicy",
  "PolicyGone",
  "Lazy",
  "MissingOverrides",
  "MissingPriorityClass",
  "NoClusterFit",
  "TenantUnknown",
  "ContentMissing",
  "DependencyNotReady",
];
/** The reasons that an agent gives for what no retry cures. */
const FINAL_IN_MEMBER = [
  "InvalidManifest",
  "AlreadyExists",
  "OwnedByAnotherWork",
  "HookFailed",
  "OutsideNamespace",
  "ReservedNamespace",
  "AccountRequired",
  "AgentTooOld",
];

interface Verdict {
  readonly reason: string;
  readonly message: string;
  readonly isStalled: boolean;
}

/** Why one cluster is not ready. */
interface Shortfall {
  readonly reason: "NotApplied" | "Unhealthy" | "ClusterNotReady" | "Progressing";
  readonly findings: readonly string[];
  readonly isStalled?: boolean;
}

const WORST_FIRST: readonly Shortfall["reason"][] = ["NotApplied", "Unhealthy", "ClusterNotReady", "Progressing"];

/** What the hub has of one member: the Bundle's Work there, and whether its reports are up to date. */
export interface MemberState {
  readonly work: WorkEntry | undefined;
  readonly isReady: boolean;
}

function shortfallOf({ entry, awaited, observed }: TargetState, { work, isReady }: MemberState): Shortfall | undefined {
  const { clusterName, applied, appliedMessage, health } = entry;
  if (!isReady) return { reason: "ClusterNotReady", findings: [`${clusterName}: the cluster is not Ready`] };
  if (!applied) {
    const said = work && isReported(work) ? findCondition(work.status?.conditions, "Applied") : undefined;
    // The hub's own word, that it cannot write the Work, comes before the agent's.
    const own = said?.message === appliedMessage ? said : undefined;
    return {
      reason: awaited || own?.status === "Unknown" ? "Progressing" : "NotApplied",
      findings: [`${clusterName}: ${appliedMessage}`],
      isStalled: FINAL_IN_MEMBER.includes(own?.reason ?? ""),
    };
  }
  if (observed && health === "Healthy") return undefined;
  const ailing = (work?.status?.manifestStatuses ?? []).filter((each) => healthIn(each) !== "Healthy");
  const findings = ailing
    .sort((a, b) => Number(healthIn(b) === "Unhealthy") - Number(healthIn(a) === "Unhealthy"))
    .slice(0, MAX_NAMED)
    .map((each) => {
      const state = `${describe(reportedRef(each))} is ${healthIn(each)}`;
      return [clusterName, state, summariseCauses(each.causes)].filter(Boolean).join(": ");
    });
  return {
    reason: health === "Unhealthy" ? "Unhealthy" : "Progressing",
    findings: findings.length > 0 ? findings : [`${clusterName}: it has yet to report on the present revision`],
  };
}

function verdictOfPlan(conditions: readonly ConditionDraft[], type: string): Verdict | undefined {
  const found = findCondition(conditions, type);
  if (found?.status !== "False") return undefined;
  return { ...found, isStalled: !MAY_PASS.includes(found.reason) && !isRoutine(found) };
}

function verdictOfMembers(shortfalls: readonly Shortfall[], total: number): Verdict | undefined {
  const rank = ({ isStalled, reason }: Shortfall): number => (isStalled ? -1 : WORST_FIRST.indexOf(reason));
  const sorted = shortfalls.toSorted((a, b) => rank(a) - rank(b));
  if (!sorted[0]) return undefined;
  const findings = sorted.flatMap((each) => each.findings);
  const shown = findings.slice(0, MAX_NAMED).map((each) => truncate(each, MAX_FINDING_LENGTH));
  const more = findings.length > MAX_NAMED ? "; and more" : "";
  const message = `It is ready in ${total - sorted.length} of ${total} clusters. ${shown.join("; ")}${more}`;
  return { reason: sorted[0].reason, message, isStalled: Boolean(sorted[0].isStalled) };
}

/** Undefined while the last plan was for an earlier state of the Bundle. */
export function bundleStatus(
  template: Template,
  outcome: Outcome,
  targets: readonly TargetState[],
  memberOf: (cluster: string) => MemberState,
  objects: number | undefined,
): BundleStatus | undefined {
  const { generation } = template.metadata;
  if (outcome.template.hash !== template.hash || outcome.template.generation !== generation) return undefined;
  const shortfalls = targets.flatMap((each) => shortfallOf(each, memberOf(each.entry.clusterName)) ?? []);
  const ofPlan = (type: string): Verdict | undefined => verdictOfPlan(outcome.conditions, type);
  const nowhere = { reason: "NotScheduled", message: "It is placed in no cluster.", isStalled: false };
  const ofMembers = targets.length > 0 ? verdictOfMembers(shortfalls, targets.length) : nowhere;
  const [ofRollout, ofDependencies] = [ofPlan(ROLLED_OUT), ofPlan(DEPENDENCIES_READY)];
  const verdicts = [
    ofPlan("OverridesApplied"),
    ofPlan(VARIABLES_RESOLVED),
    ofRollout,
    ofDependencies,
    ofMembers,
  ].filter((each) => each !== undefined);
  const verdict = ofPlan("Scheduled") ?? verdicts.find(({ isStalled }) => isStalled) ?? verdicts[0];

  const drafts = verdict
    ? [
        condition("Ready", false, verdict.reason, verdict.message),
        condition(verdict.isStalled ? "Stalled" : "Reconciling", true, verdict.reason, verdict.message),
      ]
    : [condition("Ready", true, "Healthy", "Every object is applied and healthy in every cluster.")];
  return {
    observedGeneration: generation,
    conditions: stampConditions(
      drafts.map((each) => ({ ...each, observedGeneration: generation })),
      (template.status as BundleStatus).conditions,
    ),
    objects,
    totalClusters: targets.length,
    readyClusters: targets.length - shortfalls.length,
  };
}
