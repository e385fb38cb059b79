import { expect, test } from "vitest";
import { Annotation, TaintKey } from "../../kube/api/keys.ts";
import { hasUnlistedTasks } from "../../kube/api/scheduling.ts";
import { cluster, mounting } from "../../test/support/hub-objects.ts";
import { byWeights, configMap, deployment, onClusters, override, policyFor } from "../../test/support/manifests.ts";
import { MemoryHub } from "../../test/support/memory-hub.ts";
import { clusterOf } from "../model/work.ts";
import { departuresOf, planRetirement } from "./withdraw.ts";

const web = deployment("shop", "web");
const on = (names, more = {}) => policyFor(web, { ...onClusters(...names), ...more });
const DIRECTLY = { failover: { cluster: { purgeMode: "Directly" } } };
const plaintext = [{ path: "/spec/absent/field", operator: "replace", value: 1 }];
const broken = override("shop", "broken", { overrideRules: [{ overriders: { plaintext } }] });
const toZero = [{ path: "/spec/replicas", operator: "replace", value: 0 }];
const idle = override("shop", "idle", { overrideRules: [{ overriders: { plaintext: toZero } }] });
const [MOVES, WAITS] = [["a PolicyChanged"], ["a PolicyChanged waits"]];

const summary = (departures) =>
  departures.map(
    ({ work, removal, waitsUntil }) => `${clusterOf(work)} ${removal.reason}${waitsUntil ? " waits" : ""}`,
  );
const leaving = (hub) => summary(departuresOf(hub, hub.template(web), hub.plan(web)));

// Each row gives the old policy, the change, and what the members report afterwards. Old copies start healthy.
test.each([
  ["waits for a silent replacement", on("a"), [on("b")], {}, WAITS],
  ["waits for an unhealthy one", on("a"), [on("b")], { b: "Unhealthy" }, WAITS],
  ["goes once that is healthy", on("a"), [on("b")], { b: "Healthy" }, MOVES],
  ["waits for every new one", on("a"), [on("bc")], { b: "Healthy" }, WAITS],
  ["waits for a new one, though an old one serves", on("ab"), [on("bc")], {}, WAITS],
  ["that is unhealthy waits for one to be applied", on("a"), [on("b")], { a: "Unhealthy" }, WAITS],
  ["that is unhealthy waits no longer", on("a"), [on("b")], { a: "Unhealthy", b: "Unhealthy" }, MOVES],
  ["goes where another already serves", on("abc"), [on("bc")], { c: "Unhealthy" }, MOVES],
  ["stays while it is the last that serves", on("ab"), [on("b")], { b: "Unhealthy" }, WAITS],
  [
    "waits until its replicas run elsewhere",
    policyFor(web, byWeights({ a: 1, b: 1 })),
    [policyFor(web, byWeights({ b: 1 }))],
    {},
    WAITS,
  ],
  ["waits for one that runs replicas", on("a"), [on("b"), idle], { b: "Healthy" }, WAITS],
  ["goes first under Directly", on("a"), [on("b", DIRECTLY)], {}, MOVES],
  ["stays even then, if the new one cannot be rendered", on("a"), [on("b", DIRECTLY), broken], {}, WAITS],
  ["is left to the unjoin of its cluster", on("ab"), [cluster("a", { deletionTimestamp: "t" })], {}, []],
])("an old copy %s", (_name, policy, changes, reports, expected) => {
  const hub = new MemoryHub(web, policy).settle().report();
  hub.apply(...changes).settle();
  for (const [name, health] of Object.entries(reports)) hub.report(health, name);
  expect(leaving(hub)).toEqual(expected);
});

const moving = () => new MemoryHub(web, on("a")).settle().report().apply(on("b")).settle();
const lost = { ...cluster("b"), status: { ...cluster("b").status, conditions: [] } };

test.each([
  ["the edit is undone", (hub) => hub.apply(on("a")).settle(), ["b PolicyChanged"]],
  ["the replacement's cluster is lost", (hub) => hub.report().apply(lost), WAITS],
  ["the replacement is out of date", (hub) => hub.report().apply(deployment("shop", "web", 2, "web:2")), WAITS],
  ["the binding is lost", (hub) => hub.loseBinding(web), WAITS],
  ["both binding and policy go", (hub) => hub.loseBinding(web).delete(on("b")), WAITS],
  ["both go, and the replacement serves", (hub) => hub.loseBinding(web).delete(on("b")).report(), MOVES],
  ["the policy goes", (hub) => hub.delete(on("b")), WAITS],
  ["the policy goes, and the replacement serves", (hub) => hub.delete(on("b")).report(), MOVES],
])("in the middle of a move, %s", (_name, change, expected) => {
  expect(leaving(change(moving()))).toEqual(expected);
});

test("a held copy shows in a condition, with the way out", () => {
  expect(moving().plan(web).conditions).toContainEqual(
    expect.objectContaining({ type: "WithdrawalHeld", message: expect.stringMatching(/stays in a .*towline confirm/) }),
  );
});

test("a departure carries what the policy says of retaining now", () => {
  const policy = on("b");
  policy.metadata.annotations = { [Annotation.retain]: "true" };
  expect(moving().apply(policy).plan(web).withdraw).toMatchObject([{ retain: "true" }]);
});

test.each([
  ["Deleted", ["a Deleted waits", "b Deleted"], false],
  ["NamespaceDeleted", ["a NamespaceDeleted waits", "b NamespaceDeleted"], false],
  ["Orphaned", ["a Orphaned", "b Orphaned"], true],
])("a dependency's template is gone: %s", (reason, expected, preserve) => {
  const conf = configMap("shop", "conf");
  const own = policyFor(conf, onClusters("a", "b"), "own");
  const hub = new MemoryHub(conf, own, mounting("web", conf), on("a", { propagateDeps: true })).settle();
  const departures = planRetirement(hub, "ConfigMap/shop/conf", () => ({ removal: { reason } }));
  expect(summary(departures)).toEqual(expected);
  expect(departures).toMatchObject([{ preserve }, { preserve }]);
});

const many = Array.from({ length: 300 }, (_, at) => `edge-${at}`);

test("a move out of many clusters lists a hundred tasks, and every copy waits", () => {
  const hub = new MemoryHub(...many.map((name) => cluster(name)), web, on(many)).settle().report();
  const { binding, withdraw } = hub.apply(on("a")).settle().plan(web);
  expect([binding.spec.gracefulEvictionTasks.length, hasUnlistedTasks(binding.spec)]).toEqual([100, true]);
  expect(withdraw.filter(({ waitsUntil }) => waitsUntil)).toHaveLength(300);
  expect(hub.report().confirm().settle().where(web)).toEqual(["a"]);
});

test("a drain's tasks do not grow with the fleet", () => {
  const divided = policyFor(web, { placement: { replicaScheduling: { replicaSchedulingType: "Divided" } } });
  const hub = new MemoryHub(...many.map((name) => cluster(name)), deployment("shop", "web", 600), divided).settle();
  hub.apply(cluster("a", {}, { taints: [{ key: TaintKey.drain, effect: "NoExecute" }] }));
  const tasks = hub.plan(web).binding.spec.gracefulEvictionTasks;
  expect(tasks).toMatchObject([{ fromCluster: "a", reason: "Drained" }]);
  expect(JSON.stringify(tasks).length).toBeLessThan(300);
});

const drainedA = cluster("a", {}, { taints: [{ key: TaintKey.drain, effect: "NoExecute" }] });

test("a drained copy goes once any other serves, and comes back after the drain", () => {
  const hub = new MemoryHub(web, on("abc")).settle().report("Unhealthy").apply(drainedA).settle();
  expect(hub.where(web)).toEqual(["a", "b", "c"]);
  expect(hub.report("Healthy", "c").settle().where(web)).toEqual(["b", "c"]);
  expect(hub.apply(cluster("a")).settle().where(web)).toEqual(["a", "b", "c"]);
});

const lostA = { ...cluster("a"), status: { ...cluster("a").status, conditions: [] } };
const split = (weights) => policyFor(web, { ...byWeights(weights), ...DIRECTLY });

test.each([
  ["a new copy waits for the old one", on("a"), [on("b", DIRECTLY)], ["b"]],
  ["a copy that is there already does not", on("ab"), [on("bc", DIRECTLY)], ["c"]],
  ["more replicas wait", split({ a: 1, b: 1 }), [split({ b: 1 })], ["b"]],
  ["nothing waits for a cluster that is not Ready", on("a"), [lostA, on("b", DIRECTLY)], []],
  ["nothing waits for a copy that waits itself", on("a"), [on("b")], []],
])("one at a time: %s", (_name, policy, changes, waiting) => {
  const hub = new MemoryHub(web, policy).settle().report();
  hub.apply(...changes).settle();
  expect([...(hub.plan(web).deferred?.keys() ?? [])]).toEqual(waiting);
  expect(hub.report().confirm().settle().plan(web).deferred).toBeUndefined();
  expect(hub.where(web)).toEqual(expect.arrayContaining(waiting));
});

test("one at a time: a new copy waits for an unjoin to remove the old one", () => {
  const groups = ["a", "b"].map((name) => ({ affinityName: name, clusterNames: [name] }));
  const hub = new MemoryHub(web, policyFor(web, { placement: { clusterAffinities: groups }, ...DIRECTLY })).settle();
  hub.apply(cluster("a", { deletionTimestamp: "t" })).settle();
  expect([hub.where(web), [...hub.plan(web).deferred.keys()]]).toEqual([["a"], ["b"]]);
});

const failing = { placement: { spreadConstraints: [{ maxGroups: 1 }] }, ...DIRECTLY };

test.each([
  ["cannot be rendered", broken],
  ["is suspended", policyFor(web, { ...failing, suspension: { dispatching: true } })],
])("one at a time: a drained copy stays while the new one %s", (_name, obstacle) => {
  const hub = new MemoryHub(web, policyFor(web, failing)).settle().report();
  const [old] = hub.where(web);
  hub.apply(obstacle, cluster(old, {}, drainedA.spec)).settle();
  expect(hub.where(web)).toContain(old);
  expect(hub.delete(broken).apply(policyFor(web, failing)).settle().where(web)).not.toContain(old);
});
