import type { CronFederatedHpa, CronRule, RuleHistory } from "../../../kube/api/cron-autoscaling.ts";
import { timestamp } from "../../../kube/meta/conditions.ts";
import { compareText } from "../../../kube/meta/objects.ts";
import { describeSchedule, lastFiring, nextFiring } from "./schedule.ts";

/**
 * Which firings are due, and what they set. A rule's stored `nextExecutionTime` is all that says so, and it moves on in
 * the write that records the firing. So a new leader neither repeats a firing nor loses one.
 */

/** A firing that the hub could not carry out for this long is given up. */
const MAX_LATE_MS = 24 * 3_600_000;
/** How many other CronFederatedHPAs of one target are looked at for a later firing. */
const MAX_SIBLINGS = 16;

const FIELDS = ["replicas", "minReplicas", "maxReplicas"] as const;
export type Counts = { readonly [field in (typeof FIELDS)[number]]?: number };

interface Occurrence {
  /** The CronFederatedHPA's name. */
  readonly owner: string;
  /** The rule's place in its list. */
  readonly index: number;
  readonly rule: CronRule;
  readonly atMs: number;
  readonly counts: Counts;
}

export interface Firing extends Occurrence {
  /** Why it sets nothing. */
  readonly skipped?: { readonly why: "late" | "overtaken"; readonly message: string };
}

function defined(counts: { [field in keyof Counts]: number | undefined }): Counts {
  return Object.fromEntries(Object.entries(counts).filter(([, count]) => count !== undefined));
}

export function countsOf(rule: CronRule): Counts {
  return defined({
    replicas: rule.targetReplicas,
    minReplicas: rule.targetMinReplicas,
    maxReplicas: rule.targetMaxReplicas,
  });
}

export function describeCounts(counts: Counts): string {
  return FIELDS.flatMap((field) => (field in counts ? `${field} to ${counts[field]}` : [])).join(" and ");
}

export function historyOf({ status }: CronFederatedHpa, { name }: CronRule): RuleHistory | undefined {
  return status?.executionHistories?.find(({ ruleName }) => ruleName === name);
}

/** The firing that a rule waits for. One that was just added, edited or resumed waits for none yet. */
export function awaitedMs(cron: CronFederatedHpa, rule: CronRule): number | undefined {
  if (rule.suspend) return undefined;
  const { generation, creationTimestamp } = cron.metadata;
  // It may have been made while the hub was down.
  if (!cron.status && generation === 1 && creationTimestamp) {
    const first = nextFiring(rule, Date.parse(creationTimestamp));
    return "atMs" in first ? first.atMs : undefined;
  }
  const { nextExecutionTime, observedSchedule } = historyOf(cron, rule) ?? {};
  return nextExecutionTime && observedSchedule === describeSchedule(rule) ? Date.parse(nextExecutionTime) : undefined;
}

/** Of the firings that a rule has missed, only the last counts. */
function due(cron: CronFederatedHpa, nowMs: number): Occurrence[] {
  return cron.spec.rules.flatMap((rule, index) => {
    const firstMs = awaitedMs(cron, rule);
    if (firstMs === undefined || firstMs > nowMs) return [];
    return { owner: cron.metadata.name, index, rule, atMs: lastFiring(rule, firstMs, nowMs), counts: countsOf(rule) };
  });
}

function done(cron: CronFederatedHpa): Occurrence[] {
  return cron.spec.rules.flatMap((rule, index) => {
    const last = historyOf(cron, rule)?.successfulExecutions?.[0];
    if (!last) return [];
    const { appliedReplicas: replicas, appliedMinReplicas: minReplicas, appliedMaxReplicas: maxReplicas } = last;
    const counts = defined({ replicas, minReplicas, maxReplicas });
    return { owner: cron.metadata.name, index, rule, atMs: Date.parse(last.scheduleTime), counts };
  });
}

const inOrder = (a: Occurrence, b: Occurrence): number =>
  a.atMs - b.atMs || compareText(a.owner, b.owner) || a.index - b.index;

/**
 * The firings to carry out now, oldest first. Each count is left to the last firing that sets it, among all
 * CronFederatedHPAs of the target. So a hub that comes back at noon does not first scale down for the night.
 */
export function dueFirings(cron: CronFederatedHpa, sameTarget: readonly CronFederatedHpa[], nowMs: number): Firing[] {
  const own = due(cron, nowMs).sort(inOrder);
  if (own.length === 0) return [];
  const siblings = sameTarget
    .filter(({ metadata }) => metadata.name !== cron.metadata.name && !metadata.deletionTimestamp)
    .sort((a, b) => compareText(a.metadata.name, b.metadata.name))
    .slice(0, MAX_SIBLINGS);
  const all = [...own, ...siblings.flatMap((each) => [...due(each, nowMs), ...done(each)])].sort(inOrder);
  return own.map((firing): Firing => {
    if (nowMs > firing.atMs + MAX_LATE_MS)
      return { ...firing, counts: {}, skipped: { why: "late", message: "the hub could not act within a day" } };
    const later = all.slice(all.indexOf(firing) + 1);
    const setterOf = (field: string): Occurrence | undefined => later.findLast(({ counts }) => field in counts);
    const left = Object.entries(firing.counts).filter(([field]) => !setterOf(field));
    const winner = left.length === 0 && setterOf(Object.keys(firing.counts)[0] ?? "");
    if (!winner) return { ...firing, counts: Object.fromEntries(left) };
    const message = `the rule ${winner.rule.name} of ${winner.owner}, due at ${timestamp(new Date(winner.atMs))}, comes after it`;
    return { ...firing, counts: {}, skipped: { why: "overtaken", message } };
  });
}
