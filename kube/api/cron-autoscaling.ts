import type { Static } from "@sinclair/typebox";
import { AUTOSCALERS, scaleTargetRef } from "./autoscaling.ts";
import { conditionColumn, defineKind } from "./crd.ts";
import { conditions, flag, int32, list, type ObjectOf, opt, struct, text, time } from "./schema.ts";

/** A CronFederatedHPA sets a workload's count, or a FederatedHPA's bounds, at stated times. */

/** With the longest histories and messages, a status stays under 1 MiB. */
const MAX_RULES = 64;

/** One field of a schedule: a list of values, ranges and stars, each with an optional step. */
function field(value: string): string {
  const item = `([*?]|(${value})(-(${value}))?)(/0?[1-9][0-9]?)?`;
  return `${item}(,${item})*`;
}

const FIELDS = [
  "[0-5]?[0-9]",
  "[01]?[0-9]|2[0-3]",
  "0?[1-9]|[12][0-9]|3[01]",
  "0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec",
  "0?[0-7]|sun|mon|tue|wed|thu|fri|sat",
].map(field);
const SCHEDULE = `(?i)^ *(@(yearly|annually|monthly|weekly|daily|midnight|hourly)|${FIELDS.join(" +")}) *$`;

const schedule = text({
  maxLength: 256,
  description: "When it fires, in the syntax of a CronJob's schedule.",
  "x-kubernetes-validations": [
    {
      rule: `self.matches('${SCHEDULE}')`,
      message:
        "must be five fields (minute 0-59, hour 0-23, day 1-31, month 1-12, weekday 0-7) as in '30 8 * * 1-5', or a name such as @daily",
    },
  ],
});

const timeZone = text({
  maxLength: 64,
  // The API server fails the rule if it does not know the zone.
  "x-kubernetes-validations": [
    {
      rule: "self != 'Local' && timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0",
      message: "must be the name of a time zone, such as Europe/Berlin",
    },
  ],
});

const rule = struct(
  {
    name: text({ minLength: 1, maxLength: 32, description: "Its history is kept under this name." }),
    schedule,
    timeZone: opt(timeZone, "The zone of the schedule. The default is UTC."),
    targetReplicas: opt(int32({ minimum: 0 }), "The count that a workload gets."),
    targetMinReplicas: opt(int32({ minimum: 1 }), "The minReplicas that a FederatedHPA gets."),
    targetMaxReplicas: opt(int32({ minimum: 1 }), "The maxReplicas that a FederatedHPA gets."),
    suspend: opt(flag({ default: false }), "It does not fire, and makes up for nothing when it is resumed."),
    successfulHistoryLimit: opt(int32({ minimum: 1, maximum: 32, default: 3 })),
    failedHistoryLimit: opt(int32({ minimum: 0, maximum: 32, default: 3 })),
  },
  {
    rules: [
      {
        rule: "!has(self.targetMinReplicas) || !has(self.targetMaxReplicas) || self.targetMinReplicas <= self.targetMaxReplicas",
        message: "targetMaxReplicas must not be less than targetMinReplicas",
      },
    ],
  },
);
export type CronRule = Static<typeof rule>;

const IS_AUTOSCALER = "self.scaleTargetRef.apiVersion.startsWith('autoscaling.karmada.io/')";
const HAS_BOUNDS = "(has(each.targetMinReplicas) || has(each.targetMaxReplicas))";

const spec = struct(
  {
    scaleTargetRef: { ...scaleTargetRef, description: "A workload or a FederatedHPA in the same namespace." },
    rules: list(rule, { maxItems: MAX_RULES, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] }),
  },
  {
    rules: [
      {
        rule: `${IS_AUTOSCALER} == (self.scaleTargetRef.kind == '${AUTOSCALERS.kind}')`,
        message: `a FederatedHPA has the apiVersion ${AUTOSCALERS.apiVersion}, and no other kind of that group can be scaled`,
        fieldPath: ".scaleTargetRef",
      },
      {
        rule: `!${IS_AUTOSCALER} || self.rules.all(each, ${HAS_BOUNDS} && !has(each.targetReplicas))`,
        message: "a rule for a FederatedHPA needs targetMinReplicas or targetMaxReplicas, and takes no targetReplicas",
        fieldPath: ".rules",
      },
      {
        rule: `${IS_AUTOSCALER} || self.rules.all(each, has(each.targetReplicas) && !${HAS_BOUNDS})`,
        message: "a rule for a workload needs targetReplicas, and takes no targetMinReplicas or targetMaxReplicas",
        fieldPath: ".rules",
      },
    ],
  },
);

const times = { scheduleTime: time, executionTime: time };
const applied = {
  appliedReplicas: opt(int32()),
  appliedMinReplicas: opt(int32()),
  appliedMaxReplicas: opt(int32()),
};

const history = struct({
  ruleName: text(),
  nextExecutionTime: opt(time, "Absent while the rule is suspended or invalid."),
  observedSchedule: opt(text(), "The schedule and zone from which nextExecutionTime was worked out."),
  successfulExecutions: opt(list(struct({ ...times, ...applied })), "The latest first."),
  failedExecutions: opt(list(struct({ ...times, message: text() })), "The latest first."),
});
export type RuleHistory = Static<typeof history>;

const status = struct({
  executionHistories: opt(list(history)),
  firing: opt(
    struct({ scheduleTime: time, targetVersion: text() }),
    "The firing under way, with its target's UID and generation from before it. A new leader sees from this whether it has acted.",
  ),
  conditions: opt(conditions),
});
export type CronStatus = Static<typeof status>;

const schema = struct(
  { spec, status: opt(status) },
  { description: "Sets a workload's count, or a FederatedHPA's bounds, at stated times." },
);
export type CronFederatedHpa = ObjectOf<typeof schema>;

export const CRON_AUTOSCALERS = defineKind({
  apiVersion: AUTOSCALERS.apiVersion,
  kind: "CronFederatedHPA",
  plural: "cronfederatedhpas",
  namespaced: true,
  shortNames: ["cronfhpa"],
  schema,
  columns: [
    { name: "Reference-Kind", jsonPath: ".spec.scaleTargetRef.kind" },
    { name: "Reference-Name", jsonPath: ".spec.scaleTargetRef.name" },
    conditionColumn("Ready"),
  ],
});
