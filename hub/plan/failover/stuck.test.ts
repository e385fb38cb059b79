import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Annotation } from "../../../kube/api/keys.ts";
import { cluster } from "../../../test/support/hub-objects.ts";
import { deployment, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";

const ID = "Deployment.apps/shop/web";
const DYNAMIC = { replicaScheduling: { weightPreference: { dynamicWeight: "AvailableReplicas" } } };
const PACKED = { replicaScheduling: { replicaDivisionPreference: "Aggregated" } };
const roomy = (name, pods, ready = "True") => {
  const base = cluster(name);
  const resourceSummary = { allocatable: { pods } };
  return { ...base, status: { ...base.status, resourceSummary, conditions: [{ type: "Ready", status: ready }] } };
};

/** `room` is what each cluster claims to have free, and `nodes` how many replicas it really runs. */
function fleet({ replicas = 6, placement = DYNAMIC, room = {}, nodes = {}, seconds = undefined, kind = "Deployment" }) {
  const web = { ...deployment("shop", "web", replicas), kind };
  const policy = policyFor(web, { placement });
  if (seconds) policy.metadata.annotations = { [Annotation.unschedulableSeconds]: seconds };
  const rooms = Object.entries({ a: 10, b: 10, c: 0, ...room });
  const hub = new MemoryHub(web, policy, ...rooms.map(([name, pods]) => roomy(name, pods))).settle();
  const shares = () =>
    Object.fromEntries(hub.bindingOf(ID).spec.clusters?.map(({ name, replicas }) => [name, replicas]) ?? []);
  const report = (more = {}, reason = "Unschedulable") => {
    for (const [name, share] of Object.entries<number>(shares())) {
      const count = Math.max(share - (nodes[name] ?? Infinity), 0);
      const status = { replicas: share, updatedReplicas: share, readyReplicas: share - count, ...more };
      const [reported] = hub.reportStatus(web, name, status).worksOf(ID).get(name).status.manifestStatuses;
      if (count > 0) Object.assign(reported, { health: "Progressing", causes: [{ reason, message: "", count }] });
    }
    hub.settle();
  };
  const wait = (waited) => {
    hub.nowMs += waited * 1000;
    hub.settle();
    return shares();
  };
  const evicted = () => hub.plan(web).conditions.find(({ type }) => type === "Evicted");
  return { hub, web, shares, report, wait, evicted };
}

test("stuck replicas move after five minutes and no sooner, and the running ones stay", () => {
  const { hub, web, report, wait, evicted } = fleet({ nodes: { a: 1 } });
  expect(hub.plan(web).recheck).toEqual({ atMs: undefined, onHealth: false });
  report();
  expect(evicted()).toMatchObject({ reason: "Unschedulable", message: expect.stringContaining("lasted 300 s") });
  expect(hub.plan(web).recheck.atMs).toBe(hub.nowMs + 300_000);
  expect(wait(299)).toEqual({ a: 3, b: 3 });
  expect(wait(1)).toEqual({ a: 1, b: 5 });
  report();
  expect(evicted()).toBeUndefined();
  expect(wait(3_600)).toEqual({ a: 1, b: 5 });
  expect(hub.bindingOf(ID).metadata.annotations[Annotation.failover]).toBeUndefined();
});

test.each([
  ["stay under never", { seconds: "never" }, undefined],
  ["stay under a mistyped time", { seconds: "5m" }, "Unschedulable"],
  [
    "stay under static weights",
    { placement: { replicaScheduling: {}, clusterAffinity: { exclude: ["c"] } } },
    undefined,
  ],
])("stuck replicas %s", (_, given, reason) => {
  const { report, wait, evicted } = fleet({ nodes: { a: 1 }, ...given });
  report();
  expect(wait(9_999)).toEqual({ a: 3, b: 3 });
  expect(evicted()?.reason).toBe(reason);
});

test.each([
  ["in the middle of an update", { updatedReplicas: 2 }, "Unschedulable"],
  ["whose pods have started since they were read", { readyReplicas: 3 }, "Unschedulable"],
  ["behind scheduling gates", {}, "SchedulingGated"],
])("no replica moves %s", (_, status, reason) => {
  const { report, wait } = fleet({ nodes: { a: 1 } });
  report(status, reason);
  expect(wait(9_999)).toEqual({ a: 3, b: 3 });
});

test("as many move as fit, and none to a cluster that is not Ready", () => {
  const { hub, report, wait, evicted } = fleet({ nodes: { a: 0 }, seconds: "10" });
  hub.apply(roomy("b", 0), roomy("c", 10, "Unknown"));
  report();
  expect(wait(10)).toEqual({ a: 3, b: 3 });
  expect(evicted().reason).toBe("NoReplacement");
  hub.apply(roomy("b", 2));
  expect(wait(1)).toEqual({ a: 1, b: 5 });
});

test("the time starts anew when a cluster is Ready again, which the plan follows", () => {
  const { hub, web, report, wait } = fleet({ nodes: { a: 1 } });
  report();
  hub.apply(roomy("a", 10, "Unknown"));
  expect(wait(400)).toEqual({ a: 3, b: 3 });
  expect(hub.plan(web).recheck.onHealth).toBe(true);
  hub.apply(roomy("a", 10)).settle();
  expect(wait(299)).toEqual({ a: 3, b: 3 });
  expect(wait(1)).toEqual({ a: 1, b: 5 });
});

test("a cluster that loses its last replica is left as a matter of routine", () => {
  const { hub, report, wait } = fleet({ nodes: { a: 0 } });
  report();
  expect(wait(300)).toEqual({ b: 6 });
  report();
  expect(hub.removed).toEqual(["web a Evicted deleted"]);
});

test("new replicas avoid a full cluster, unless they fit nowhere else", () => {
  const { hub, report, wait } = fleet({ nodes: { a: 1 } });
  report();
  wait(300);
  hub.apply(deployment("shop", "web", 8));
  expect(wait(1)).toEqual({ a: 1, b: 7 });
  hub.apply(roomy("b", 0), deployment("shop", "web", 9));
  expect(wait(1)).toEqual({ a: 2, b: 7 });
});

test.each([
  ["towline rebalance leaves replicas where they fit", false, { a: 1, b: 5 }],
  ["a WorkloadRebalancer divides them afresh", true, { a: 3, b: 3 }],
])("%s", (_, isAfresh, expected) => {
  const nodes = { a: 1 };
  const { hub, report, wait } = fleet({ nodes });
  report();
  wait(300);
  nodes.a = 10;
  report();
  const { metadata, spec } = hub.bindingOf(ID);
  spec.rescheduleTriggeredAt = "2030-01-02T00:00:00Z";
  if (isAfresh) metadata.annotations[Annotation.divideAfresh] = spec.rescheduleTriggeredAt;
  expect(wait(1)).toEqual(expected);
});

test("rescheduling settles, keeps the total, ends no running replica and sends none back", () => {
  const each = (max) => fc.record({ a: fc.nat(max), b: fc.nat(max), c: fc.nat(max) });
  const spreadConstraints = fc.constantFrom(undefined, [{ minGroups: 2 }], [{ maxGroups: 1 }], [{ maxGroups: 2 }]);
  const given = fc.tuple(fc.integer({ min: 1, max: 12 }), fc.constantFrom(DYNAMIC, PACKED), spreadConstraints);
  fc.assert(
    fc.property(given, each(14), each(6), ([replicas, mode, spreadConstraints], room, nodes) => {
      const { hub, web, shares, report, wait } = fleet({
        replicas,
        placement: { ...mode, spreadConstraints },
        room,
        nodes,
      });
      fc.pre(hub.where(web).length > 0);
      const gaveUp = new Set();
      for (let round = 0; round < 20; round++) {
        const before = shares();
        report();
        const after = wait(4_000);
        expect(Object.values<number>(after).reduce((sum, share) => sum + share)).toBe(replicas);
        for (const name of ["a", "b", "c"]) {
          const [had, has] = [before[name] ?? 0, after[name] ?? 0];
          expect(has).toBeGreaterThanOrEqual(Math.min(had, nodes[name]));
          if (gaveUp.has(name)) expect(has).toBeLessThanOrEqual(had);
          if (has < had) gaveUp.add(name);
        }
        if (JSON.stringify(after) !== JSON.stringify(before)) continue;
        report();
        expect(wait(4_000)).toEqual(after);
        return;
      }
      expect.fail("it does not settle");
    }),
    { seed: 21, numRuns: 150 },
  );
});
