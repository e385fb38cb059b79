import { expect, test } from "vitest";
import { replicaRequests } from "./components.ts";
import { InterpreterError } from "./failure.ts";
import { Interpreter } from "./interpreter.ts";
import { podSpecsAt, replaceWith, replicasAt } from "./paths.ts";
import { phaseOf } from "./phases.ts";
import { formatAmounts } from "./requests.ts";
import { usageOf } from "./usage.ts";

const layer = (type, answers) => ({ origin: { type, name: "w" }, answers });
const pod = (cpu, name) => ({
  containers: [{ resources: { requests: { cpu } }, envFrom: [{ secretRef: { name } }] }],
});
const widget = {
  apiVersion: "example.com/v1",
  kind: "Widget",
  metadata: { namespace: "shop", name: "w" },
  spec: { size: 3, groups: [{ pod: pod("1", "a") }, {}, { pod: pod("2", "a") }] },
};
const pods = { podSpecs: podSpecsAt(["spec", "groups", "*", "pod"]) };
const secret = (name) => ({ apiVersion: "v1", kind: "Secret", namespace: "shop", name });

function rulesWith(layers, type = widget) {
  const interpreter = new Interpreter();
  interpreter.addSource(() => layers);
  expect(interpreter.rulesOf(type)).toBe(interpreter.rulesOf(type));
  return interpreter.rulesOf(type);
}

test("each question goes to the strongest layer that answers it", () => {
  const rules = rulesWith([
    layer("crd", replicasAt(["spec", "size"])),
    layer("shipped", { ...pods, health: () => "Unhealthy" }),
    layer("script", { health: () => "Healthy" }),
    layer("rule", { health: () => "Progressing" }),
  ]);
  expect([rules.health(widget), rules.replicas(widget)]).toEqual(["Healthy", 3]);
  expect(rules.origins).toMatchObject({ health: { type: "script" }, podSpecs: { type: "shipped" } });
  expect([rules.reviseReplicas(widget, 5).spec.size, widget.spec.size]).toEqual([5, 3]);
  expect(phaseOf(rules)).toBe("rest");
});

test.each([
  ["rule", ["a", "b"]],
  ["script", ["b"]],
])("what a %s lists, over pod templates, gives %j", (type, names) => {
  const rules = rulesWith([layer("shipped", pods), layer(type, { dependencies: () => [secret("b")] })]);
  expect(rules.dependencies(widget)).toEqual(names.map(secret));
});

test("a script takes no dependency from a built-in kind", () => {
  const bare = { ...widget, apiVersion: "v1", kind: "Pod", spec: pod("1", "a") };
  const rules = rulesWith([layer("script", { dependencies: () => [secret("b")] })], bare);
  expect(rules.dependencies(bare)).toEqual([secret("a"), secret("b")]);
});

test.each([
  { kind: "Gadget" },
  { apiVersion: "example.com/v2" },
  { metadata: { namespace: "bank", name: "w" } },
  { metadata: { namespace: "shop", name: "x" } },
  { metadata: undefined },
])("a script may not give %j", (change) => {
  const reviseReplicas = (object) => ({ ...object, ...change });
  const retain = (object) => replaceWith(object, reviseReplicas(object));
  const rules = rulesWith([layer("script", { reviseReplicas, retain })]);
  expect(() => rules.reviseReplicas(widget, 1)).toThrow(/may not change/);
  expect(() => rules.retain(structuredClone(widget), widget)).toThrow(InterpreterError);
});

const counted = () => [
  { name: "a", replicas: 1, podSpec: ["spec", "groups", "0", "pod"] },
  { name: "b", replicas: 4, podSpec: ["spec", "groups", "2", "pod"] },
];

test.each([
  ["pod templates that share a count", [layer("rule", pods)], "2", { pods: "6", "requests.cpu": "9" }],
  ["components", [layer("rule", { ...pods, components: counted })], "2", { pods: "5", "requests.cpu": "9" }],
  [
    "a script over components",
    [
      layer("rule", { ...pods, components: counted }),
      layer("script", { requirements: () => ({ resourceRequest: { cpu: "5" } }) }),
    ],
    "5",
    { pods: "3", "requests.cpu": "15" },
  ],
])("needs and quota follow from %s", (_, layers, cpu, usage) => {
  const rules = rulesWith([layer("crd", replicasAt(["spec", "size"])), ...layers]);
  expect(formatAmounts(replicaRequests(widget, rules))).toEqual({ cpu });
  expect(formatAmounts(usageOf(widget, rules))).toMatchObject(usage);
});
