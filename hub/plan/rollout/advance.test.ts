import * as fc from "fast-check";
import { expect, test } from "vitest";
import { advance, complete } from "./advance.ts";
import { revisionsOf } from "./model.ts";
import { rankRolloutPolicies, stagesOf } from "./stages.ts";

const stage = (name, clusters, more = {}) => ({
  name,
  clusters,
  maxConcurrent: clusters.length,
  soakMs: 0,
  isManual: false,
  ...more,
});

/** A fleet whose clusters report only on the revision that they have been given. */
function fleet(stages, terms = {}) {
  const history = [{ revision: 1, startedAt: "", outcome: "Complete" }];
  const hub = {
    stages,
    status: complete({ policy: "p", revision: 1, stableRevision: 1, history }),
    revision: 1,
    controls: {},
    clock: { nowMs: 0, judgingFromMs: 0 },
    away: new Set(),
    reports: new Map(),
    isSame: (_cluster, a, b) => a === b,
    on: () => Object.fromEntries(revisionsOf(hub.status, hub.stages)),
    standing(cluster, revision) {
      const report = hub.reports.get(cluster);
      return hub.away.has(cluster) ? "away" : report?.revision === revision ? report.health : "pending";
    },
    plan: () => advance(hub.status, { ...hub, terms: { progressDeadlineSeconds: 60, ...terms } }),
    step(seconds = 0) {
      hub.clock = { ...hub.clock, nowMs: hub.clock.nowMs + seconds * 1000 };
      hub.status = hub.plan().status;
      return { phase: hub.status.phase, ...hub.on() };
    },
    change() {
      hub.revision++;
      return hub.step();
    },
    report(cluster, health = "healthy") {
      hub.reports.set(cluster, { revision: hub.on()[cluster], health });
      return hub.step();
    },
    steer(controls) {
      hub.controls = { ...hub.controls, revision: hub.revision, ...controls };
      return hub.step();
    },
  };
  return hub;
}
const two = (canary = {}, terms = {}) => fleet([stage("canary", ["a"], canary), stage("rest", ["b"])], terms);

test("a stage needs health on that very revision, for the whole soak", () => {
  const hub = two({ soakMs: 10_000 });
  hub.report("a");
  expect(hub.change()).toEqual({ phase: "Progressing", a: 2, b: 1 });
  expect(hub.report("a").phase).toBe("Soaking");
  hub.step(9);
  hub.report("a", "unhealthy");
  hub.report("a");
  expect(hub.step(9)).toEqual({ phase: "Soaking", a: 2, b: 1 });
  expect(hub.step(1)).toEqual({ phase: "Progressing", a: 2, b: 2 });
  expect(hub.report("b").phase).toBe("Complete");
});

test.each([
  ["RolledBack", (hub) => hub.step(60), true],
  ["RolledBack", (hub) => hub.steer({ request: { id: "1", action: "Undo" } }), true],
  ["Superseded", (hub) => hub.change(), true],
  ["Complete", (hub) => [hub.report("a"), hub.report("b")], false],
])("the history of a revision that ends as %s keeps its causes, unless it got over them", (outcome, end, isKept) => {
  const hub = two({}, { onFailure: "Rollback" });
  const cause = { reason: "CrashLoop", message: "code 1", count: 1, clusters: ["a"], clusterCount: 1 };
  hub.causes = (clusters, revision) => (revision === 2 && clusters.includes("a") ? [cause] : undefined);
  hub.change();
  hub.report("a", "unhealthy");
  end(hub);
  hub.causes = () => undefined;
  hub.step();
  const [first, second] = hub.status.history;
  expect([first.causes, second.outcome, second.causes]).toEqual([undefined, outcome, isKept ? [cause] : undefined]);
});

test("a crash loop that is healthy now and then still meets the deadline", () => {
  const hub = two({ soakMs: 30_000 }, { onFailure: "Rollback" });
  hub.change();
  for (let round = 0; round < 5 && hub.status.phase !== "RolledBack"; round++) {
    hub.report("a");
    hub.step(10);
    hub.report("a", "unhealthy");
    hub.step(10);
  }
  expect(hub.step()).toEqual({ phase: "RolledBack", a: 1, b: 1 });
  expect(hub.change()).toEqual({ phase: "Progressing", a: 3, b: 1 });
});

test("past the deadline it pauses until it is resumed, however healthy it gets", () => {
  const hub = two();
  hub.change();
  expect(hub.step(60).phase).toBe("Paused");
  expect(hub.report("a")).toEqual({ phase: "Paused", a: 2, b: 1 });
  expect(hub.steer({ request: { id: "1", action: "Retry" } })).toEqual({ phase: "Progressing", a: 2, b: 2 });
});

test("a cluster that is away blocks without a deadline, and when skipped follows its stage", () => {
  const hub = two();
  hub.away.add("a");
  hub.change();
  expect(hub.step(1e6)).toEqual({ phase: "Blocked", a: 1, b: 1 });
  expect(hub.status.blockedBy).toEqual(["a"]);
  expect(hub.steer({ skipped: ["a"] })).toEqual({ phase: "Progressing", a: 2, b: 2 });
});

test("an approval counts for its own revision only", () => {
  const hub = two({ isManual: true });
  expect(hub.change()).toEqual({ phase: "AwaitingApproval", a: 1, b: 1 });
  expect(hub.steer({ request: { id: "1", action: "Undo", toRevision: 2 } }).a).toBe(1);
  expect(hub.steer({ approved: ["canary"] }).a).toBe(2);
  expect(hub.change()).toEqual({ phase: "AwaitingApproval", a: 2, b: 1 });
});

test("a stage that the change does not touch is passed over", () => {
  const hub = two({ soakMs: 1e6 });
  hub.isSame = (cluster, a, b) => cluster === "a" || a === b;
  expect(hub.change()).toEqual({ phase: "Progressing", a: 2, b: 2 });
});

test.each([
  ["a", { phase: "AwaitingApproval", a: 2, b: 1 }],
  ["ab", { phase: "Complete", a: 2, b: 2 }],
])("a Manual stage is passed over only if nothing behind it changes either (%s unchanged)", (same, expected) => {
  const hub = two({ isManual: true });
  hub.isSame = (cluster, a, b) => same.includes(cluster) || a === b;
  expect(hub.change()).toEqual(expected);
});

test("a canary that falls ill after passing stops what has not started", () => {
  const hub = fleet([stage("canary", ["a"]), stage("rest", ["b", "c"], { maxConcurrent: 1 })]);
  hub.change();
  hub.report("a");
  hub.report("a", "unhealthy");
  expect(hub.report("b")).toEqual({ phase: "Progressing", a: 2, b: 2, c: 1 });
});

test("a new leader lets agents report before a soak or a deadline ends", () => {
  const hub = two({}, { onFailure: "Rollback" });
  hub.change();
  hub.clock = { nowMs: 100_000, leadingSinceMs: 100_000, judgingFromMs: 130_000 };
  expect(hub.step(29).phase).toBe("Progressing");
  expect(hub.step(1).phase).toBe("RolledBack");
});

test("undo goes back through the good revisions, and the history is bounded", () => {
  const hub = fleet([stage("all", ["a"])]);
  for (let count = 0; count < 14; count++) {
    hub.change();
    hub.report("a");
  }
  expect(hub.status.history.map(({ revision }) => revision)).toEqual([6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);
  expect(hub.steer({ request: { id: "1", action: "Undo" } })).toEqual({ phase: "RolledBack", a: 14 });
  expect(hub.step().a).toBe(14);
  expect(hub.steer({ request: { id: "2", action: "Undo" } }).a).toBe(13);
  expect(hub.steer({ request: { id: "3", action: "Undo", toRevision: 15 } })).toEqual({ phase: "Complete", a: 15 });
});

test("whatever happens, no later stage runs ahead, no stage exceeds its pace, and a second look changes nothing", () => {
  const shapes = fc.record({
    size: fc.integer({ min: 0, max: 3 }),
    maxConcurrent: fc.integer({ min: 1, max: 3 }),
    soakMs: fc.constantFrom(0, 5_000),
    isManual: fc.boolean(),
  });
  const kinds = [
    "healthy",
    "healthy",
    "healthy",
    "healthy",
    "unhealthy",
    "away",
    "wait",
    "approve",
    "change",
    "pause",
    "Undo",
    "Retry",
  ];
  const events = fc.array(fc.tuple(fc.constantFrom(...kinds), fc.nat(40)), { minLength: 20, maxLength: 80 });
  const property = fc.property(
    fc.array(shapes, { minLength: 1, maxLength: 4 }),
    events,
    fc.boolean(),
    (given, script, rollsBack) => {
      const stages = given.map(({ size, ...rest }, at) =>
        stage(
          `s${at}`,
          Array.from({ length: size }, (_, n) => `c${at}${n}`),
          rest,
        ),
      );
      const clusters = stages.flatMap((each) => each.clusters);
      const hub = fleet(stages, { onFailure: rollsBack ? "Rollback" : "Pause" });
      /** When each cluster first said that it was healthy on a revision. */
      const proven = new Map();
      for (const [index, [kind, n]] of [["change", 0], ...script].entries()) {
        const [before, cluster] = [hub.on(), clusters[n % clusters.length]];
        if (kind === "healthy" && !proven.has(`${cluster}@${before[cluster]}`))
          proven.set(`${cluster}@${before[cluster]}`, hub.clock.nowMs);
        if (kind === "away" && !hub.away.delete(cluster)) hub.away.add(cluster);
        if (kind.endsWith("healthy")) hub.report(cluster, kind);
        else if (kind === "change") hub.change();
        else if (kind === "approve") hub.steer({ approved: stages.map(({ name }) => name), request: undefined });
        else if (kind === "pause") hub.steer({ paused: !hub.controls.paused, approved: [], request: undefined });
        else if (kind === "Undo" || kind === "Retry")
          hub.steer({ approved: [], request: { id: `${index}`, action: kind } });
        else hub.step(n);

        const { revision, status } = hub;
        const now = hub.on();
        for (const [at, { clusters: own, maxConcurrent }] of stages.entries()) {
          if (!own.some((each) => now[each] === revision && before[each] !== revision)) continue;
          expect(hub.controls.paused).toBeFalsy();
          for (const { clusters: earlier, soakMs } of stages.slice(0, at)) {
            for (const each of earlier)
              expect(proven.get(`${each}@${revision}`) + soakMs).toBeLessThanOrEqual(hub.clock.nowMs);
          }
          const changing = own.filter((each) => now[each] === revision && hub.standing(each, revision) !== "healthy");
          expect(changing.length).toBeLessThanOrEqual(maxConcurrent);
        }
        expect(hub.plan().status).toEqual(status);
      }
    },
  );
  return fc.assert(property, { seed: 9, numRuns: 400 });
});

test("a cluster belongs to the first stage that names it, and a share is rounded down", () => {
  const names = ["e", "d", "c", "b", "a"];
  const clusters = new Map(names.map((name) => [name, { metadata: { name } }]));
  const stages = [
    { name: "one", clusters: { clusterNames: ["b"] }, maxConcurrent: "10%" },
    { name: "two", clusters: { exclude: ["e"] }, maxConcurrent: "70%" },
  ];
  expect(stagesOf({ spec: { stages } }, names, clusters)).toMatchObject([
    { clusters: ["b"], maxConcurrent: 1 },
    { clusters: ["a", "c", "d"], maxConcurrent: 2 },
    { name: "(rest)", clusters: ["e"] },
  ]);
});

test("the policy that names the workload beats one that takes its kind", () => {
  const type = { apiVersion: "apps/v1", kind: "Deployment" };
  const policy = (name, selector) => ({
    metadata: { name },
    spec: { resourceSelectors: [{ ...type, ...selector }], stages: [] },
  });
  const policies = [policy("a", {}), policy("b", { name: "web" }), policy("c", { name: "db" })];
  expect(rankRolloutPolicies({ ...type, metadata: { name: "web" } }, policies)[0]).toBe(policies[1]);
});

const restage = (canary, rest) => (hub) =>
  Object.assign(hub, { stages: [stage("canary", canary), stage("rest", rest)] }).step();
const dropCanary = restage([], ["b"]);

test.each([
  ["blocks its stage", [dropCanary], { phase: "Blocked", b: 1 }],
  ["blocks it past the deadline", [dropCanary, (hub) => hub.step(61)], { phase: "Blocked", b: 1 }],
  ["can be skipped", [dropCanary, (hub) => hub.steer({ skipped: hub.status.blockedBy })], { b: 2 }],
  ["is forgotten by a retry", [dropCanary, (hub) => hub.steer({ request: { id: "1", action: "Retry" } })], { b: 2 }],
  ["is forgotten by a new revision", [dropCanary, (hub) => hub.change()], { b: 3 }],
  ["is watched again when it is back", [dropCanary, restage(["a"], ["b"])], { phase: "Progressing", a: 2, b: 1 }],
  ["for a later stage is still waited for", [restage([], ["a", "b"])], { phase: "Progressing", b: 1 }],
  ["for a later stage can still pass", [restage([], ["a", "b"]), (hub) => hub.report("a")], { b: 2 }],
  [
    "after it has passed blocks nothing",
    [(hub) => hub.report("a"), dropCanary, (hub) => hub.report("b")],
    { phase: "Complete" },
  ],
  [
    "after a relapse blocks again",
    [(hub) => hub.report("a"), (hub) => hub.report("a", "unhealthy"), dropCanary],
    { phase: "Blocked" },
  ],
])("an unhealthy canary that leaves %s", (_name, steps, expected) => {
  const hub = two();
  hub.change();
  hub.report("a", "unhealthy");
  for (const step of steps) step(hub);
  expect(hub.step()).toMatchObject(expected);
});
