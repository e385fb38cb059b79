import { describe, expect, test } from "vitest";
import { Random } from "../../../hack/simulation/random.ts";
import { startHistory, withChange } from "./behavior.ts";
import { decide } from "./decide.ts";
import { quotaBound } from "./spread.ts";

const cpu = (target) => ({ type: "Resource", resource: { name: "cpu", target } });
const AVERAGE = cpu({ type: "AverageValue", averageValue: "100m" });
const percent = (averageUtilization) => cpu({ type: "Utilization", averageUtilization });
const whole = (field, target) => ({ type: "", [field]: { describedObject: {}, metric: { name: "hits" }, target } });
const AT_ONCE = { scaleDown: { stabilizationWindowSeconds: 0 } };

/** Each pod requests 100m. */
function load(pods, each, { unready = 0, missing = 0, value = pods * each } = {}) {
  const tally = (count) => ({ pods: count, requests: count * 100 });
  const reading = { problem: "", value, measured: tally(pods), unready: tally(unready), missing: tally(missing) };
  return { pods: pods + unready + missing, readyPods: pods + missing, readings: [reading] };
}

/** `loads` has one for each cluster, and those share the pods evenly. */
function look({
  count,
  loads,
  spec,
  podsPerReplica = 1,
  quota,
  nowMs = 0,
  history = startHistory(count, undefined, nowMs),
}) {
  const copies = loads.map((_, at) => ({ cluster: `c${at}`, replicas: (count * podsPerReplica) / loads.length }));
  return decide({
    spec: { maxReplicas: 100, metrics: [AVERAGE], behavior: AT_ONCE, ...spec },
    count,
    spread: { copies, podsPerReplica, quota },
    loads: new Map(loads.map((each, at) => [`c${at}`, each])),
    history,
    nowMs,
  });
}

/** The count after each look, 15 s apart, where `demandAt` gives the pods that the load needs. */
function run(count, behavior, looks, demandAt, history = startHistory(count, undefined, 0)) {
  return Array.from({ length: looks }, (_, at) => {
    const nowMs = at * 15_000;
    const loads = [load(count, (demandAt(at) * 100) / count)];
    const decision = look({ count, loads, spec: { behavior }, history, nowMs });
    history = decision.count === count ? decision.history : withChange(decision.history, decision.count - count, nowMs);
    count = decision.count;
    return count;
  });
}

const reasons = ({ conditions }) => conditions.map(({ reason }) => reason);

describe("the examples of Kubernetes' manual", () => {
  test.each([
    ["200m for a target of 100m doubles", 4, load(4, 200), {}, 8],
    ["50m for a target of 100m halves", 4, load(4, 50), {}, 2],
    [
      "305% for a target of 50% makes 7 of 1",
      1,
      load(1, 305),
      { metrics: [percent(50)], behavior: { scaleUp: { policies: [{ type: "Pods", value: 9, periodSeconds: 15 }] } } },
      7,
    ],
    ["10% above is tolerated", 10, load(10, 110), {}, 10],
    ["10% below is tolerated", 10, load(10, 90), {}, 10],
    ["11% above is not", 10, load(10, 111), {}, 12],
    ["a tolerance of 5% holds at 105", 20, load(20, 105), { behavior: { scaleUp: { tolerance: "0.05" } } }, 20],
    ["and gives way above it", 20, load(20, 106), { behavior: { scaleUp: { tolerance: "50m" } } }, 22],
    ["a missing pod uses nothing on the way up", 4, load(3, 140, { missing: 1 }), {}, 4],
    ["which does not stop a clear rise", 4, load(3, 200, { missing: 1 }), {}, 6],
    ["a missing pod uses the target on the way down", 4, load(3, 20, { missing: 1 }), {}, 2],
    ["or all that it requests", 4, load(3, 10, { missing: 1 }), { metrics: [percent(50)] }, 3],
    ["missing pods never reverse the direction", 4, load(1, 40, { missing: 3 }), { metrics: [percent(50)] }, 4],
    ["unready pods damp a rise", 4, load(2, 150, { unready: 2 }), {}, 4],
    ["and are left out of a fall", 4, load(2, 50, { unready: 2 }), {}, 1],
    [
      "an object's value scales the ready pods",
      2,
      load(2, 0, { value: 15e6 }),
      { metrics: [whole("object", { type: "Value", value: "10k" })] },
      3,
    ],
    [
      "a queue needs a worker for 30 tasks",
      2,
      load(2, 0, { value: 100e3 }),
      { metrics: [whole("external", { type: "AverageValue", averageValue: 30 })] },
      4,
    ],
  ])("%s", (_, count, answer, spec, expected) => {
    expect(look({ count, loads: [answer], spec }).count).toBe(expected);
  });

  test("the largest of several metrics wins, and one that fails allows only a rise", () => {
    const both = (first, second) => [
      {
        ...load(4, 0),
        readings: [first, second].map((each) => (each ? load(4, each).readings[0] : { problem: "broken", value: 0 })),
      },
    ];
    const counts = [both(50, 150), both(25, 50), both(50), both(150)].map(
      (loads) => look({ count: 4, loads, spec: { metrics: [AVERAGE, AVERAGE] } }).count,
    );
    expect(counts).toEqual([6, 2, 4, 6]);
  });

  const policies = [
    { type: "Pods", value: 4, periodSeconds: 60 },
    { type: "Percent", value: 10, periodSeconds: 60 },
  ];
  const down = (rules) => ({ scaleDown: { ...AT_ONCE.scaleDown, ...rules } });

  test("80 fall to 10 by a tenth a minute, and below 40 by four", () => {
    const counts = run(80, down({ policies }), 60, () => 10);
    expect(counts.slice(0, 5)).toEqual([72, 72, 72, 72, 64]);
    expect([...new Set(counts)]).toEqual([72, 64, 57, 51, 45, 40, 36, 32, 28, 24, 20, 16, 12, 10]);
  });

  test("selectPolicy takes the smaller change, or none", () => {
    expect(run(80, down({ policies, selectPolicy: "Min" }), 1, () => 10)).toEqual([76]);
    expect(run(80, down({ selectPolicy: "Disabled" }), 1, () => 10)).toEqual([80]);
  });

  test("by default the count doubles or grows by four in 15 s", () => {
    expect(run(1, undefined, 5, () => 50)).toEqual([5, 10, 20, 40, 50]);
  });

  test("by default it falls to the highest recommendation of five minutes", () => {
    const counts = run(10, undefined, 30, (at) => (at === 0 ? 10 : at === 4 ? 6 : 2));
    expect([counts.indexOf(6), counts.indexOf(2)]).toEqual([20, 24]);
  });

  test("a window on the way up rides out a spike", () => {
    const behavior = { scaleUp: { stabilizationWindowSeconds: 60 } };
    expect(run(2, behavior, 7, (at) => (at === 1 || at > 2 ? 4 : 2))).toEqual([2, 2, 2, 2, 2, 2, 4]);
  });
});

describe("across clusters", () => {
  const average = { type: "AverageValue", averageValue: "100m" };
  const sixty = load(2, 0, { value: 300 });
  test.each([
    ["pods are averaged over all of them", { count: 4, loads: [load(2, 250), load(2, 50)] }, 6],
    ["a duplicated count is each cluster's", { count: 2, podsPerReplica: 2, loads: [load(2, 250), load(2, 50)] }, 3],
    ["objects add up", { count: 4, loads: [sixty, sixty], spec: { metrics: [whole("object", average)] } }, 6],
    [
      "an external metric counts once",
      { count: 4, loads: [sixty, sixty], spec: { metrics: [whole("external", average)] } },
      3,
    ],
    ["a silent one holds the count up", { count: 4, loads: [load(2, 1), "silent"] }, 4],
    ["and is taken to fare like the others on the way up", { count: 4, loads: [load(2, 150), "silent"] }, 6],
    ["all silent changes nothing", { count: 4, loads: ["silent", "silent"] }, 4],
    ["a number that is none counts as silence", { count: 4, loads: [load(2, 1), load(2, Number.NaN)] }, 4],
    ["pods that never come do not raise it again", { count: 8, loads: [load(4, 200)] }, 8],
    ["minReplicas binds without metrics", { count: 1, loads: ["silent"], spec: { minReplicas: 3 } }, 3],
    ["so does maxReplicas", { count: 9, loads: ["silent"], spec: { maxReplicas: 3 } }, 3],
    ["a quota caps a rise", { count: 4, loads: [load(4, 200)], quota: { count: 5, message: "" } }, 5],
    ["and takes nothing away", { count: 4, loads: [load(4, 200)], quota: { count: 2, message: "" } }, 4],
  ])("%s", (_, situation, expected) => {
    expect(look(situation).count).toBe(expected);
  });

  test("the conditions say why", () => {
    expect(reasons(look({ count: 4, loads: [load(4, 1)], spec: { behavior: {} } }))).toEqual([
      "ValidMetricFound",
      "ScaleDownStabilized",
      "DesiredWithinRange",
    ]);
    expect(reasons(look({ count: 4, loads: [load(2, 200), "silent"], spec: { maxReplicas: 5 } }))).toEqual([
      "IncompleteMetrics",
      "ReadyForNewScale",
      "TooManyReplicas",
    ]);
    expect(look({ count: 4, loads: ["it is away"] }).conditions[0]).toMatchObject({
      status: "False",
      reason: "FailedGetResourceMetric",
      message: "cpu is unknown in c0: it is away.",
    });
  });

  test("a quota's room is counted in the workload's own replicas", () => {
    const ledger = {
      quotasIn: () => [{ metadata: { name: "limits" }, spec: { overall: { pods: 20 } } }],
      usedIn: () => new Map([["pods", 9_000n]]),
      chargeOf: () => new Map([["pods", 4_000n]]),
    };
    expect(quotaBound(ledger, {}, { pods: 4, podsPerReplica: 2 })?.count).toBe(7);
  });
});

describe("a new leader", () => {
  test("waits out the whole window before it scales down", () => {
    expect(run(10, undefined, 22, () => 2).indexOf(2)).toBe(20);
  });

  test("takes the last change to have used up its period", () => {
    const behavior = { scaleDown: { ...AT_ONCE.scaleDown, policies: [{ type: "Pods", value: 1, periodSeconds: 60 }] } };
    const history = startHistory(10, new Date(-30_000).toISOString(), 0);
    expect(run(10, behavior, 4, () => 2, history)).toEqual([10, 10, 9, 9]);
  });
});

test("under any load, the count keeps its range, and never falls during a silence or a window after it", () => {
  for (let seed = 1; seed <= 100; seed++) {
    const random = new Random(seed);
    const windowSeconds = random.pick([0, 60, 300]);
    const spec = {
      minReplicas: 2,
      maxReplicas: 30,
      behavior: { scaleDown: { stabilizationWindowSeconds: windowSeconds } },
    };
    let [count, floor, history, quietUntilMs] = [10, 10, startHistory(10, undefined, 0), windowSeconds * 1_000];
    for (let nowMs = 0; nowMs < 1_500_000; nowMs += 15_000) {
      const isSilent = random.chance(0.05);
      const answer = () => load(count, random.pick([0, 10, 40, 40, 40, 100, 250]), { missing: random.pick([0, 0, 1]) });
      const next = look({
        count,
        podsPerReplica: 2,
        loads: [answer(), isSilent ? "silent" : answer()],
        spec,
        history,
        nowMs,
      });
      if (isSilent) [floor, quietUntilMs] = [count, nowMs + Math.max(1, windowSeconds * 1_000)];
      expect(next.count, `seed ${seed}`).toBeGreaterThanOrEqual(nowMs < quietUntilMs ? floor : 2);
      expect(next.count, `seed ${seed}`).toBeLessThanOrEqual(30);
      [count, history] = [next.count, next.history];
    }
  }
});
