import { expect, test } from "vitest";
import { manifestsIn } from "../../kube/api/work.ts";
import { InterpreterError } from "../../kube/kinds/failure.ts";
import { podSpecsAt, replicasAt } from "../../kube/kinds/paths.ts";
import { bundle, byWeights, configMap, onClusters, policyFor } from "../../test/support/manifests.ts";
import { MemoryHub } from "../../test/support/memory-hub.ts";
import { allUses, isAmong, specOf } from "../model/work.ts";

const pod = { containers: [{ name: "w", image: "w:1", envFrom: [{ configMapRef: { name: "conf" } }] }] };
const widget = {
  apiVersion: "example.com/v1",
  kind: "Widget",
  metadata: { namespace: "shop", name: "w" },
  spec: { size: 6, other: 1, groups: [{ pod }, { pod }] },
};
const conf = configMap("shop", "conf");
const labelled = (name, labels, namespace = "shop") => ({ ...conf, metadata: { namespace, name, labels } });
const divided = policyFor(widget, { propagateDeps: true, ...byWeights({ a: 1, b: 2 }) });
const counted = replicasAt(["spec", "size"]);
const ANSWERS = { ...counted, podSpecs: podSpecsAt(["spec", "groups", "*", "pod"]) };
const fail = () => {
  throw new InterpreterError({ source: "ResourceInterpreterCustomization w", operation: "Op", line: 7 }, "boom");
};

/** A hub whose Widgets have a rule, and a script that `hub.script` replaces. */
function hubWith(rule, ...objects) {
  const hub = new MemoryHub(widget, conf, ...objects);
  const layers = [{ origin: { type: "rule", name: "w" }, answers: rule }];
  hub.interpreter.addSource(({ kind }) => (kind === "Widget" ? layers : undefined));
  const script = (answers) => {
    layers[1] = { origin: { type: "script", name: "w" }, answers };
    hub.interpreter.changed("Widget.example.com");
    return hub;
  };
  hub.interpreter.changed("Widget.example.com");
  return Object.assign(hub, { script });
}
const worksOf = (hub) => [...hub.worksOf("Widget.example.com/shop/w").values()];
const specs = (hub) => worksOf(hub).map((work) => manifestsIn(specOf(work))[0].spec);

test("a custom kind is divided, overridden in each pod template, and brings its dependencies", () => {
  const imageOverrider = [{ component: "Tag", operator: "replace", value: "2" }];
  const override = {
    apiVersion: "policy.karmada.io/v1alpha1",
    kind: "OverridePolicy",
    metadata: { namespace: "shop", name: "o" },
    spec: { overrideRules: [{ overriders: { imageOverrider } }] },
  };
  const hub = hubWith(ANSWERS, divided, override).settle();
  expect(specs(hub).map(({ size }) => size)).toEqual([2, 4]);
  expect(specs(hub)[0].groups.map((each) => each.pod.containers[0].image)).toEqual(["w:2", "w:2"]);
  expect(hub.where(conf)).toEqual(["a", "b"]);
});

test.each(["replicas", "reviseReplicas", "requirements", "dependencies"])(
  "while %s fails, the Works and their dependencies stay",
  (question) => {
    const hub = hubWith(ANSWERS, divided).settle().report().settle();
    const before = specs(hub);
    hub.script({ [question]: fail }).apply({ ...widget, spec: { ...widget.spec, size: 9 } });
    expect(hub.settle().plan(widget)).toMatchObject({
      action: "hold",
      conditions: [{ type: "Scheduled", reason: "InterpreterFailed", message: expect.stringContaining("line 7") }],
      recheck: { atMs: hub.nowMs + 60_000 },
    });
    expect([specs(hub), hub.where(conf), hub.removed]).toEqual([before, ["a", "b"], []]);
    expect(specs(hub.script({}).settle()).map(({ size }) => size)).toEqual([3, 6]);
  },
);

test("a workload that fails from the start has a binding that says why", () => {
  const hub = hubWith(ANSWERS, divided).script({ replicas: fail }).settle();
  expect(hub.bindingOf("Widget.example.com/shop/w").status.conditions).toMatchObject([{ reason: "InterpreterFailed" }]);
  expect(hub.where(widget)).toEqual([]);
});

test("a count that nothing can set is duplicated as it is, and never divided", () => {
  const hub = hubWith({ replicas: counted.replicas }, divided).settle();
  expect(hub.plan(widget).message).toContain("no rule or script says how to set");
  expect(specs(hub.apply(policyFor(widget, onClusters("a"))).settle())).toEqual([widget.spec]);
});

test("a script's count is not written to a field that it does not read", () => {
  const hub = hubWith(ANSWERS, divided).script({ replicas: ({ spec }) => spec.size + spec.other });
  expect(hub.plan(widget)).toMatchObject({ reason: "InterpreterFailed", message: expect.stringContaining("set one") });
  expect(specs(hub.apply(policyFor(widget, onClusters("a"))).settle())).toEqual([widget.spec]);
});

test("a label selector brings what it matches in the workload's namespace, for as long as it does", () => {
  const labels = { "example.com/for": "w" };
  const [mine, theirs] = [labelled("mine", labels), labelled("mine", labels, "bank")];
  const dependencies = () => [{ apiVersion: "v1", kind: "ConfigMap", labelSelector: { matchLabels: labels } }];
  const hub = hubWith(ANSWERS, divided, mine, theirs).script({ dependencies }).settle();
  expect([mine, theirs, conf].map((each) => hub.where(each))).toEqual([["a", "b"], [], []]);
  expect(isAmong(allUses(worksOf(hub)[0]))(hub.worksOf("ConfigMap/shop/mine").get("a"))).toBe(true);
  expect(hub.apply(labelled("mine", {})).settle().where(mine)).toEqual([]);
});

test("nothing is brought from another namespace", () => {
  const theirs = labelled("keys", {}, "bank");
  const dependencies = () => [{ apiVersion: "v1", kind: "ConfigMap", ...theirs.metadata }];
  const hub = hubWith(ANSWERS, divided, theirs).script({ dependencies }).settle();
  expect(hub.plan(widget).message).toContain("in the namespace bank");
  hub.apply(policyFor(widget, onClusters("a"))).settle();
  expect([hub.where(widget), hub.where(theirs), allUses(worksOf(hub)[0])]).toEqual([["a"], [], []]);
});

test("a Bundle is held while a script fails on one of its objects", () => {
  const pack = bundle("shop", "pack", [widget]);
  const hub = hubWith(ANSWERS, pack, policyFor(pack, onClusters("a"))).settle();
  expect(hub.script({ dependencies: fail }).settle().plan(pack)).toMatchObject({
    reason: "InterpreterFailed",
    message: expect.stringMatching(/Widget shop\/w .*line 7/),
  });
  expect(hub.where(pack)).toEqual(["a"]);
  expect(hub.script({}).plan(pack).action).toBe("sync");
});
