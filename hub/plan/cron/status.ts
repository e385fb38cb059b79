import type { CronFederatedHpa, CronRule, CronStatus, RuleHistory } from "../../../kube/api/cron-autoscaling.ts";
import { type ConditionDraft, condition, stampConditions, timestamp } from "../../../kube/meta/conditions.ts";
import { truncate } from "../../../kube/meta/errors.ts";
import { awaitedMs, countsOf, describeCounts, type Firing, historyOf } from "./firings.ts";
import { describeSchedule, nextFiring } from "./schedule.ts";

/** What a CronFederatedHPA says of itself: in its status, and in `explain`. */

const DEFAULT_HISTORY = 3;
const MAX_MESSAGE_LENGTH = 256;
const MAX_EXPLAINED_RULES = 8;

export interface Execution {
  readonly firing: Firing;
  /** Why the target was not written. */
  readonly failure?: string | undefined;
}

const at = (ms: number): string => timestamp(new Date(ms));

function latest<T>(added: T | undefined, earlier: readonly T[] = [], limit = DEFAULT_HISTORY): T[] | undefined {
  const kept = [...(added ? [added] : []), ...earlier].slice(0, limit);
  return kept.length > 0 ? kept : undefined;
}

export function whyNotDone({ firing, failure }: Execution): string | undefined {
  return firing.skipped ? `skipped: ${firing.skipped.message}` : failure;
}

function executionsOf(
  rule: CronRule,
  before: RuleHistory | undefined,
  execution: Execution | undefined,
  nowMs: number,
): Pick<RuleHistory, "successfulExecutions" | "failedExecutions"> {
  const times = execution && { scheduleTime: at(execution.firing.atMs), executionTime: at(nowMs) };
  const why = execution && whyNotDone(execution);
  const { replicas, minReplicas, maxReplicas } = execution?.firing.counts ?? {};
  const applied = { appliedReplicas: replicas, appliedMinReplicas: minReplicas, appliedMaxReplicas: maxReplicas };
  const success = times && !why ? { ...times, ...applied } : undefined;
  const failure = times && why ? { ...times, message: truncate(why, MAX_MESSAGE_LENGTH) } : undefined;
  return {
    successfulExecutions: latest(success, before?.successfulExecutions, rule.successfulHistoryLimit),
    failedExecutions: latest(failure, before?.failedExecutions, rule.failedHistoryLimit),
  };
}

function readiness(problems: readonly string[], targetProblem: string | undefined): ConditionDraft {
  if (problems.length > 0) return condition("Ready", false, "InvalidSchedule", problems.join(" "));
  if (targetProblem) return condition("Ready", false, "CannotScale", targetProblem);
  return condition("Ready", true, "Scheduled", "Its rules are valid, and its target can be scaled.");
}

/** The status once `executions`, which are all the firings due at `nowMs`, are over. */
export function cronStatus(
  cron: CronFederatedHpa,
  executions: readonly Execution[],
  targetProblem: string | undefined,
  nowMs: number,
): CronStatus {
  const problems: string[] = [];
  const executionHistories = cron.spec.rules.map((rule): RuleHistory => {
    const execution = executions.find(({ firing }) => firing.rule.name === rule.name);
    const history = { ruleName: rule.name, ...executionsOf(rule, historyOf(cron, rule), execution, nowMs) };
    // The stored time is kept until it is served, so a leader whose clock is behind cannot bring a firing back.
    const keptMs = execution ? undefined : awaitedMs(cron, rule);
    const next = keptMs === undefined ? nextFiring(rule, nowMs) : { atMs: keptMs };
    if ("problem" in next) problems.push(`The rule ${rule.name} never fires: ${next.problem}.`);
    if ("problem" in next || rule.suspend) return history;
    return { ...history, nextExecutionTime: at(next.atMs), observedSchedule: describeSchedule(rule) };
  });
  const ready = { ...readiness(problems, targetProblem), observedGeneration: cron.metadata.generation };
  return { executionHistories, conditions: stampConditions([ready], cron.status?.conditions, at(nowMs)) };
}

function describeLast(history: RuleHistory | undefined): string {
  const [success, failure] = [history?.successfulExecutions?.[0], history?.failedExecutions?.[0]];
  if (failure && failure.scheduleTime > (success?.scheduleTime ?? ""))
    return `; it did not act at ${failure.scheduleTime}: ${failure.message}`;
  return success ? `; it last acted at ${success.executionTime}` : "";
}

/** A line for each rule. */
export function describeCron(cron: CronFederatedHpa): string[] {
  const subject = `CronFederatedHPA ${cron.metadata.name}`;
  const lines = cron.spec.rules.slice(0, MAX_EXPLAINED_RULES).map((rule) => {
    const history = historyOf(cron, rule);
    const next = rule.suspend
      ? "suspended"
      : history?.nextExecutionTime
        ? `next at ${history.nextExecutionTime}`
        : "not scheduled";
    const does = `sets ${describeCounts(countsOf(rule))} at ${describeSchedule(rule)}`;
    return `${subject}: the rule ${rule.name} ${does}, ${next}${describeLast(history)}`;
  });
  const more = cron.spec.rules.length - lines.length;
  const troubles = cron.status?.conditions?.filter(({ status }) => status === "False") ?? [];
  return [
    ...lines,
    ...(more > 0 ? [`${subject}: and ${more} more rules`] : []),
    ...troubles.map(({ message }) => `${subject}: ${message}`),
  ];
}
