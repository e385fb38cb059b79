import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseAmounts } from "../../../kube/kinds/requests.ts";
import { needsCapacity } from "./model.ts";
import { schedule } from "./schedule.ts";

const APIS = [{ groupVersion: "apps/v1", resources: [{ name: "deployments", kind: "Deployment" }] }];
const TAINT = { key: "gpu", value: "yes", effect: "NoSchedule" };
const cluster = (name, { free = 100, labels = {}, status = {}, ...spec } = {}) => ({
  metadata: { name, labels },
  spec,
  status: { apiEnablements: APIS, resourceSummary: { allocatable: { cpu: free, pods: 10_000 } }, ...status },
});
const fleet = (free) => Object.entries(free).map(([name, free]) => cluster(name, { free }));
const input = ({ replicas, previous = {}, placement = {}, uid = "uid", ...rest }) => ({
  workload: { apiVersion: "apps/v1", kind: "Deployment", uid, replicas, requests: parseAmounts({ cpu: 1 }) },
  previous: Object.entries(previous).map(([name, replicas]) => ({ name, replicas })),
  placement,
  placementChanged: false,
  ...rest,
});
const shares = ({ targets }) => targets && Object.fromEntries(targets.map(({ name, replicas }) => [name, replicas]));

const weighted = (weights) => {
  const staticWeightList = Object.entries(weights).map(([name, weight]) => ({
    targetCluster: { clusterNames: [name] },
    weight,
  }));
  return { replicaScheduling: { weightPreference: { staticWeightList } } };
};
const EVEN = { replicaScheduling: {} };
const DYNAMIC = { replicaScheduling: { weightPreference: { dynamicWeight: "AvailableReplicas" } } };
const PACKED = { replicaScheduling: { replicaDivisionPreference: "Aggregated" } };
const by = (spreadByField, minGroups, maxGroups) => ({ spreadByField, minGroups, maxGroups });
const spread = (placement, ...spreadConstraints) => ({ ...placement, spreadConstraints });

test("only the modes that divide by capacity need it", () => {
  const duplicated = { replicaScheduling: { ...PACKED.replicaScheduling, replicaSchedulingType: "Duplicated" } };
  expect([{}, duplicated, EVEN, DYNAMIC, PACKED].map(needsCapacity)).toEqual([false, false, false, true, true]);
});

test.each([
  ["it is excluded", {}, { clusterAffinity: { exclude: ["a"] } }],
  ["it is not in clusterNames", {}, { clusterAffinity: { clusterNames: ["b"] } }],
  ["its labels do not match", {}, { clusterAffinity: { labelSelector: { matchLabels: { tier: "gold" } } } }],
  ["its taint gpu=yes:NoSchedule is not tolerated", { taints: [TAINT] }, { clusterTolerations: [{ key: "gpu" }] }],
  ["its agent has not reported yet", { status: { apiEnablements: undefined } }, {}],
  ["it does not serve Deployment in apps/v1", { status: { apiEnablements: [] } }, {}],
  ["it has no region to spread by", {}, spread({}, by("region"))],
  [
    "it has room for no more replicas (it has not reported its capacity)",
    { status: { resourceSummary: undefined } },
    DYNAMIC,
  ],
  ["it has room for no more replicas (cpu ran out)", { free: "900m" }, PACKED],
])("says that %s", (why, traits, placement) => {
  const result = schedule(input({ replicas: 1, clusters: [cluster("a", traits)], placement }));
  expect(result).toEqual({ targets: undefined, passedOver: new Map([["a", why]]), problem: expect.any(String) });
});

test.each([
  [{ key: "gpu", value: "yes" }, true],
  [{ key: "gpu", operator: "Exists", effect: "NoSchedule" }, true],
  [{ operator: "Exists" }, true],
  [{ key: "gpu", operator: "Exists", effect: "NoExecute" }, false],
  [{ key: "other", operator: "Exists" }, false],
])("toleration %j lets it in: %s", (toleration, fits) => {
  const placement = { clusterTolerations: [toleration] };
  expect(Boolean(schedule(input({ clusters: [cluster("a", { taints: [TAINT] })], placement })).targets)).toBe(fits);
});

const AB = fleet({ a: 10, b: 20 });
const TAINTED = [cluster("a", { taints: [TAINT] }), cluster("b")];
const REGIONS = [
  cluster("a", { region: "x", free: 9 }),
  cluster("b", { region: "y", free: 6 }),
  cluster("c", { region: "y", free: 6 }),
];
const busy = { allocatable: { cpu: 99, pods: 9 }, allocated: { pods: 4 }, allocating: { pods: 3 } };
const BUSY = [cluster("a", { status: { resourceSummary: busy } })];

test.each([
  ["duplicates by default", {}, AB, {}, 3, { a: 3, b: 3 }],
  ["needs no capacity without replicas", PACKED, fleet({ a: 0 }), {}, undefined, { a: undefined }],
  ["keeps a tainted holder", {}, TAINTED, { a: 1 }, 2, { a: 2, b: 2 }],
  [
    "keeps a holder with a gap in its APIs",
    {},
    [cluster("a", { status: { apiEnablements: [] } })],
    { a: 1 },
    1,
    { a: 1 },
  ],
  ["leaves out a cluster without a weight", weighted({ a: 1 }), AB, {}, 3, { a: 3 }],
  ["weighs evenly where no weight fits", weighted({ z: 1 }), AB, {}, 4, { a: 2, b: 2 }],
  ["leaves an odd replica in a", EVEN, AB, { a: 2, b: 1 }, 3, { a: 2, b: 1 }],
  ["leaves an odd replica in b", EVEN, AB, { a: 1, b: 2 }, 3, { a: 1, b: 2 }],
  ["restores static weights", EVEN, AB, { a: 4 }, 4, { a: 2, b: 2 }],
  ["stays put at zero", DYNAMIC, fleet({ a: 0, b: 9 }), { a: 4 }, 0, { a: 0 }],
  ["divides by capacity", DYNAMIC, fleet({ a: 6, b: 12, c: 18 }), {}, 12, { a: 2, b: 4, c: 6 }],
  ["adds only the difference", DYNAMIC, AB, { a: 9 }, 12, { a: 10, b: 2 }],
  ["removes in proportion", DYNAMIC, AB, { a: 8, b: 4 }, 6, { a: 4, b: 2 }],
  ["rehomes a lost cluster's replicas", DYNAMIC, AB, { a: 5, gone: 3 }, 8, { a: 6, b: 2 }],
  ["adds nothing to a tainted holder", DYNAMIC, TAINTED, { a: 2 }, 6, { a: 2, b: 4 }],
  ["counts pods, running and pending", DYNAMIC, BUSY, { a: 1 }, 3, { a: 3 }],
  ["refuses more than fits", DYNAMIC, BUSY, { a: 1 }, 4, undefined],
  ["packs the roomiest first", PACKED, AB, {}, 22, { a: 2, b: 20 }],
  ["fills a cluster in use first", PACKED, AB, { a: 2 }, 13, { a: 12, b: 1 }],
  ["empties the smallest first", PACKED, AB, { a: 5, b: 2 }, 4, { a: 4 }],
  ["packs into minGroups", spread(PACKED, by("cluster", 2)), AB, {}, 5, { a: 1, b: 4 }],
  ["bends weights for minGroups", spread(weighted({ a: 99, b: 1 }), by("cluster", 2)), AB, {}, 5, { a: 4, b: 1 }],
  ["spreads one replica no further", spread(PACKED, by("cluster", 2)), AB, {}, 1, { b: 1 }],
  ["refuses too many groups", spread(EVEN, by("cluster", 3)), AB, {}, 1, undefined],
  ["prefers a holder under maxGroups", spread(DYNAMIC, by("cluster", 1, 1)), AB, { a: 1 }, 5, { a: 5 }],
  ["finds the region with room", spread(DYNAMIC, by("region", 1, 1)), REGIONS, {}, 12, { b: 6, c: 6 }],
  [
    "leaves a region that is too small",
    spread({}, by("region", 1, 1), by("cluster", 2)),
    REGIONS,
    { a: 1 },
    1,
    { b: 1, c: 1 },
  ],
])("%s", (_, placement, clusters, previous, replicas, expected) => {
  expect(shares(schedule(input({ placement, clusters, previous, replicas })))).toEqual(expected);
});

test.each([
  [false, { a: 3, b: 1 }, { a: 3, b: 1 }],
  [true, { a: 3, b: 1 }, { b: 4 }],
  [true, { a: 4 }, { a: 4 }],
])("Aggregated with placementChanged %s turns %j into %j", (placementChanged, previous, expected) => {
  expect(shares(schedule(input({ placement: PACKED, clusters: AB, replicas: 4, previous, placementChanged })))).toEqual(
    expected,
  );
});

describe("ordered groups", () => {
  const clusterAffinities = [
    { affinityName: "main", clusterNames: ["a"] },
    { affinityName: "backup", clusterNames: ["b"] },
  ];
  const base = { placement: { ...DYNAMIC, clusterAffinities }, clusters: fleet({ a: 10, b: 20, c: 99 }) };

  test.each([
    [{ replicas: 5 }, "main"],
    [{ replicas: 15 }, "backup"],
    [{ replicas: 5, previous: { b: 5 }, previousAffinity: "backup" }, "backup"],
    [{ replicas: 5, previous: { b: 5 }, previousAffinity: "backup", placementChanged: true }, "main"],
    [{ replicas: 5, previousAffinity: "backup", clusters: fleet({ a: 10 }) }, "main"],
  ])("case %# goes to the right group", (state, affinityName) => {
    expect(schedule(input({ ...base, ...state })).affinityName).toBe(affinityName);
  });

  test("a failure names each group's cause", () => {
    const { problem, passedOver } = schedule(input({ ...base, replicas: 50 }));
    expect(problem).toMatch(/^group main: not enough capacity.* 10 of 50 .*; group backup: .* 20 of 50 /);
    expect([...passedOver.values()]).toEqual([
      "it has room for 10 (group main)",
      "it has room for 20 (group backup)",
      "it is in no affinity group",
    ]);
  });
});

describe("for any fleet", () => {
  const NAMES = ["a", "b", "c", "d", "e", "f", "g"];
  const GROUPS = {
    cluster: ({ metadata }) => [metadata.name],
    region: ({ spec }) => [spec.region],
    zone: ({ spec }) => spec.zones,
    rack: ({ metadata }) => [metadata.labels.rack],
  };
  const group = fc.constantFrom("x", "y", "z");
  const traits = fc.record({
    free: fc.nat(15),
    region: group,
    zones: fc.uniqueArray(group, { minLength: 1, maxLength: 2 }),
    labels: fc.record({ rack: group }),
    taints: fc.constantFrom([], [], [], [TAINT]),
  });
  const perCluster = (value) => fc.dictionary(fc.constantFrom(...NAMES), value);
  const constraint = fc
    .tuple(fc.constantFrom(...Object.keys(GROUPS)), fc.integer({ min: 1, max: 3 }), fc.option(fc.nat(2)))
    .map(([key, min, slack]) => ({
      ...by(key, min, slack === null ? 0 : min + slack),
      key,
      ...(key === "rack" && { spreadByField: undefined, spreadByLabel: key }),
    }));
  const mode = fc.oneof(
    fc.constantFrom({}, EVEN, DYNAMIC, PACKED),
    perCluster(fc.integer({ min: 1, max: 9 })).map(weighted),
  );
  const states = (maxLength) =>
    fc.record({
      clusters: fc
        .array(traits, { minLength: 1, maxLength: 7, size: "max" })
        .map((all) => all.map((each, at) => cluster(NAMES[at], each))),
      placement: fc
        .tuple(mode, fc.uniqueArray(constraint, { selector: ({ key }) => key, maxLength }))
        .map(([mode, all]) => spread(mode, ...all)),
      replicas: fc.nat(20),
      previous: perCluster(fc.nat(6)),
      placementChanged: fc.boolean(),
      uid: fc.string(),
    });
  const always = (check, arbitrary = states(3)) => {
    const property = fc.property(arbitrary, fc.nat(9), (state, extra) => {
      const result = schedule(input(state));
      fc.pre(result.targets !== undefined);
      check(state, result, { ...state, previous: shares(result), placementChanged: false }, extra);
    });
    return fc.assert(property, { seed: 1, numRuns: 1000 });
  };

  test("totals are exact, and every other cluster has a reason", () =>
    always(({ placement, replicas, clusters }, { targets, passedOver }) => {
      const total = targets.reduce((sum, target) => sum + target.replicas, 0);
      expect(total).toBe(placement.replicaScheduling ? replicas : replicas * targets.length);
      expect([...targets.map(({ name }) => name), ...passedOver.keys()].sort()).toEqual(
        NAMES.slice(0, clusters.length),
      );
    }));

  test("constraints and capacity hold", () =>
    always(({ placement, replicas, clusters, previous }, result) => {
      const placed = shares(result);
      const chosen = clusters.filter(({ metadata }) => metadata.name in placed);
      for (const { key, minGroups, maxGroups } of placement.spreadConstraints) {
        const count = new Set(chosen.flatMap(GROUPS[key])).size;
        expect(count).toBeGreaterThanOrEqual(placement.replicaScheduling ? Math.min(minGroups, replicas) : minGroups);
        expect(count).toBeLessThanOrEqual(maxGroups || Infinity);
      }
      for (const { metadata, spec, status } of needsCapacity(placement) ? chosen : []) {
        const spare = spec.taints.length > 0 ? 0 : status.resourceSummary.allocatable.cpu;
        expect(placed[metadata.name]).toBeLessThanOrEqual((previous[metadata.name] ?? 0) + spare);
      }
    }));

  test("the order of clusters does not matter", () =>
    always((state, result) => {
      const reversed = schedule(input({ ...state, clusters: state.clusters.toReversed() }));
      expect([reversed.targets, [...reversed.passedOver]]).toEqual([result.targets, [...result.passedOver]]);
    }));

  test("a result stands when fed back, wherever capacity has gone", () =>
    always((_, result, next, extra) => {
      const clusters = next.clusters.map(({ metadata, spec }, at) =>
        cluster(metadata.name, { ...spec, labels: metadata.labels, free: (at * extra) % 7 }),
      );
      expect(schedule(input({ ...next, clusters })).targets).toEqual(result.targets);
    }));

  const shrinksNone = (_, result, next, extra) => {
    const grown = shares(schedule(input({ ...next, replicas: next.replicas + extra }))) ?? next.previous;
    expect(result.targets.filter(({ name, replicas }) => (grown[name] ?? 0) < replicas)).toEqual([]);
  };
  test("scaling up shrinks no cluster", () => always(shrinksNone, states(0)));
  test("nor does it under spread constraints", () =>
    always(
      shrinksNone,
      states(3).filter(({ replicas }) => replicas >= 3),
    ));
});

test.each([
  ["static", weighted(Object.fromEntries(Array.from({ length: 5000 }, (_, at) => [`c${at}`, 1 + (at % 7)])))],
  ["dynamic", DYNAMIC],
  ["aggregated", PACKED],
])("%s division copes with 5,000 clusters", (_, mode) => {
  const clusters = Array.from({ length: 5000 }, (_, at) => cluster(`c${at}`, { region: `r${at % 50}` }));
  const placement = spread(mode, by("region", 40, 45), by("cluster", 900));
  const { targets } = schedule(input({ clusters, placement, replicas: 12_345 }));
  expect(targets.length).toBeGreaterThanOrEqual(900);
  expect(targets.reduce((sum, { replicas }) => sum + replicas, 0)).toBe(12_345);
});
