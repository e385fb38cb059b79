import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Health } from "../../index.ts";
import { diffLines } from "./diff-lines.ts";
import { clusterState, healthState, placementState, workloadState } from "./health.ts";
import { listed, matchesSearch } from "./text.ts";

const placement = (fields = {}) => ({
  applied: true,
  observed: true,
  health: Health.HEALTH_HEALTHY,
  error: "",
  ...fields,
});

test("each health has its word", () => {
  expect(Object.entries(Health).map(([name, value]) => `${name} ${healthState(value).word}`)).toEqual([
    "HEALTH_UNSPECIFIED Unknown",
    "HEALTH_HEALTHY Healthy",
    "HEALTH_UNHEALTHY Unhealthy",
    "HEALTH_UNKNOWN Unknown",
    "HEALTH_PROGRESSING Progressing",
    "UNRECOGNIZED Unknown",
  ]);
});

test.each([
  [{}, "Healthy"],
  [{ observed: false }, "Progressing"],
  [{ stale: { ageSeconds: 5 } }, "Stale"],
  [{ applied: false, error: "waiting for the agent" }, "Progressing"],
  [{ applied: false, error: "forbidden" }, "Not applied"],
  [{ health: Health.HEALTH_UNHEALTHY }, "Unhealthy"],
])("a placement with %j is %s", (fields, word) => expect(placementState(placement(fields)).word).toBe(word));

test.each([
  [{ ready: true }, "Healthy"],
  [{}, "Progressing"],
  [{ placements: [] }, "Unknown"],
  [{ failure: "it failed in east" }, "Failed"],
  [{ conditions: [{ type: "Scheduled", status: "False" }] }, "Not scheduled"],
  [{ placements: [placement({ stale: {} }), placement({ health: Health.HEALTH_UNHEALTHY })] }, "Unhealthy"],
  [{ rollout: { phase: "AwaitingApproval" } }, "Awaiting approval"],
  [{ rollout: { phase: "Paused", expired: true } }, "Timed out"],
  [{ rollout: { phase: "Complete" } }, "Progressing"],
])("a workload with %j is %s", (fields, word) => {
  expect(workloadState({ ready: false, conditions: [], placements: [placement()], ...fields }).word).toBe(word);
});

const [CORDON, DRAIN] = [{ key: "cluster.karmada.io/unschedulable" }, { key: "towline.dev/drain" }];

test.each([
  [{}, false, "Ready"],
  [{ ready: false, taints: [CORDON] }, false, "Not Ready"],
  [{ taints: [CORDON] }, true, "Cordoned"],
  [{ taints: [CORDON, DRAIN] }, false, "Draining"],
  [{ taints: [CORDON, DRAIN] }, true, "Drained"],
  [{ unjoining: true }, false, "Unjoining"],
])("a cluster with %j, empty: %s, is %s", (fields, isEmpty, word) => {
  expect(clusterState({ ready: true, taints: [], ...fields }, isEmpty).word).toBe(word);
});

test.each([
  ["", true],
  ["  EAST env=prod ", true],
  ["east west", false],
  ["e.st", false],
])("a search for %j", (search, matches) => expect(matchesSearch(search, ["east", "env=prod"])).toBe(matches));

test("a long list of names is cut, and counts the rest", () => {
  expect([listed(["a", "b"]), listed(["a", "b"], 1), listed(["a"], 3, 1_201)]).toEqual([
    "a, b",
    "a and 1 more",
    "a and 1,200 more",
  ]);
});

test("each line of a diff has the number that it has in its text", () => {
  const lines = fc.array(fc.constantFrom("a", "b", "+c", "-d", "\\e"), { maxLength: 30 });
  const property = fc.property(lines, lines, fc.constantFrom(0, 1, 3, Infinity), (before, after, context) => {
    const diff = diffLines(before.join("\n"), after.join("\n"), context);
    expect(diff.length === 0).toBe(before.join() === after.join());
    for (const line of diff) {
      if (line.before) expect(before[line.before - 1]).toBe(line.text);
      if (line.after) expect(after[line.after - 1]).toBe(line.text);
    }
  });
  fc.assert(property, { seed: 1 });
});
