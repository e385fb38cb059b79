import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { dueFirings } from "./firings.ts";
import { lastFiring, nextFiring } from "./schedule.ts";
import { cronStatus, describeCron } from "./status.ts";

const ms = (time: string) => Date.parse(`2030-${time}Z`);
const short = (atMs: number) => new Date(atMs).toISOString().slice(5, 16);

describe("a schedule", () => {
  const BERLIN = "Europe/Berlin";
  // In 2030, Berlin skips 02:00-03:00 at 01:00 UTC on 31 March, and repeats it from 01:00 UTC on 27 October.
  test.each([
    ["is in UTC by default", "30 7 * * *", undefined, "06-01T07:30", ["06-02T07:30"]],
    ["follows its zone", "30 7 * * *", "Asia/Kolkata", "06-01T00:00", ["06-01T02:00"]],
    ["takes names", "0 9 * JUN mon-fri", "", "05-30T00:00", ["06-03T09:00", "06-04T09:00"]],
    ["takes a step from a value", "5/30 * ? * *", "UTC", "06-01T00:00", ["06-01T00:05", "06-01T00:35"]],
    ["takes the day or the weekday", "0 0 4 * 1", "UTC", "06-01T00:00", ["06-03T00:00", "06-04T00:00"]],
    ["takes a macro", "@weekly", BERLIN, "06-01T00:00", ["06-01T22:00"]],
    ["fires after a skipped hour", "30 2 * * *", BERLIN, "03-30T12:00", ["03-31T01:00", "04-01T00:30"]],
    ["fires once for two skipped times", "15,45 2 * * *", BERLIN, "03-30T12:00", ["03-31T01:00", "04-01T00:15"]],
    ["fires once in a repeated hour", "30 2 * * *", BERLIN, "10-26T12:00", ["10-27T00:30", "10-28T01:30"]],
    ["does so with a list too", "30 2,14 * * *", BERLIN, "10-26T13:00", ["10-27T00:30", "10-27T13:30"]],
    ["does not fire in the repeat alone", "30 2 * * *", BERLIN, "10-27T01:10", ["10-28T01:30"]],
    ["keeps an hourly pace", "30 * * * *", BERLIN, "10-27T00:00", ["10-27T00:30", "10-27T01:30", "10-27T02:30"]],
  ])("%s", (_name, schedule, timeZone, from, expected) => {
    let atMs = ms(from);
    const step = () => {
      atMs = nextFiring({ schedule, timeZone }, atMs).atMs;
      return short(atMs);
    };
    expect(expected.map(step)).toEqual(expected);
  });

  test.each([
    ["0 0 30 2 *", "UTC", "never comes"],
    ["0 9-5 * * *", "UTC", "9-5"],
    ["0 0 * * *", "Mars/Olympus", "Mars/Olympus"],
  ])("%s in %s is refused with its cause", (schedule, timeZone, cause) => {
    expect(nextFiring({ schedule, timeZone }, ms("06-01T00:00")).problem).toContain(cause);
  });

  test("the last missed firing is the one that a running hub would have reached, around changes of daylight time", () => {
    const change = fc.constantFrom(
      [BERLIN, "03-30T20:00"],
      [BERLIN, "10-26T20:00"],
      ["America/New_York", "11-03T01:00"],
      ["Australia/Lord_Howe", "04-06T10:00"],
      ["America/Santiago", "09-07T23:00"],
    );
    const schedules = fc.constantFrom("30 2 * * *", "15,45 0-2 * * *", "*/20 * * * *", "@daily", "45 1 * * *");
    const property = fc.property(change, schedules, fc.nat(600), ([timeZone, from], schedule, minutes) => {
      const [rule, nowMs] = [{ schedule, timeZone }, ms(from) + minutes * 60_000];
      const firstMs = nextFiring(rule, ms(from) - 30 * 3_600_000).atMs;
      let lastMs = firstMs;
      for (let next = firstMs; next <= nowMs; next = nextFiring(rule, next).atMs) lastMs = next;
      expect(short(lastFiring(rule, firstMs, nowMs))).toBe(short(lastMs));
    });
    fc.assert(property, { seed: 1, numRuns: 100 });
  });
});

const UP = { name: "up", schedule: "0 8 * * *", targetReplicas: 10 };
const DOWN = { name: "down", schedule: "0 20 * * *", targetReplicas: 0 };

/** One pass of the controller. */
function pass(cron, time: string, failure?: string) {
  const executions = dueFirings(cron, [], ms(time)).map((firing) => ({ firing, failure }));
  return { ...cron, status: cronStatus(cron, executions, undefined, ms(time)) };
}
const made = (rules, name = "hours") => ({
  metadata: { name, generation: 1, creationTimestamp: "2030-06-01T12:00:00Z" },
  spec: { rules },
});
const seen = (rules, name?: string) => pass(made(rules, name), "06-01T12:00");
const edited = (cron, ...rules) => ({ ...cron, spec: { rules } });
const due = (cron, time: string, siblings = []) =>
  dueFirings(cron, [cron, ...siblings], ms(time)).map(({ rule, atMs, counts, skipped }) => [
    `${rule.name} ${short(atMs)}`,
    skipped?.why ?? counts,
  ]);

describe("what is due", () => {
  const hours = seen([UP, DOWN]);
  const fired = pass(hours, "06-01T20:00");
  const wide = { name: "wide", schedule: "0 13 * * *", targetMinReplicas: 5, targetMaxReplicas: 50 };
  const low = { name: "low", schedule: "0 14 * * *", targetMinReplicas: 1 };

  test.each([
    ["nothing before its time", hours, "06-01T19:59:59", []],
    ["a rule at its time", hours, "06-01T20:00", [["down 06-01T20:00", { replicas: 0 }]]],
    ["nothing twice", fired, "06-01T20:00:30", []],
    ["nothing twice after a leader whose clock is behind", pass(fired, "06-01T19:59"), "06-01T20:00", []],
    ["a rule that no leader has seen", made([DOWN]), "06-01T21:00", [["down 06-01T20:00", { replicas: 0 }]]],
    ["nothing for a suspended rule", edited(hours, { ...DOWN, suspend: true }), "06-01T20:00", []],
    [
      "nothing for a resumed rule",
      edited(pass(edited(hours, { ...DOWN, suspend: true }), "06-01T13:00"), DOWN),
      "06-01T21:00",
      [],
    ],
    ["nothing at the old time of a moved rule", edited(hours, { ...DOWN, timeZone: "Asia/Tokyo" }), "06-01T20:00", []],
    [
      "only the latest count after an outage",
      hours,
      "06-09T12:00",
      [
        ["down 06-08T20:00", "overtaken"],
        ["up 06-09T08:00", { replicas: 10 }],
      ],
    ],
    ["nothing over a day old", seen([{ ...UP, schedule: "0 8 2 6 *" }]), "06-03T08:01", [["up 06-02T08:00", "late"]]],
    [
      "the later in the list of two at once",
      seen([DOWN, { ...UP, schedule: DOWN.schedule }]),
      "06-01T20:00",
      [
        ["down 06-01T20:00", "overtaken"],
        ["up 06-01T20:00", { replicas: 10 }],
      ],
    ],
    [
      "each bound from its own last rule",
      seen([low, wide]),
      "06-01T15:00",
      [
        ["wide 06-01T13:00", { maxReplicas: 50 }],
        ["low 06-01T14:00", { minReplicas: 1 }],
      ],
    ],
  ])("%s", (_name, cron, time, expected) => {
    expect(due(cron, time)).toEqual(expected);
  });

  test("two objects of one target agree, whichever goes first", () => {
    const [up, down] = [seen([UP], "a"), seen([DOWN], "b")];
    const now = "06-02T12:00";
    expect(due(up, now, [down])).toEqual([["up 06-02T08:00", { replicas: 10 }]]);
    for (const sibling of [up, pass(up, now)])
      expect(due(down, now, [sibling])).toEqual([["down 06-01T20:00", "overtaken"]]);
  });
});

describe("the status", () => {
  test("keeps the latest executions within their limits, and forgets a rule that has gone", () => {
    let cron = seen([{ ...UP, successfulHistoryLimit: 2, failedHistoryLimit: 0 }]);
    for (const day of [2, 3, 4, 5]) cron = pass(cron, `06-0${day}T08:00:01`, day === 5 ? "refused" : undefined);
    expect(cron.status.executionHistories).toEqual([
      {
        ruleName: "up",
        nextExecutionTime: "2030-06-06T08:00:00Z",
        observedSchedule: "0 8 * * * (UTC)",
        successfulExecutions: [4, 3].map((day) => ({
          scheduleTime: `2030-06-0${day}T08:00:00Z`,
          executionTime: `2030-06-0${day}T08:00:01Z`,
          appliedReplicas: 10,
        })),
      },
    ]);
    expect(pass(cron, "06-05T09:00").status).toEqual(cron.status);
    expect(pass(edited(cron, DOWN), "06-05T09:00").status.executionHistories).toMatchObject([{ ruleName: "down" }]);
  });

  test("names a rule that never fires, while the others go on, and explain says it all", () => {
    const cron = pass(seen([{ ...UP, schedule: "0 0 30 2 *" }, DOWN]), "06-01T20:00", "refused");
    expect(cron.status.conditions).toMatchObject([{ status: "False", reason: "InvalidSchedule" }]);
    expect(describeCron(cron).map((line) => line.replace("CronFederatedHPA hours: ", ""))).toEqual([
      "the rule up sets replicas to 10 at 0 0 30 2 * (UTC), not scheduled",
      "the rule down sets replicas to 0 at 0 20 * * * (UTC), next at 2030-06-02T20:00:00Z; it did not act at 2030-06-01T20:00:00Z: refused",
      "The rule up never fires: it names a day that never comes.",
    ]);
  });
});
