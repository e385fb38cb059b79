import { expect, test } from "vitest";
import { Health } from "../../index.ts";
import { describeUse } from "../clusters/facts.ts";
import { membersOf } from "../clusters/members.ts";
import { rolloutState } from "../components/health.ts";
import { groupByLabel, isUnhealthy, lostOf, tileState, troubleOf, waitsForSomeone } from "./problems.ts";

const well = (cluster) => ({ cluster, applied: true, observed: true, health: Health.HEALTH_HEALTHY, error: "" });
const refused = (cluster, error) => ({ cluster, applied: false, error });
const workload = (fields) => ({ conditions: [], causes: [], placements: [well("east")], leaving: [], ...fields });

test.each([
  [{ rollout: { phase: "RolledBack" } }, false, true],
  [{ rollout: { phase: "AwaitingApproval" } }, false, true],
  [{ rollout: { phase: "Soaking" } }, false, false],
  [{ placements: [{ ...refused("east", "forbidden"), stale: {} }] }, false, false],
  [{ placements: [refused("east", "forbidden")], rollout: { phase: "Blocked" } }, true, true],
])("a workload with %j is unhealthy: %s, and waits: %s", (fields, unhealthy, waits) => {
  expect([isUnhealthy(workload(fields)), waitsForSomeone(workload(fields))]).toEqual([unhealthy, waits]);
});

test.each([
  [{ conditions: [{ type: "Scheduled", status: "False", message: "no room" }] }, "no room", ""],
  [
    { causes: [{ reason: "CrashLoop", message: "exit 1", clusters: ["a", "b"], clusterCount: 9 }] },
    "CrashLoop: exit 1",
    "a, b and 7 more",
  ],
  [{ placements: [well("a"), refused("b", "one"), refused("c", "two"), refused("d", "one")] }, "one", "b, d"],
])("the trouble of %j", (fields, message, where) => expect(troubleOf(workload(fields))).toEqual({ message, where }));

test.each([
  [{}, ["Ready, 1 unhealthy", "Draining", "Drained"]],
  [{ namespaces: ["shop"] }, ["Ready, 1 unhealthy", "Draining", "Draining"]],
  [{ state: "loading", items: [] }, ["Ready", "Draining", "Draining"]],
])("tiles, where the list of workloads has %j", (list, words) => {
  const taints = [{ key: "towline.dev/drain" }];
  const clusters = [
    { name: "a", taints: [] },
    { name: "b", taints },
    { name: "c", taints },
  ];
  const items = [workload({ placements: [refused("a", "forbidden"), well("gone")], leaving: [{ cluster: "b" }] })];
  const fleet = membersOf(
    clusters.map((each) => ({ ...each, ready: true })),
    { state: "ready", items, ...list },
  );
  expect(fleet.map((member) => tileState(member).word)).toEqual(words);
});

test("lost clusters with workloads come first, and only one that has reported is stale", () => {
  const lost = (name, kubernetesVersion = "") => ({ name, kubernetesVersion, taints: [], ready: false, stale: {} });
  const clusters = [lost("e10"), lost("e2"), { name: "fine", taints: [], ready: true }, lost("west", "v1.34.3")];
  const fleet = membersOf(clusters, { state: "ready", items: [workload({ placements: [well("west")] })] });
  expect(lostOf(fleet).map(({ name, stale }) => [name, Boolean(stale)])).toEqual([
    ["west", true],
    ["e2", false],
    ["e10", false],
  ]);
});

test("the rollout of a workload that has gone is not shown as a success", () => {
  expect(rolloutState({ phase: "Complete" }).tone).toBe("good");
  expect(rolloutState({ phase: "Complete", deletedAt: "2026-01-01T00:00:00Z" }).tone).toBe("neutral");
});

test("groups are in order, and clusters without the label come last", () => {
  const fleet = Object.entries({ x: {}, e10: { env: "b" }, e2: { env: "b" }, y: { env: "" } }).map(
    ([name, labels]) => ({ name, labels }),
  );
  const grouped = (key) => groupByLabel(fleet, key).map(({ value, members }) => [value, ...members.map((m) => m.name)]);
  expect(grouped("env")).toEqual([
    ["", "y"],
    ["b", "e2", "e10"],
    [undefined, "x"],
  ]);
  expect(grouped("constructor")).toEqual([[undefined, "e2", "e10", "x", "y"]]);
});

test.each([
  ["cpu", 1.25, 16, "1.3 of 16 cores"],
  ["memory", 2 ** 29, 2 ** 36, "0.5 of 64 GiB"],
  ["pods", 3, 1_100, "3 of 1,100"],
])("the use of %s", (resource, used, total, text) => expect(describeUse(resource, { used, total })).toBe(text));
