import * as fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { identityOf, refOf } from "../../kube/meta/objects.ts";
import { cluster } from "../../test/support/hub-objects.ts";
import { deployment, policyFor } from "../../test/support/manifests.ts";
import { MemoryHub } from "../../test/support/memory-hub.ts";
import { answerFit, node, podSpec } from "../../test/support/nodes.ts";
import { describeEstimate } from "../model/estimate.ts";
import { ESTIMATES } from "../timings.ts";
import { Estimates, Inquiry } from "./estimates.ts";

const DYNAMIC = { replicaScheduling: { weightPreference: { dynamicWeight: "AvailableReplicas" } } };
const PACKED = { replicaScheduling: { replicaDivisionPreference: "Aggregated" } };
const idOf = (object) => identityOf(refOf(object));

function sized(name, replicas, cpu) {
  const web = deployment("shop", name, replicas);
  web.spec.template.spec = podSpec({ cpu });
  return web;
}

/** A hub whose clusters have nodes with these free cores, and whose agents count with the real estimator. */
function fleet(cores) {
  const hub = new MemoryHub();
  for (const [name, each] of Object.entries(cores)) {
    const member = cluster(name);
    member.status.resourceSummary = { allocatable: { cpu: each.reduce((a, b) => a + b, 0), pods: 999 } };
    hub.apply(member);
  }
  const estimates = new Estimates(hub);
  const answer = async (name, question) =>
    answerFit(
      (cores[name] ?? []).map((cpu, at) => node(`n${at}`, { cpu })),
      [],
      question,
    );
  const ask = vi.fn(answer);
  estimates.askAgent = ask;
  Object.assign(hub, { estimates });
  const shares = (object) => {
    const { clusters } = hub.bindingOf(idOf(object)).spec;
    return clusters && Object.fromEntries(clusters.map(({ name, replicas }) => [name, replicas]));
  };
  /** As the propagator does it. */
  const place = async (object, placement = DYNAMIC) => {
    hub.apply(object, policyFor(object, { placement }, object.metadata.name));
    for (const inquiry = new Inquiry(idOf(object)); ; await estimates.gather(inquiry)) {
      const plan = estimates.during(inquiry, () => hub.plan(object));
      if (inquiry.lacking.size > 0) continue;
      estimates.reserve(inquiry, plan.binding.spec.clusters);
      hub.reconcile(object, plan);
      return shares(object);
    }
  };
  const explain = async (object, name) => {
    const inquiry = new Inquiry(idOf(object), true);
    await estimates.settle(inquiry, () => hub.plan(object));
    const estimate = inquiry.read.get(name);
    return describeEstimate(estimate, estimate.unit.isWhole);
  };
  return { hub, estimates, ask, place, explain };
}

afterEach(() => void vi.useRealTimers());

test("a fragmented cluster is passed over, and explain says what ran out", async () => {
  const { place, explain } = fleet({ a: Array(20).fill(1), b: [12] });
  const web = sized("web", 2, 4);
  expect(await place(web)).toEqual({ b: 2 });
  expect(await explain(web, "a")).toBe("it has room for no more replicas (cpu ran out)");
  expect(await explain(web, "b")).toBe("it has room for 1 more replica (cpu ran out)");
});

test("each cluster is asked about the pods that its overrides give it", async () => {
  const { hub, place } = fleet({ a: [2, 2], b: [2, 2] });
  const path = "/spec/template/spec/containers/0/resources/requests/cpu";
  const overriders = { plaintext: [{ path, operator: "replace", value: "2" }] };
  hub.apply({
    apiVersion: "policy.karmada.io/v1alpha1",
    kind: "OverridePolicy",
    metadata: { namespace: "shop", name: "smaller" },
    spec: { overrideRules: [{ targetCluster: { clusterNames: ["b"] }, overriders }] },
  });
  expect(await place(sized("web", 2, 4))).toEqual({ b: 2 });
  expect(await place(sized("next", 1, 4))).toBeUndefined();
});

test("a workload whose terms are too long for the stream goes by the sum", async () => {
  const { place, ask } = fleet({ a: [4] });
  const web = sized("web", 1, 1);
  web.spec.template.spec.tolerations = Array(5_000).fill({ key: "a-key", operator: "Exists" });
  expect(await place(web)).toEqual({ a: 1 });
  expect(ask).not.toHaveBeenCalled();
});

test("nobody is asked about a workload that is duplicated, has its place, or shrinks", async () => {
  const { place, ask } = fleet({ a: [8], b: [8] });
  await place(sized("copy", 2, 1), { spreadConstraints: [{ maxGroups: 1 }] });
  expect(ask).not.toHaveBeenCalled();
  await place(sized("web", 4, 1));
  ask.mockClear();
  vi.setSystemTime(Date.now() + 60_000);
  expect(await place(sized("web", 4, 1))).toEqual({ a: 2, b: 2 });
  expect(await place(sized("web", 2, 1))).toEqual({ a: 1, b: 1 });
  expect(ask).not.toHaveBeenCalled();
});

test("a burst shares one question for each cluster, and does not count room twice", async () => {
  const { place, ask } = fleet({ a: [8], b: [4] });
  const placed = await Promise.all(["p", "q", "r", "s"].map((name) => place(sized(name, 1, 4), PACKED)));
  expect(placed.map((each) => Object.keys(each ?? {}).join()).sort()).toEqual(["", "a", "a", "b"]);
  expect(ask.mock.calls.map(([name]) => name).sort()).toEqual(["a", "b", "c"]);
});

test("small pods that were just placed do not turn away a large one that fits beside them", async () => {
  const { place } = fleet({ a: [8] });
  const placed = await Promise.all([place(sized("small", 10, "100m")), place(sized("large", 1, 4))]);
  expect(placed).toEqual([{ a: 10 }, { a: 1 }]);
});

test.each([
  ["its pods exist", ({ hub }) => hub.report("Healthy")],
  ["it is deleted", ({ estimates }, web) => estimates.release(idOf(web))],
  ["time has passed", () => vi.setSystemTime(Date.now() + ESTIMATES.arrivalMs)],
])("the hub stops holding a workload's room once %s", async (_, happen) => {
  const rig = fleet({ a: [4] });
  const web = sized("web", 1, 4);
  await rig.place(web);
  expect(await rig.place(sized("next", 1, 3))).toBeUndefined();
  happen(rig, web);
  vi.setSystemTime(Date.now() + ESTIMATES.freshMs);
  expect(await rig.place(sized("next", 1, 3))).toEqual({ a: 1 });
});

test("a cluster that cannot be asked goes by its sum, less what was just placed, and says so", async () => {
  const { place, explain, ask } = fleet({ a: Array(10).fill(1) });
  ask.mockRejectedValue(new Error("the agent is too old for fit calls; upgrade it"));
  const web = sized("web", 2, 4);
  expect(await place(web)).toEqual({ a: 2 });
  expect(await place(sized("next", 1, 4))).toBeUndefined();
  expect(await explain(web, "a")).toMatch(/no more replicas \(cpu ran out\), going by the sum .* too old/);
});

test.each([
  ["is not Ready", ({ hub }) => Object.assign(hub.cluster("a").status.conditions[0], { status: "Unknown" })],
  ["gives no count", ({ ask }) => ask.mockRejectedValue(new Error("the agent is not connected"))],
])("a workload that waits for room does not go to a cluster because it %s", async (_, silence) => {
  const rig = fleet({ a: Array(10).fill(1) });
  const web = sized("web", 1, 4);
  expect(await rig.place(web)).toBeUndefined();
  silence(rig);
  for (let retry = 0; retry < 3; retry++) {
    vi.setSystemTime(Date.now() + ESTIMATES.retryMs);
    expect(await rig.place(web)).toBeUndefined();
  }
  expect(await rig.explain(web, "a")).toMatch(/no more replicas \(cpu ran out\), going by its agent's last count/);
});

test("the last count is dropped once an agent that no longer counts reports another sum", async () => {
  const { hub, place, ask } = fleet({ a: Array(10).fill(1) });
  const web = sized("web", 1, 4);
  await place(web);
  ask.mockRejectedValue(new Error("the agent is too old for fit calls; upgrade it"));
  vi.setSystemTime(Date.now() + ESTIMATES.retryMs);
  expect(await place(web)).toBeUndefined();
  hub.cluster("a").status.resourceSummary.allocatable.cpu = 18;
  expect(await place(web)).toEqual({ a: 1 });
});

test("an agent that lets one question time out is not waited for again", async () => {
  const { place, ask } = fleet({ a: [8] });
  const timeout = vi.spyOn(AbortSignal, "timeout").mockReturnValue(AbortSignal.abort());
  ask.mockRejectedValue(new Error("aborted"));
  await place(sized("web", 1, 1));
  timeout.mockRestore();
  ask.mockClear();
  expect(await place(sized("next", 1, 2))).toEqual({ a: 1 });
  expect(ask).not.toHaveBeenCalled();
});

test("a hub that has just started waits for its agents to dial", async () => {
  const { hub, place, ask } = fleet({ a: Array(20).fill(1), b: [8] });
  hub.clock = () => ({ nowMs: hub.nowMs, judgingFromMs: 0, leadingSinceMs: Date.now() });
  ask.mockRejectedValueOnce(new Error("the agent is not connected"));
  expect(await place(sized("web", 2, 4))).toEqual({ b: 2 });
});

test("each affinity group is asked in its turn", async () => {
  const { place } = fleet({ a: Array(20).fill(1), b: [2, 2, 2], c: [4] });
  const clusterAffinities = ["a", "b", "c"].map((name) => ({ affinityName: name, clusterNames: [name] }));
  expect(await place(sized("web", 1, 4), { ...PACKED, clusterAffinities })).toEqual({ c: 1 });
});

test("a workload of several components goes where they fit together, and stays there", async () => {
  const { hub, place, explain, ask } = fleet({ a: [4, 1, 1, 1, 1, 1], b: [4, 4], c: [4] });
  const part = (name, replicas, cpu) => ({ name, replicas, replicaRequirements: { resourceRequest: { cpu } } });
  const answers = { components: () => [part("head", 1, "3"), part("workers", 2, "2")] };
  const layer = { origin: { type: "rule", name: "w" }, answers };
  hub.interpreter.addSource(({ kind }) => (kind === "Widget" ? layer : undefined));
  hub.interpreter.changed("Widget.example.com");
  const widget = (name) => ({ apiVersion: "example.com/v1", kind: "Widget", metadata: { namespace: "shop", name } });
  const one = { spreadConstraints: [{ maxGroups: 1 }] };

  expect(Object.keys(await place(widget("w"), one))).toEqual(["b"]);
  expect(await explain(widget("w"), "a")).toMatch(/no more sets of its components \(for workers, cpu ran out\)/);
  expect(await place(widget("second"), one)).toBeUndefined();
  ask.mockClear();
  expect(Object.keys(await place(widget("w"), one))).toEqual(["b"]);
  expect(ask).not.toHaveBeenCalled();
});

/** Tries every way to give pods of these sizes nodes. */
function canPack(free, [pod, ...rest]) {
  const fitsOn = (room, at) => free.indexOf(room) === at && room >= pod && canPack(free.with(at, room - pod), rest);
  return pod === undefined || free.some(fitsOn);
}

test("no burst of plans gives a cluster more than its nodes can hold", async () => {
  const size = (max) => fc.integer({ min: 1, max });
  const nodes = fc.array(size(8), { maxLength: 3 });
  const workloads = fc.array(fc.tuple(size(3), size(4), fc.constantFrom(DYNAMIC, PACKED)), {
    minLength: 1,
    maxLength: 5,
  });
  let placedPods = 0;
  const property = fc.asyncProperty(fc.record({ a: nodes, b: nodes }), workloads, async (cores, wanted) => {
    const { place } = fleet(cores);
    const placed = await Promise.all(wanted.map(([count, cpu, how], at) => place(sized(`w${at}`, count, cpu), how)));
    for (const [name, free] of Object.entries(cores)) {
      const pods = placed.flatMap((shares, at) => Array(shares?.[name] ?? 0).fill(wanted[at][1]));
      placedPods += pods.length;
      expect(canPack(free, pods.toSorted().toReversed())).toBe(true);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 80 });
  expect(placedPods).toBeGreaterThan(80);
});
