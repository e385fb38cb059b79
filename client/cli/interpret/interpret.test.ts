import { expect, test } from "vitest";
import { crd, deployment } from "../../../test/support/manifests.ts";
import { operationLines } from "./command.ts";
import { askAll } from "./operations.ts";
import { interpreterOf } from "./rules.ts";

const pod = { spec: { containers: [{ resources: { requests: { cpu: "100m" } } }], serviceAccountName: "runner" } };
const herd = (up, leader = "none") => ({
  apiVersion: "example.test/v1",
  kind: "Herd",
  metadata: { namespace: "shop", name: "web" },
  spec: { size: 3, leader, pod },
  status: { up },
});
const rule = {
  apiVersion: "towline.dev/v1alpha1",
  kind: "KindRule",
  metadata: { name: "herd" },
  spec: {
    target: { group: "example.test", kind: "Herd" },
    replicas: ".spec.size",
    pods: [{ template: ".spec.pod" }],
    counters: [".status.up"],
    health: { healthy: "status.up == spec.size" },
  },
};
const scripts = (customizations) => ({
  apiVersion: "config.karmada.io/v1alpha1",
  kind: "ResourceInterpreterCustomization",
  metadata: { name: "herd" },
  spec: { target: { apiVersion: "example.test/v1", kind: "Herd" }, customizations },
});

async function ask(object, given, observed = [object]) {
  const { interpreter } = await interpreterOf(given.map((each) => ({ object: each, origin: "rules.yaml:1" })));
  const operations = askAll(interpreter.rulesOf(object), { object, observed, replicas: 1 });
  return Object.fromEntries(operations.map((each) => [each.operation, each]));
}

test("each operation gives its result and its source", async () => {
  const luaScript = "function Retain(desired, observed) desired.spec.leader = observed.spec.leader return desired end";
  const source = "KindRule herd";
  expect(await ask(herd(0), [rule, scripts({ retention: { luaScript } })], [herd(3, "alpha"), herd(1)])).toMatchObject({
    replicas: { source, result: 3 },
    requirements: { source, result: { resourceRequest: { cpu: "100m" } } },
    reviseReplicas: { source, result: { ".spec.size": 1 } },
    podSpecs: { source, result: [".spec.pod.spec"] },
    dependencies: { source, result: [{ kind: "ServiceAccount", name: "runner" }] },
    retain: { source: "ResourceInterpreterCustomization herd", result: { ".spec.leader": "alpha" } },
    health: { source, result: "Healthy" },
    sumStatus: { source, result: { up: 4 } },
  });
});

test("a built-in kind needs no rules, and a CRD gives its scale", async () => {
  expect((await ask(deployment("shop", "web"), [])).replicas).toMatchObject({ source: "Towline", result: 2 });
  const scaled = crd("Herd", { subresources: { scale: { specReplicasPath: ".spec.size" } } });
  const { replicas, retain } = await ask(herd(0), [scaled]);
  expect([replicas, retain].flatMap(operationLines)).toEqual([
    "  replicas, by CustomResourceDefinition herds.example.test: 3",
    "  retain: nothing answers this",
  ]);
});

test("a script that throws fails its own operation, with its line", async () => {
  const luaScript = "function InterpretHealth(object)\n  return object.status.missing.ready\nend";
  const { health, replicas } = await ask(herd(0), [rule, scripts({ healthInterpretation: { luaScript } })]);
  expect([health.error, replicas.result]).toEqual([expect.stringContaining("line 2"), 3]);
});

test.each([
  [
    scripts({ health: { luaScript: "" } }),
    "rules.yaml:1: ResourceInterpreterCustomization herd: spec.customizations.health is none of",
  ],
  [scripts({ retention: "end" }), "spec.customizations.retention.luaScript is missing"],
  [{ ...rule, spec: {} }, "spec.target.group is missing"],
  [herd(0), "--rules names no KindRule"],
])("bad rules are refused: %#", async (given, message) => {
  await expect(ask(herd(0), [given])).rejects.toThrow(message);
});
