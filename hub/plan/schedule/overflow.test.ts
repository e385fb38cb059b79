import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseAmounts } from "../../../kube/kinds/requests.ts";
import { schedule } from "./schedule.ts";

const APIS = [{ groupVersion: "apps/v1", resources: [{ name: "deployments", kind: "Deployment" }] }];
const DYNAMIC = { weightPreference: { dynamicWeight: "AvailableReplicas" } };
const PACKED = { replicaDivisionPreference: "Aggregated" };
const tier = (affinityName, ...clusterNames) => ({ affinityName, clusterNames });
/** The clusters a1 and a2 come first, then b1 and b2, then c1. That a1 is named again changes nothing. */
const OWN = { ...tier("own", "a1", "a2"), overflowAffinities: [tier("near", "b1", "b2"), tier("far", "c1", "a1")] };

function run({ free, replicas, previous = {}, groups = [OWN], mode = DYNAMIC, spread, placementChanged = false }) {
  return schedule({
    workload: { apiVersion: "apps/v1", kind: "Deployment", uid: "uid", replicas, requests: parseAmounts({ cpu: 1 }) },
    clusters: Object.entries(free).map(([name, cpu]) => ({
      metadata: { name },
      status: { apiEnablements: APIS, resourceSummary: { allocatable: { cpu, pods: 1000 } } },
    })),
    placement: { clusterAffinities: groups, replicaScheduling: mode, spreadConstraints: spread && [spread] },
    previous: Object.entries(previous).map(([name, replicas]) => ({ name, replicas })),
    placementChanged,
  });
}
function shares(input) {
  const { targets } = run(input);
  return targets && Object.fromEntries(targets.map(({ name, replicas }) => [name, replicas]));
}

const free = { a1: 4, b1: 3, c1: 50 };
const spilt = { a1: 4, b1: 3, c1: 2 };

test.each([
  ["what fits stays in the group", { replicas: 4 }, { a1: 4 }],
  ["the rest overflows in order", { replicas: 9 }, spilt],
  ["a tier divides by capacity", { free: { a1: 1, b1: 2, b2: 6 }, replicas: 5 }, { a1: 1, b1: 1, b2: 3 }],
  ["or packs", { free: { a1: 1, b1: 2, b2: 6 }, replicas: 5, mode: PACKED }, { a1: 1, b2: 4 }],
  ["a group with no cluster is passed", { free: { b1: 3 }, replicas: 2 }, { b1: 2 }],
  ["scaling down empties the last first", { replicas: 6, previous: spilt }, { a1: 4, b1: 2 }],
  ["scaling up fills the first first", { replicas: 11, previous: spilt }, { ...spilt, a1: 6 }],
  ["new room moves nothing", { replicas: 9, previous: spilt }, spilt],
  ["until a rebalance", { replicas: 9, previous: spilt, placementChanged: true }, { a1: 8, b1: 1 }],
  ["too many fit nowhere", { replicas: 58 }, undefined],
  ["or in the next group", { free: { a1: 1, b1: 1, d: 9 }, replicas: 3, groups: [OWN, tier("x", "d")] }, { d: 3 }],
  ["minGroups takes the least from an overflow", { replicas: 4, spread: { minGroups: 2 } }, { a1: 3, b1: 1 }],
  [
    "maxGroups keeps the group",
    { free: { a1: 2, b1: 9, b2: 8 }, replicas: 5, spread: { maxGroups: 2 } },
    { a1: 2, b1: 3 },
  ],
  [
    "one cluster is the nearest with room",
    { free: { ...free, b1: 6 }, replicas: 5, spread: { maxGroups: 1 } },
    { b1: 5 },
  ],
  ["no replicas need no overflow", { replicas: 0 }, { a1: 0 }],
  ["nor does a kind without replicas", { replicas: undefined }, { a1: undefined }],
])("%s", (_name, input, expected) => {
  expect(shares({ free, ...input })).toStrictEqual(expected);
});

test("an idle overflow says so", () => {
  expect(run({ free, replicas: 1 }).passedOver.get("b1")).toBe("no replica overflows to it in near (group own)");
});

const NAMES = ["a1", "a2", "b1", "b2", "c1"];
const amounts = fc.record(Object.fromEntries(NAMES.map((name) => [name, fc.nat(6)])));
const total = (counts) => Object.values(counts).reduce((sum, each) => sum + each, 0);
const scenario = fc.record({
  free: amounts,
  previous: amounts.map((all) => Object.fromEntries(Object.entries(all).filter(([, count]) => count > 2))),
  replicas: fc.integer({ min: 1, max: 30 }),
  mode: fc.constantFrom(DYNAMIC, PACKED),
  placementChanged: fc.boolean(),
});

test("a division is exact, fits, keeps its spread, and stands whatever becomes of the capacity", () => {
  const spreads = fc.constantFrom(undefined, { minGroups: 3 }, { maxGroups: 2 }, { minGroups: 2, maxGroups: 3 });
  const property = fc.property(scenario, spreads, amounts, (given, spread, later) => {
    const result = shares({ ...given, spread });
    if (!spread) expect(Boolean(result)).toBe(total(given.free) + total(given.previous) >= given.replicas);
    if (!result) return;
    expect(total(result)).toBe(given.replicas);
    for (const name in result) expect(result[name]).toBeLessThanOrEqual(given.free[name] + (given.previous[name] ?? 0));
    expect(Object.keys(result).length).toBeLessThanOrEqual(spread?.maxGroups ?? 5);
    expect(Object.keys(result).length).toBeGreaterThanOrEqual(Math.min(spread?.minGroups ?? 1, given.replicas));
    expect(shares({ ...given, spread, free: later, previous: result, placementChanged: false })).toEqual(result);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("a tier gains only when those before it are full, and loses only when those after it are empty", () => {
  const property = fc.property(scenario, (given) => {
    const result = shares({ ...given, placementChanged: false });
    if (!result) return;
    const change = (name) => (result[name] ?? 0) - (given.previous[name] ?? 0);
    for (const early of NAMES) {
      for (const late of NAMES.filter((name) => name[0] > early[0])) {
        if (change(late) > 0) expect(change(early)).toBe(given.free[early]);
        if (change(early) < 0) expect(result[late]).toBeUndefined();
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
