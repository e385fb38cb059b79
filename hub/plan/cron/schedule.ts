import { Cron } from "croner";
import type { CronRule } from "../../../kube/api/cron-autoscaling.ts";
import { messageOf } from "../../../kube/meta/errors.ts";

/** cron/ decides what a CronFederatedHPA does, from its rules, its status and the time. */

type Timing = Pick<CronRule, "schedule" | "timeZone">;

/**
 * `sloppyRanges` allows `5/10`, as Kubernetes does. With `no-wildcard`, a rule that names its hours and minutes fires
 * once in an hour that daylight time repeats, and right after one that it skips.
 */
const SYNTAX = { mode: "5-part", sloppyRanges: true, fixedTimeRule: "no-wildcard" } as const;

const zoneOf = ({ timeZone }: Timing): string => timeZone || "UTC";

/** Without a function to call, the library starts no timer. */
const parse = (rule: Timing): Cron => new Cron(rule.schedule.trim(), { ...SYNTAX, timezone: zoneOf(rule) });

export function describeSchedule(rule: Timing): string {
  return `${rule.schedule} (${zoneOf(rule)})`;
}

/** The first firing after `afterMs`, or why there is none. */
export function nextFiring(rule: Timing, afterMs: number): { atMs: number } | { problem: string } {
  try {
    const next = parse(rule).nextRun(new Date(afterMs));
    return next ? { atMs: next.getTime() } : { problem: "it names a day that never comes" };
  } catch (error) {
    return { problem: messageOf(error).replace(/^Cron\w+: /, "") };
  }
}

/** The last firing up to and including `nowMs`, given that there was one at `firstMs`. */
export function lastFiring(rule: Timing, firstMs: number, nowMs: number): number {
  // No rule fires twice in a minute.
  if (nowMs < firstMs + 60_000) return firstMs;
  try {
    const [last] = parse(rule).previousRuns(1, new Date(Math.floor(nowMs / 1_000) * 1_000 + 1_000));
    return Math.max(firstMs, last?.getTime() ?? firstMs);
  } catch {
    // `nextFiring` reports what is wrong with the rule.
    return firstMs;
  }
}
