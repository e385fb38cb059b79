import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Interpreter } from "../../../kube/kinds/interpreter.ts";
import { replicaSet } from "../../../kube/kinds/pod-sets.ts";
import { deployment } from "../../../test/support/manifests.ts";
import { answerFit, node, podSpec } from "../../../test/support/nodes.ts";
import { Tally } from "./inventory.ts";
import { toPodRecord } from "./records.ts";

function setOf(spec, count = 1, name = "") {
  const web = deployment("shop", "web");
  web.spec.template.spec = spec;
  return { ...replicaSet(web, new Interpreter().rulesOf(web)), count, name };
}
const many = (count, allocatable) => Array.from({ length: count }, (_, at) => node(`n${at}`, allocatable));
const cpu = (amount, rest = {}) => podSpec({ cpu: amount }, rest);
const container = (amount, rest = {}) => ({ ...cpu(amount).containers[0], ...rest });
const requiring = (...nodeSelectorTerms) =>
  cpu(1, { affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } } });
const is = (key, operator, ...values) => ({ key, operator, values });

const TWELVE = many(1, { cpu: 12, memory: "4Gi" });
const ZONES = [
  node("a", { cpu: 1 }, { labels: { zone: "a", gen: "3" } }),
  node("b", { cpu: 2 }, { labels: { zone: "b" } }),
];
const tainted = (effect) => [node("g", { cpu: 4 }, { taints: [{ key: "gpu", value: "yes", effect }] })];
const CORDONED = [node("c", { cpu: 4 }, { unschedulable: true })];
const LOST = [{ ...node("l", {}), status: { allocatable: { cpu: 4, pods: 9 } } }];

test.each([
  ["ten free cores on ten nodes", many(10, { cpu: 1 }), cpu(4), 0, "cpu ran out"],
  ["no nodes", [], cpu(1), 0, "has no nodes"],
  ["the scarcer resource", TWELVE, podSpec({ cpu: 1, memory: "2Gi" }), 2, "memory ran out"],
  ["pod slots", many(2, { cpu: 9, pods: 3 }), podSpec({}), 6, "pod slots ran out"],
  ["an extended resource", [...TWELVE, node("g", { "a.test/gpu": 4 })], podSpec({ "a.test/gpu": 2 }), 2, "a.test/gpu"],
  ["an init container", TWELVE, cpu(1, { initContainers: [container(4)] }), 3, "cpu"],
  ["a sidecar", TWELVE, cpu(1, { initContainers: [container(2, { restartPolicy: "Always" })] }), 4, "cpu"],
  ["overhead", TWELVE, cpu(1, { overhead: { cpu: 1 } }), 6, "cpu"],
  ["a selector", ZONES, cpu(1, { nodeSelector: { zone: "b" } }), 2, "cpu ran out on the nodes that it may use"],
  ["a selector that no node meets", ZONES, cpu(1, { nodeSelector: { zone: "c" } }), 0, "no node matches"],
  ["a node's name", ZONES, cpu(1, { nodeName: "a" }), 1, "cpu"],
  ["either term", ZONES, requiring(...["a", "b"].map((z) => ({ matchExpressions: [is("zone", "In", z)] }))), 3, "cpu"],
  ["all of a term", ZONES, requiring({ matchExpressions: [is("zone", "Exists"), is("gen", "Gt", "2")] }), 1, "cpu"],
  ["a field", ZONES, requiring({ matchFields: [is("metadata.name", "NotIn", "a")] }), 2, "cpu"],
  ["a term that is malformed", ZONES, requiring({ matchExpressions: 1, matchFields: [{ values: 1 }] }), 0, "no node"],
  ["tolerations that are no list", tainted("NoSchedule"), cpu(1, { tolerations: 1 }), 0, "taints"],
  ["an empty term", ZONES, requiring({}), 0, "no node matches"],
  ["NoSchedule", tainted("NoSchedule"), cpu(1), 0, "taints"],
  [
    "NoExecute",
    tainted("NoExecute"),
    cpu(1, { tolerations: [{ operator: "Exists", effect: "NoSchedule" }] }),
    0,
    "taints",
  ],
  ["PreferNoSchedule", tainted("PreferNoSchedule"), cpu(1), 4, "cpu"],
  ["a toleration", tainted("NoSchedule"), cpu(1, { tolerations: [{ key: "gpu", value: "yes" }] }), 4, "cpu"],
  ["another value", tainted("NoSchedule"), cpu(1, { tolerations: [{ key: "gpu", value: "no" }] }), 0, "taints"],
  ["a cordon", CORDONED, cpu(1), 0, "cordoned"],
  ["a tolerated cordon", CORDONED, cpu(1, { tolerations: [{ operator: "Exists" }] }), 4, "cpu"],
  ["a node that is not Ready", LOST, cpu(1), 0, "not Ready"],
])("an estimate counts %s", (_, nodes, spec, fits, ranOut) => {
  expect(answerFit(nodes, [], { unit: [setOf(spec)] })).toEqual({ fits, ranOut: expect.stringContaining(ranOut) });
});

test.each([
  ["that run", [cpu(1, { nodeName: "n0" })], [], 1],
  ["that overfill their node", [cpu(9, { nodeName: "n0" })], [], 1],
  ["that wait, spread out", [cpu(1), cpu(1)], [], 0],
  ["that wait and fit nowhere", [cpu(5), cpu(1, { nodeSelector: { no: "where" } })], [], 2],
  ["that are gated", [cpu(1, { schedulingGates: [{ name: "g" }] })], [], 2],
  ["that were just placed", [], [setOf(cpu(4))], 1],
])("pods %s leave room for as many as they should", (_, pods, justPlaced, fits) => {
  expect(answerFit(many(2, { cpu: 4 }), pods, { unit: [setOf(cpu(4))], justPlaced }).fits).toBe(fits);
});

test("a RuntimeClass adds its overhead, selector and tolerations", () => {
  const scheduling = { nodeSelector: { kata: "yes" }, tolerations: [{ key: "kata", operator: "Exists" }] };
  const kata = { metadata: { name: "kata" }, overhead: { podFixed: { cpu: "1" } }, scheduling };
  const own = node("k", { cpu: 6 }, { labels: { kata: "yes" }, taints: [{ key: "kata", effect: "NoSchedule" }] });
  expect(answerFit([...TWELVE, own], [], { unit: [setOf(cpu(1, { runtimeClassName: "kata" }))] }, [kata]).fits).toBe(3);
});

test("components must fit together, and the one with the fewest places chooses first", () => {
  const unit = [setOf(cpu(2), 2, "workers"), setOf(cpu(3, { nodeSelector: { big: "yes" } }), 1, "head")];
  const big = node("big", { cpu: 4 }, { labels: { big: "yes" } });
  expect(answerFit([big], [], { unit })).toEqual({ fits: 0, ranOut: "for workers, cpu ran out" });
  expect(answerFit([big, node("n", { cpu: 4 })], [], { unit }).fits).toBe(1);
});

test("pods that are alike share one shape, and leave no trace in the tally", () => {
  const [tally, specs] = [new Tally(), [cpu(1, { nodeName: "a" }), cpu(1, { nodeName: "b" }), cpu(2)]];
  const pods = specs.map((spec) => toPodRecord({ metadata: { name: "p" }, spec }));
  expect(pods[0].shape).toBe(pods[1].shape);
  for (const sign of [1, -1]) for (const pod of pods) tally.count(pod, sign);
  expect([tally.used.size, tally.waiting.size]).toEqual([0, 0]);
});

/** Tries every way to give these pods nodes. */
function canPack(free, [pod, ...rest]) {
  if (!pod) return true;
  return free.some((room, at) => {
    const left = room.map((amount, resource) => amount - pod[resource]);
    return left.every((amount) => amount >= 0) && canPack(free.with(at, left), rest);
  });
}

test("what an estimate promises can be packed, and for one sort of pod no more can", () => {
  const size = (min, max) => fc.integer({ min, max });
  const rooms = fc.array(fc.tuple(size(0, 6), size(0, 6), size(0, 3)), { maxLength: 3 });
  const parts = fc.array(fc.tuple(size(0, 3), size(0, 3), size(1, 2)), { minLength: 1, maxLength: 3 });
  const property = fc.property(rooms, parts, (free, components) => {
    const nodes = free.map(([cpu, memory, pods], at) => node(`n${at}`, { cpu, memory, pods }));
    const unit = components.map(([cpu, memory, count]) => setOf(podSpec({ cpu, memory }), count));
    const podsOf = (units) => components.flatMap(([cpu, memory, count]) => Array(count * units).fill([cpu, memory, 1]));
    const { fits } = answerFit(nodes, [], { unit });
    expect(canPack(free, podsOf(fits))).toBe(true);
    if (components.length === 1) expect(canPack(free, podsOf(fits + 1))).toBe(false);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
