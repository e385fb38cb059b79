import { expect, test } from "vitest";
import { TaintKey } from "../../../kube/api/keys.ts";
import { cluster } from "../../../test/support/hub-objects.ts";
import { byWeights, deployment, onClusters, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import { placeByPolicy } from "./place.ts";

const web = deployment("shop", "web");
const policy = (spec, name?) => policyFor(web, spec, name);
const labels = { live: "yes" };
const LABELLED = { placement: { clusterAffinity: { labelSelector: { matchLabels: labels } } } };
const EVEN = byWeights({ a: 1, b: 1 });
const LAZY = { activationPreference: "Lazy" };
const group = (name) => ({ affinityName: name, clusterNames: [name] });
const GROUPS = { placement: { clusterAffinities: [group("a"), group("b")] } };
const tainted = (key, effect) =>
  cluster("a", { labels }, { taints: [{ key, effect, timeAdded: "2020-01-01T00:00:00Z" }] });
const cordoned = tainted(TaintKey.cordon, "NoSchedule");

const running = (...objects) =>
  new MemoryHub(cluster("a", { labels }), cluster("b", { labels }), ...objects, web).settle();

function schedule(hub) {
  const template = hub.template(web);
  const input = { hub, template, policy: hub.policies("shop").at(-1), current: hub.bindingOf(template.identity) };
  const { spec, dropped = [] } = placeByPolicy(input);
  const why = [...dropped].map(([name, { reason, cause }]) => [name, reason, cause?.name].join(" ").trim());
  return [spec.clusters?.map(({ name }) => name).join(""), ...why];
}

test.each([
  ["nothing", onClusters("a", "b"), [], ["ab"]],
  ["a misspelt name", onClusters("a", "b"), [policy(onClusters("a", "bb"))], ["a", "b PolicyChanged policy"]],
  ["a policy that fits no cluster", onClusters("a"), [policy(onClusters("aa"))], ["a"]],
  ["another policy", onClusters("a"), [policy(onClusters("b"), "next")], ["b", "a PolicyChanged next"]],
  ["a cluster's label", LABELLED, [cluster("b")], ["a", "b ClusterChanged b"]],
  ["a label, with scaling", LABELLED, [cluster("b"), deployment("shop", "web", 3)], ["a", "b ClusterChanged b"]],
  [
    "a weight, with scaling",
    EVEN,
    [policy(byWeights({ a: 1 })), deployment("shop", "web", 1)],
    ["a", "b PolicyChanged policy"],
  ],
  ["scaling", byWeights({ a: 2, b: 1 }), [deployment("shop", "web", 1)], ["a", "b Scaled"]],
  ["scaling to zero", EVEN, [deployment("shop", "web", 0)], ["ab"]],
  ["a cordon", EVEN, [cordoned], ["ab"]],
  ["a drain", EVEN, [tainted(TaintKey.drain, "NoExecute")], ["b", "a Evicted"]],
  [
    "an edit during a drain",
    EVEN,
    [tainted(TaintKey.drain, "NoExecute"), policy(byWeights({ a: 1, c: 1 }))],
    ["c", "a Evicted", "b PolicyChanged policy"],
  ],
  ["a lazy policy's edit", { ...LAZY, ...onClusters("a") }, [policy({ ...LAZY, ...onClusters("b") })], ["a"]],
  [
    "a lazy policy's edit, and then the template's",
    { ...LAZY, ...onClusters("a") },
    [policy({ ...LAZY, ...onClusters("b") }), deployment("shop", "web", 2, "web:2")],
    ["b", "a PolicyChanged policy"],
  ],
])("what follows from %s", (_name, spec, changes, expected) => {
  expect(schedule(running(policy(spec)).apply(...changes))).toEqual(expected);
});

test("an edit that fits a cluster only later is still the policy's doing", () => {
  const hub = running(policy(onClusters("a")))
    .apply(policy(onClusters("d")))
    .settle();
  expect(schedule(hub.apply(cluster("d")))).toEqual(["d", "a PolicyChanged policy"]);
});

test("a binding that is made again keeps its second-choice cluster", () => {
  const hub = running(cordoned, policy(GROUPS)).apply(cluster("a")).loseBinding(web);
  expect(schedule(hub)).toEqual(["b"]);
});

const groups = (...clusterAffinities) => policy({ placement: { clusterAffinities } });
const LIVE = { affinityName: "live", labelSelector: { matchLabels: labels }, exclude: ["b"] };
const oneOf = (...clusterNames) =>
  policy({ placement: { clusterAffinity: { clusterNames }, spreadConstraints: [{ maxGroups: 1 }] } });
const [unlabelled, relabelled] = [cluster("a"), cluster("a", { labels })];

// Each change is carried out before the next. The last column has the clusters whose copies are not leaving.
test.each([
  ["a label that is put back", [groups(LIVE, group("b")), unlabelled, relabelled], "a"],
  [
    "a label that is put back on a drained cluster",
    [groups(LIVE, group("b")), unlabelled, tainted(TaintKey.drain, "NoExecute")],
    "b",
  ],
  ["a name that is corrected", [oneOf("a"), oneOf("a", "b"), oneOf("typo", "b"), oneOf("a", "b")], "a"],
  ["the other name that is corrected", [oneOf("b"), oneOf("a", "b"), oneOf("a", "typo"), oneOf("a", "b")], "b"],
  ["a new order of groups", [groups(group("a"), group("b")), groups(group("b"), group("a"))], "b"],
  [
    "a group that returns in second place",
    [groups(group("a")), groups(group("b")), groups(group("b"), group("a"))],
    "b",
  ],
])("while old copies are held, what follows from %s", (_name, changes, expected) => {
  const hub = running();
  for (const change of changes) hub.apply(change).settle().report().settle();
  expect([...hub.plan(web).works.keys()].join("")).toBe(expected);
});

test.each([
  ["Indexed", EVEN, undefined, /Indexed Job cannot be divided/],
  ["Indexed", { placement: { ...EVEN.placement, spreadConstraints: [{ maxGroups: 1 }] } }, 1, /is scheduled/],
  ["Indexed", onClusters("a", "b"), 2, /is scheduled/],
  ["NonIndexed", EVEN, 2, /is scheduled/],
])("a Job that is %s is never divided so that indexes are lost (%#)", (completionMode, spec, count, message) => {
  const job = { ...web, apiVersion: "batch/v1", kind: "Job", spec: { completionMode, parallelism: 2, completions: 4 } };
  const { binding, conditions } = new MemoryHub(job, policyFor(job, spec)).plan(job);
  expect(binding.spec.clusters?.length).toBe(count);
  expect(conditions[0].message).toMatch(message);
});

const jobWith = (spec, status = {}) => ({ ...web, apiVersion: "batch/v1", kind: "Job", spec, status });

test.each([
  ["divided", EVEN, [1, 1]],
  ["duplicated", {}, [9, 9, 9]],
])("a %s Job of 2 completions and a parallelism of 9 has no empty part", (_, spec, shares) => {
  const job = jobWith({ parallelism: 9, completions: 2 });
  const { binding } = new MemoryHub(job, policyFor(job, spec)).plan(job);
  expect(binding.spec.clusters.map(({ replicas }) => replicas)).toEqual(shares);
});

test.each([
  ["Complete", "abc"],
  ["Failed", "abc"],
  ["FailureTarget", "abc"],
  ["Suspended", "abcd"],
])("when a cluster joins, a Job that is %s is in %s", (type, expected) => {
  const job = jobWith({ parallelism: 1 });
  const hub = new MemoryHub(job, policyFor(job, {})).reconcile(job);
  hub.apply({ ...job, status: { conditions: [{ type, status: "True" }] } }).apply(cluster("d"));
  expect([...hub.plan(job).works.keys()].join("")).toBe(expected);
});
