import * as fc from "fast-check";
import { expect, test } from "vitest";
import { advance, complete } from "./advance.ts";
import { revisionsOf } from "./model.ts";
import { chooseRolloutPolicy, stagesOf } from "./stages.ts";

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
  const world = {
    stages,
    status: complete({ policy: "p", revision: 1, stableRevision: 1, history }),
    revision: 1,
    controls: {},
    clock: { nowMs: 0, judgingFromMs: 0 },
    away: new Set(),
    reports: new Map(),
    isSame: (_cluster, a, b) => a === b,
    on: () => Object.fromEntries(revisionsOf(world.status, world.stages)),
    standing(cluster, revision) {
      const report = world.reports.get(cluster);
      return world.away.has(cluster) ? "away" : report?.revision === revision ? report.health : "pending";
    },
    plan: () => advance(world.status, { ...world, terms: { progressDeadlineSeconds: 60, ...terms } }),
    step(seconds = 0) {
      world.clock = { ...world.clock, nowMs: world.clock.nowMs + seconds * 1000 };
      world.status = world.plan().status;
      return { phase: world.status.phase, ...world.on() };
    },
    change() {
      world.revision++;
      return world.step();
    },
    report(cluster, health = "healthy") {
      world.reports.set(cluster, { revision: world.on()[cluster], health });
      return world.step();
    },
    steer(controls) {
      world.controls = { ...world.controls, revision: world.revision, ...controls };
      return world.step();
    },
  };
  return world;
}
const two = (canary = {}, terms = {}) => fleet([stage("canary", ["a"], canary), stage("rest", ["b"])], terms);

test("a stage needs health on that very revision, for the whole soak", () => {
  const world = two({ soakMs: 10_000 });
  world.report("a");
  expect(world.change()).toEqual({ phase: "Progressing", a: 2, b: 1 });
  expect(world.report("a").phase).toBe("Soaking");
  world.step(9);
  world.report("a", "unhealthy");
  world.report("a");
  expect(world.step(9)).toEqual({ phase: "Soaking", a: 2, b: 1 });
  expect(world.step(1)).toEqual({ phase: "Progressing", a: 2, b: 2 });
  expect(world.report("b").phase).toBe("Complete");
});

test("a crash loop that is healthy now and then still meets the deadline", () => {
  const world = two({ soakMs: 30_000 }, { onFailure: "Rollback" });
  world.change();
  for (let round = 0; round < 5 && world.status.phase !== "RolledBack"; round++) {
    world.report("a");
    world.step(10);
    world.report("a", "unhealthy");
    world.step(10);
  }
  expect(world.step()).toEqual({ phase: "RolledBack", a: 1, b: 1 });
  expect(world.change()).toEqual({ phase: "Progressing", a: 3, b: 1 });
});

test("past the deadline it pauses until it is resumed, however healthy it gets", () => {
  const world = two();
  world.change();
  expect(world.step(60).phase).toBe("Paused");
  expect(world.report("a")).toEqual({ phase: "Paused", a: 2, b: 1 });
  expect(world.steer({ request: { id: "1", action: "Retry" } })).toEqual({ phase: "Progressing", a: 2, b: 2 });
});

test("a cluster that is away blocks without a deadline, and when skipped follows its stage", () => {
  const world = two();
  world.away.add("a");
  world.change();
  expect(world.step(1e6)).toEqual({ phase: "Blocked", a: 1, b: 1 });
  expect(world.status.blockedBy).toEqual(["a"]);
  expect(world.steer({ skipped: ["a"] })).toEqual({ phase: "Progressing", a: 2, b: 2 });
});

test("an approval counts for its own revision only", () => {
  const world = two({ isManual: true });
  expect(world.change()).toEqual({ phase: "AwaitingApproval", a: 1, b: 1 });
  expect(world.steer({ request: { id: "1", action: "Undo", toRevision: 2 } }).a).toBe(1);
  expect(world.steer({ approved: ["canary"] }).a).toBe(2);
  expect(world.change()).toEqual({ phase: "AwaitingApproval", a: 2, b: 1 });
});

test("a stage that the change does not touch is passed over", () => {
  const world = two({ isManual: true, soakMs: 1e6 });
  world.isSame = (cluster, a, b) => cluster === "a" || a === b;
  expect(world.change()).toEqual({ phase: "Progressing", a: 2, b: 2 });
});

test("a canary that falls ill after passing stops what has not started", () => {
  const world = fleet([stage("canary", ["a"]), stage("rest", ["b", "c"], { maxConcurrent: 1 })]);
  world.change();
  world.report("a");
  world.report("a", "unhealthy");
  expect(world.report("b")).toEqual({ phase: "Progressing", a: 2, b: 2, c: 1 });
});

test("a new leader lets agents report before a soak or a deadline ends", () => {
  const world = two({}, { onFailure: "Rollback" });
  world.change();
  world.clock = { nowMs: 100_000, leadingSinceMs: 100_000, judgingFromMs: 130_000 };
  expect(world.step(29).phase).toBe("Progressing");
  expect(world.step(1).phase).toBe("RolledBack");
});

test("undo goes back through the good revisions, and the history is bounded", () => {
  const world = fleet([stage("all", ["a"])]);
  for (let count = 0; count < 14; count++) {
    world.change();
    world.report("a");
  }
  expect(world.status.history.map(({ revision }) => revision)).toEqual([6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);
  expect(world.steer({ request: { id: "1", action: "Undo" } })).toEqual({ phase: "RolledBack", a: 14 });
  expect(world.step().a).toBe(14);
  expect(world.steer({ request: { id: "2", action: "Undo" } }).a).toBe(13);
  expect(world.steer({ request: { id: "3", action: "Undo", toRevision: 15 } })).toEqual({ phase: "Complete", a: 15 });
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
      const world = fleet(stages, { onFailure: rollsBack ? "Rollback" : "Pause" });
      /** When each cluster first said that it was healthy on a revision. */
      const proven = new Map();
      for (const [index, [kind, n]] of [["change", 0], ...script].entries()) {
        const [before, cluster] = [world.on(), clusters[n % clusters.length]];
        if (kind === "healthy" && !proven.has(`${cluster}@${before[cluster]}`))
          proven.set(`${cluster}@${before[cluster]}`, world.clock.nowMs);
        if (kind === "away" && !world.away.delete(cluster)) world.away.add(cluster);
        if (kind.endsWith("healthy")) world.report(cluster, kind);
        else if (kind === "change") world.change();
        else if (kind === "approve") world.steer({ approved: stages.map(({ name }) => name), request: undefined });
        else if (kind === "pause") world.steer({ paused: !world.controls.paused, approved: [], request: undefined });
        else if (kind === "Undo" || kind === "Retry")
          world.steer({ approved: [], request: { id: `${index}`, action: kind } });
        else world.step(n);

        const { revision, status } = world;
        const now = world.on();
        for (const [at, { clusters: own, maxConcurrent }] of stages.entries()) {
          if (!own.some((each) => now[each] === revision && before[each] !== revision)) continue;
          expect(world.controls.paused).toBeFalsy();
          for (const { clusters: earlier, soakMs } of stages.slice(0, at)) {
            for (const each of earlier)
              expect(proven.get(`${each}@${revision}`) + soakMs).toBeLessThanOrEqual(world.clock.nowMs);
          }
          const changing = own.filter((each) => now[each] === revision && world.standing(each, revision) !== "healthy");
          expect(changing.length).toBeLessThanOrEqual(maxConcurrent);
        }
        expect(world.plan().status).toEqual(status);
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
  const policy = (name, selector) => ({ metadata: { name }, spec: { resourceSelectors: [{ ...type, ...selector }] } });
  const policies = [policy("a", {}), policy("b", { name: "web" }), policy("c", { name: "db" })];
  expect(chooseRolloutPolicy({ ...type, metadata: { name: "web" } }, policies)).toBe(policies[1]);
});
