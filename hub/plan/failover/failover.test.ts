import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { planPurge } from "./purge.ts";
import { relocate } from "./relocate.ts";
import { bearsOnTaints, planTaints, vanishedAtOnce } from "./taints.ts";

const at = (seconds) => new Date(seconds * 1000).toISOString().replace(".000", "");
const UNREACHABLE = "cluster.karmada.io/unreachable";
const APIS = [{ groupVersion: "apps/v1", resources: [{ name: "deployments", kind: "Deployment" }] }];
const cluster = (name, status = "True", since = 0, taints = []) => ({
  metadata: { name },
  spec: { registrationId: "id", taints },
  status: { apiEnablements: APIS, conditions: [{ type: "Ready", status, lastTransitionTime: at(since) }] },
});
const lost = (name) => cluster(name, "Unknown", 0, [{ key: UNREACHABLE, effect: "NoExecute", timeAdded: at(0) }]);
const tainted = (name, key) => cluster(name, "True", 0, [{ key, effect: "NoExecute", timeAdded: at(0) }]);
const DIVIDED = { replicaScheduling: {} };
const ONE = { spreadConstraints: [{ maxGroups: 1 }] };
const OPT_IN = { cluster: {} };
const tolerating = (toleration) => ({ ...DIVIDED, clusterTolerations: [{ operator: "Exists", ...toleration }] });
const EMPTY = { left: [], unhealthySince: {}, rebalancedFor: undefined };

function decide({ clusters, previous, placement, now = 100, judging = 0, memory, unhealthy = [], ...spec }) {
  const input = {
    workload: { apiVersion: "apps/v1", kind: "Deployment", uid: "uid", replicas: 4, requests: new Map() },
    placement,
    clusters,
    previous: Object.entries(previous).map(([name, replicas]) => ({ name, replicas })),
    placementChanged: false,
  };
  const result = relocate(input, {
    spec: { placement, ...spec },
    memory: { ...EMPTY, ...memory },
    clock: { nowMs: now * 1000, judgingFromMs: judging * 1000 },
    isUnhealthy: (name) => unhealthy.includes(name),
    isInUse: () => false,
  });
  const shares = result.targets
    ? Object.fromEntries(result.targets.map((each) => [each.name, each.replicas]))
    : previous;
  return { ...result, shares, waiting: result.tasks.map((task) => task.fromCluster), reason: result.held?.reason };
}

describe("relocate", () => {
  const base = { clusters: [lost("a"), cluster("b")], previous: { a: 2, b: 2 }, placement: DIVIDED };
  const stays = { shares: base.previous, waiting: [] };
  const moves = { shares: { b: 4 }, waiting: ["a"] };
  const application = { application: { decisionConditions: { tolerationSeconds: 60 } } };
  const sick = { clusters: [cluster("a"), cluster("b")], failover: application, unhealthy: ["a"] };
  const notReady = { key: "cluster.karmada.io/not-ready" };
  const DIRECTLY = { cluster: { purgeMode: "Directly" } };
  const drained = (name) => tainted(name, "towline.dev/drain");
  const lostAndDrained = cluster("a", "Unknown", 0, [...lost("a").spec.taints, ...drained("a").spec.taints]);
  const copies = { clusters: [drained("a"), cluster("b")], placement: {}, previous: { a: 4, b: 4 } };
  const thins = { ...moves, reason: undefined };
  const keepsCopies = { shares: copies.previous, waiting: [], reason: "NoReplacement" };

  test.each([
    ["stays without an opt-in", { now: 1e9 }, stays],
    ["moves under failover.cluster", { failover: OPT_IN }, moves],
    ["waits out the default toleration", { failover: OPT_IN, now: 19 }, { ...stays, recheckAtMs: 20_000 }],
    ["waits for a restarted hub's agents", { failover: OPT_IN, judging: 130 }, { ...stays, recheckAtMs: 130_000 }],
    ["moves after a toleration", { placement: tolerating({ key: UNREACHABLE, tolerationSeconds: 99 }) }, moves],
    ["stays within it", { placement: tolerating({ key: UNREACHABLE, tolerationSeconds: 101 }) }, stays],
    ["takes the other taint's seconds", { placement: tolerating({ ...notReady, tolerationSeconds: 1 }) }, moves],
    ["stays where it is tolerated for good", { failover: OPT_IN, placement: tolerating({}) }, stays],
    ["leaves no copy under Directly", { failover: { cluster: { purgeMode: "Directly" } } }, { ...moves, waiting: [] }],
    ["ignores a person's taint without an opt-in", { clusters: [tainted("a", "x"), cluster("b")] }, stays],
    ["obeys it with one", { clusters: [tainted("a", "x"), cluster("b")], failover: OPT_IN }, moves],
    [
      "obeys a drain whatever it tolerates",
      { clusters: [tainted("a", "towline.dev/drain"), cluster("b")], placement: tolerating({}) },
      moves,
    ],
    [
      "finds no replacement where every cluster has a copy",
      { failover: OPT_IN, placement: {}, previous: { a: 4, b: 4 } },
      { shares: { a: 4, b: 4 }, reason: "NoReplacement" },
    ],
    ["leaves a drained cluster where it runs elsewhere too", copies, { ...thins, memory: { left: [] } }],
    ["waits for the other copy even under Directly", { ...copies, failover: DIRECTLY }, thins],
    [
      "leaves a lost cluster once that is drained",
      { ...copies, failover: OPT_IN, clusters: [lostAndDrained, cluster("b")] },
      thins,
    ],
    ["stays where every copy is drained", { ...copies, clusters: [drained("a"), drained("b")] }, keepsCopies],
    ["stays where the other copy is lost", { ...copies, clusters: [drained("a"), lost("b")] }, keepsCopies],
    [
      "stays where the spread needs it",
      { ...copies, placement: { spreadConstraints: [{ minGroups: 2, maxGroups: 2 }] } },
      keepsCopies,
    ],
    ["moves a single copy", { failover: OPT_IN, placement: ONE, previous: { a: 4 } }, moves],
    [
      "moves to no cluster that is not Ready",
      { failover: OPT_IN, previous: { a: 4 }, clusters: [lost("a"), cluster("b", "False")] },
      { shares: { a: 4 }, reason: "NoReplacement" },
    ],
    [
      "does not go back",
      { clusters: sick.clusters, previous: { b: 4 }, memory: { left: ["a"] } },
      { shares: { b: 4 } },
    ],
    [
      "goes back when asked",
      { clusters: sick.clusters, previous: { b: 4 }, memory: { left: ["a"] }, rescheduleTriggeredAt: at(1) },
      stays,
    ],
    [
      "goes back when the other fails",
      { clusters: [cluster("a"), lost("b")], previous: { b: 4 }, memory: { left: ["a"] }, failover: OPT_IN },
      { shares: { a: 4 } },
    ],
    ["starts the clock on an unhealthy copy", sick, { ...stays, recheckAtMs: 160_000 }],
    ["moves one that stays unhealthy", { ...sick, memory: { unhealthySince: { a: at(40) } } }, moves],
    [
      "does not circle",
      { ...sick, previous: { a: 4 }, memory: { left: ["b"], unhealthySince: { a: at(1) } } },
      { shares: { a: 4 }, reason: "NoReplacement" },
    ],
  ])("%s", (_name, given, { shares, ...rest }) => {
    const result = decide({ ...base, ...given });
    expect(result.shares).toEqual(shares);
    expect(result).toMatchObject(rest);
  });

  test("loses no replica, leaves a task for each copy, and is at rest afterwards", () => {
    const kinds = fc.constantFrom(cluster, lost, drained, (name) => cluster(name, "False"));
    const property = fc.property(
      fc.array(kinds, { minLength: 1, maxLength: 5 }),
      fc.constantFrom(DIVIDED, ONE, {}),
      (makers, placement) => {
        const healthy = makers.map((_, index) => cluster(`c${index}`));
        const { shares: previous } = decide({ clusters: healthy, previous: {}, placement });
        const hub = { clusters: makers.map((make, index) => make(`c${index}`)), placement, failover: OPT_IN };
        const { shares, waiting, memory } = decide({ ...hub, previous });
        const total = (each) => Object.values(each).reduce((a, b) => a + b);
        const isDuplicated = placement !== DIVIDED && placement !== ONE;
        const lostCopies = Object.keys(previous).filter((name) => isDuplicated && !(name in shares));
        for (const name of lostCopies) expect(makers[Number(name.slice(1))]).toBe(drained);
        expect(total(shares)).toBe(total(previous) - 4 * lostCopies.length);
        expect(waiting).toEqual(expect.arrayContaining(Object.keys(previous).filter((name) => !(name in shares))));
        expect(decide({ ...hub, previous: shares, memory })).toEqual(expect.objectContaining({ shares, waiting: [] }));
      },
    );
    return fc.assert(property, { seed: 7, numRuns: 500 });
  });
});

test.each([
  ["waits for the replacement", {}, ["a"], "Moving"],
  ["goes once it serves", { serving: true }, [], undefined],
  ["never goes by time alone", { task: { gracePeriodSeconds: 5 } }, ["a"], "ReplacementOverdue"],
  ["stays while deletion is suppressed", { serving: true, task: { suppressDeletion: true } }, ["a"], "Moving"],
  ["stays where nothing is scheduled", { serving: true, clusters: [] }, ["a"], "Moving"],
  ["is forgotten when it is a target again", { clusters: [{ name: "a" }] }, [], undefined],
])("an old copy %s", (_name, { serving = false, task, clusters = [{ name: "b" }] }, waiting, reason) => {
  const spec = { clusters, gracefulEvictionTasks: [{ fromCluster: "a", creationTimestamp: at(0), ...task }] };
  const { tasks, evicted } = planPurge(
    spec,
    () => ({ created: at(0), serves: serving ? "healthy" : undefined }),
    60_000,
  );
  expect([tasks.map((each) => each.fromCluster), evicted?.reason]).toEqual([waiting, reason]);
});

test.each([
  ["half is not most", [0, 1, null, null], 0],
  ["two of three", [0, 6, null], 2],
  ["two of three, an hour apart", [0, 3600, null], 0],
  ["all that were left", [0, 3600, 3601], 2],
])("vanishing at once: %s", (_name, times, count) => {
  const clusters = times.map((since, index) => cluster(`c${index}`, since === null ? "True" : "Unknown", since ?? 0));
  expect(vanishedAtOnce(clusters).size).toBe(count);
});

test.each([
  ["none on a Ready cluster", { ...lost("a"), status: cluster("a").status }, false, 0, []],
  ["none while others may yet be noticed", cluster("a", "Unknown", 97), false, 0, []],
  ["none while agents are returning", cluster("a", "Unknown"), false, 101, []],
  ["unreachable", cluster("a", "Unknown"), false, 0, [{ key: UNREACHABLE, effect: "NoExecute", timeAdded: at(100) }]],
  [
    "the same time for another illness",
    { ...lost("a"), status: cluster("a", "False").status },
    false,
    0,
    [{ key: "cluster.karmada.io/not-ready", timeAdded: at(0) }],
  ],
  ["no eviction while the hub is suspected", lost("a"), true, 0, [{ value: "hub-suspected", effect: "NoSchedule" }]],
])("taints: %s", (_name, subject, suspected, judging, taints) => {
  expect(planTaints(subject, suspected, { nowMs: 100_000, judgingFromMs: judging * 1000 }).taints).toMatchObject(
    taints,
  );
});

const EAST = cluster("east");
test.each([
  ["a new connection", { ...EAST, status: { ...EAST.status, connection: { replica: "b" } } }, false],
  ["a new version alone", { ...EAST, metadata: { name: "east", resourceVersion: "2" } }, false],
  ["a label", { ...EAST, metadata: { name: "east", labels: { env: "edge" } } }, true],
  ["a condition", cluster("east", "Unknown"), true],
  ["a taint", tainted("east", "maintenance"), true],
  ["its removal", undefined, true],
])("whether %s of a Cluster bears on taints", (_name, after, bears) => {
  expect(bearsOnTaints(after, EAST)).toBe(bears);
});
