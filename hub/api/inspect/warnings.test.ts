import { expect, test } from "vitest";
import { layerOf } from "../../../kube/kinds/declared/answers.ts";
import { byWeights, configMap, deployment, onClusters, override, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import { explain } from "./explain.ts";

const web = deployment("shop", "web");
const api = deployment("shop", "api");
const policy = policyFor(web, onClusters("a", "b"));
const selecting = (more) => ({ resourceSelectors: [{ apiVersion: "apps/v1", kind: "Deployment", ...more }] });
const rule = (overriders, targetCluster?, more?) =>
  override("shop", "o", { overrideRules: [{ overriders, targetCluster }], ...more });
const tag = { imageOverrider: [{ component: "Tag", operator: "replace", value: "next" }] };
const args = { argsOverrider: [{ containerName: "absent", operator: "add", value: ["-v"] }] };
const nowhere = { labelSelector: { matchLabels: { tier: "edgy" } } };

function explained(object, ...others) {
  const hub = new MemoryHub(object, ...others).settle().report();
  const { warnings, clusters } = explain(hub, hub.template(object), hub.plan(object));
  return { warnings, overridden: clusters.some(({ overrides }) => overrides.length > 0) };
}

test.each([
  ["an override that works", [rule(tag)], undefined, true],
  ["a container that is not there", [rule(args)], "overriders.argsOverrider[0] changed nothing in a, b.", false],
  ["an idle overrider beside one that works", [rule({ ...tag, ...args })], "argsOverrider[0] changed nothing", true],
  [
    "the same edit twice",
    [rule({ imageOverrider: [...tag.imageOverrider, ...tag.imageOverrider] }, { clusterNames: ["b"] })],
    "imageOverrider[1] changed nothing in b.",
    true,
  ],
  [
    "a label that is not there to remove",
    [rule({ annotationsOverrider: [{ operator: "remove", value: { absent: "" } }] })],
    "annotationsOverrider[0] changed nothing",
    false,
  ],
  ["a rule for no cluster", [rule(tag, nowhere)], "spec.overrideRules[0].targetCluster matches no cluster", false],
  ["a rule for a cluster that it is not in", [rule(tag, { clusterNames: ["c"] })], undefined, false],
  ["a misspelt name", [rule(tag, {}, selecting({ name: "wbe" }))], "does not apply: it selects the name wbe", false],
  [
    "another workload's override",
    [rule(tag, {}, selecting({ name: "api" })), api, policyFor(api, {}, "api")],
    undefined,
    false,
  ],
  ["labels that do not match", [rule(tag, {}, selecting(nowhere))], "its labelSelector does not match", false],
  [
    "a policy's selector for nothing",
    [policyFor(web, { resourceSelectors: ["web", "ipa"].flatMap((name) => selecting({ name }).resourceSelectors) })],
    "spec.resourceSelectors[1] matches nothing that is placed",
    false,
  ],
  [
    "an affinity group of no cluster",
    [policyFor(web, { placement: { clusterAffinities: [{ affinityName: "x", ...nowhere }, { affinityName: "y" }] } })],
    "clusterAffinities[0] matches no cluster",
    false,
  ],
  ["weights that all count", [policyFor(web, byWeights({ a: 1, b: 1 }))], undefined, false],
])("what explain warns of: %s", (_name, objects, warning, overridden) => {
  const warnings = warning ? [expect.stringContaining(warning)] : [];
  expect(explained(web, policy, ...objects)).toEqual({ warnings, overridden });
});

test("an image override of an object without containers changed nothing", () => {
  const conf = configMap("shop", "conf");
  expect(explained(conf, policyFor(conf, onClusters("a")), rule(tag))).toEqual({
    warnings: ["OverridePolicy shop/o: spec.overrideRules[0].overriders.imageOverrider[0] changed nothing in a."],
    overridden: false,
  });
});

test.each([
  [{ clusterNames: ["a"] }, []],
  [{ clusterNames: ["aa"] }, ["the stage canary matches no cluster, and is passed over"]],
  [nowhere, ["the stage canary matches no cluster"]],
  [{ clusterNames: ["a", "bb"] }, ["the stage canary names bb, under which no cluster has joined"]],
])("a stage for %j warns of %j", (clusters, expected) => {
  const staged = { ...policyFor(web, { stages: [{ name: "canary", clusters }] }), kind: "RolloutPolicy" };
  expect(explained(web, policy, staged).warnings).toEqual(expected.map((each) => expect.stringContaining(each)));
});

test.each([
  [".spec.template", []],
  [".spec.templte", ["KindRule widgets finds no pod template in it."]],
])("a rule whose pod template is at %s", (template, expected) => {
  const widget = { ...web, apiVersion: "example.com/v1", kind: "Widget" };
  const hub = new MemoryHub(widget, policyFor(widget, onClusters("a")));
  const layer = layerOf({ type: "rule", name: "widgets" }, { pods: [{ template }] });
  hub.interpreter.addSource(({ kind }) => (kind === "Widget" ? layer : undefined));
  expect(explain(hub.settle(), hub.template(widget), hub.plan(widget)).warnings).toEqual(expected);
});

test.each([
  ["a Deployment, whose replicas move", "Deployment", "60", 1, []],
  ["a mistyped time, before any is stuck", "Deployment", "5m", 0, ["is neither a whole number"]],
  ["a StatefulSet that runs", "StatefulSet", "60", 0, []],
  ["a StatefulSet that is stuck", "StatefulSet", "60", 1, ["in a stay there, since lowering a StatefulSet's count"]],
  ["one that was never to move", "StatefulSet", "never", 1, []],
])("the warnings about stuck replicas for %s", (_, kind, seconds, count, expected) => {
  const workload = { ...deployment("shop", "web", 2), kind };
  const packed = policyFor(workload, { placement: { replicaScheduling: { replicaDivisionPreference: "Aggregated" } } });
  packed.metadata.annotations = { "towline.dev/unschedulable-seconds": seconds };
  const hub = new MemoryHub(workload, packed);
  Object.assign(hub.cluster("a").status, {
    apiEnablements: [{ groupVersion: "apps/v1", resources: [{ kind }] }],
    resourceSummary: { allocatable: { pods: 9 } },
  });
  const template = hub.template(workload);
  hub.reconcile(workload).reportStatus(workload, "a", {});
  const [reported] = hub.worksOf(template.identity).get("a").status.manifestStatuses;
  if (count > 0)
    Object.assign(reported, { health: "Unhealthy", causes: [{ reason: "Unschedulable", message: "", count }] });
  expect(explain(hub, template, hub.plan(workload)).warnings).toEqual(
    expected.map((each) => expect.stringContaining(each)),
  );
});
