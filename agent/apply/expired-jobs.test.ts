import { expect, test } from "vitest";
import { endedRun, remainsOf, runOf } from "./expired-jobs.ts";

const wanted = { hash: "h", manifest: { spec: { parallelism: 1 } } };
const seen = (finished, rest = {}) => ({
  metadata: {},
  revision: { hash: "h" },
  expiry: { finished, earliestMs: 100 },
  health: "Healthy",
  status: { active: 1, failed: 2 },
  ...rest,
});
const [running, done] = [false, true].map((finished) => runOf(seen(finished), wanted, undefined));
const relabelled = { ...wanted, hash: "i" };
const respecified = { hash: "i", manifest: { spec: { parallelism: 2 } } };

test.each([
  ["was recorded as finished", { recorded: done }, true],
  ["finished just before it went", { recorded: running, last: seen(true) }, true],
  ["finished, and has new labels", { recorded: done, last: seen(true), manifest: relabelled }, true],
  ["finished, and has a new spec", { recorded: done, last: seen(true), manifest: respecified }, false],
  ["was seen to go unfinished", { recorded: running, last: seen(false) }, false],
  ["went unseen, with time to expire", { recorded: running }, true],
  ["went unseen, too early to have expired", { recorded: running, nowMs: 99 }, false],
  ["went unseen while suspended", { recorded: { ...running, earliestMs: undefined } }, false],
  ["finished, but does not expire", { last: seen(true, { expiry: undefined }) }, false],
  ["never ran", {}, false],
])("a Job that %s", (_, { manifest = wanted, recorded, last, nowMs = 200 }, staysAway) => {
  expect(endedRun(manifest, recorded, last, nowMs) !== undefined).toBe(staysAway);
});

test("a run whose end nobody saw is neither healthy nor active", () => {
  expect(remainsOf(running)).toEqual({ health: "Unknown", status: { failed: 2 } });
});
