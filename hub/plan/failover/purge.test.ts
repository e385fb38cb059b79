import { expect, test } from "vitest";
import { WITHDRAWAL } from "../../../kube/api/scheduling.ts";
import { planPurge } from "./purge.ts";

const [BEFORE, LEFT, AFTER] = ["2030-01-01T00:00:00Z", "2030-01-01T00:01:00Z", "2030-01-01T00:02:00Z"];
const old = (serves?, more = {}) => ({ created: BEFORE, serves, ...more });
const fresh = (serves?, more = {}) => ({ created: AFTER, serves, ...more });
const broken = old(undefined, { isBroken: true });
const UNJOINING = { isUnjoining: true };
const IDLE = { isIdle: true };
const FAILOVER = { task: { producer: "TaintManager", clustersBeforeFailover: ["a", "b"] } };
const DIVIDED = { spec: { replicas: 4, placement: { replicaScheduling: {} } } };
const taskFor = (fromCluster) => ({ fromCluster, producer: WITHDRAWAL, creationTimestamp: LEFT });

// The copy in `a` is the one that leaves. The other clusters of a row are the targets.
test.each([
  ["goes when a person schedules it nowhere", {}, {}, false],
  ["needs no task once its Work has gone", { a: {}, b: fresh() }, {}, false],
  ["waits for a Work that is yet to be made", { b: old("healthy"), c: {} }, {}, true],
  ["waits only for the new targets", { b: old(), c: fresh("healthy") }, {}, false],
  ["counts on no cluster that is being unjoined", { b: fresh("healthy", UNJOINING) }, {}, true],
  [
    "goes when its own is being unjoined too",
    { a: old("healthy", UNJOINING), b: old("healthy", UNJOINING) },
    {},
    false,
  ],
  ["that is broken gives way to one that is applied", { a: broken, c: fresh("applied") }, {}, false],
  ["that is broken fails over only to a healthy one", { a: broken, c: fresh("applied") }, FAILOVER, true],
  ["that fails over waits only for the new targets", { b: old(), c: fresh("healthy") }, FAILOVER, false],
  ["waits for an replacement with replicas", { c: fresh("healthy", IDLE) }, {}, true],
  ["is not released by an idle replacement while another lags", { b: old(), c: fresh("healthy", IDLE) }, {}, true],
  [
    "does not wait for an idle replacement beside one that serves",
    { b: fresh("healthy"), c: fresh("healthy", IDLE) },
    {},
    false,
  ],
  ["that is idle gives way to an idle replacement", { a: old("healthy", IDLE), c: fresh("healthy", IDLE) }, {}, false],
  ["goes when the workload is scaled to zero", { c: fresh("healthy", IDLE) }, { spec: { replicas: 0 } }, false],
  ["with divided replicas waits for every target", { b: old(), c: fresh("healthy") }, DIVIDED, true],
  [
    "that was scaled away needs one that serves",
    { b: old(), c: old("healthy") },
    { ...DIVIDED, task: { reason: "Scaled" } },
    false,
  ],
])("an old copy %s", (_name, { a = old("healthy"), ...targets }, { spec, task }, stays) => {
  const clusters = Object.keys(targets).map((name) => ({ name }));
  const gracefulEvictionTasks = [{ ...taskFor("a"), ...task }];
  const { tasks } = planPurge({ ...spec, clusters, gracefulEvictionTasks }, (name) => targets[name] ?? a, 0);
  expect(tasks).toEqual(stays ? gracefulEvictionTasks : []);
});

test("copies that leave together are each judged by their own health", () => {
  const copies = { a: broken, b: old("healthy"), c: fresh("applied") };
  const spec = { clusters: [{ name: "c" }], gracefulEvictionTasks: ["a", "b"].map(taskFor) };
  expect(planPurge(spec, (name) => copies[name], 0).tasks).toEqual([taskFor("b")]);
});

test("a move of many copies looks at each cluster only a few times", () => {
  const names = (prefix) => Array.from({ length: 500 }, (_, at) => `${prefix}${at}`);
  const gracefulEvictionTasks = names("old").map((name, at) => ({
    ...taskFor(name),
    creationTimestamp: new Date(at * 1000).toISOString(),
  }));
  const spec = { clusters: names("new").map((name) => ({ name })), gracefulEvictionTasks };
  let looks = 0;
  const copyIn = (name) => {
    looks++;
    return name.startsWith("old") ? old("healthy") : fresh("healthy");
  };
  expect(planPurge(spec, copyIn, 0).tasks).toEqual([]);
  expect(looks).toBeLessThan(10_000);
});
