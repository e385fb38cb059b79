import { describe, expect, test, vi } from "vitest";
import { SCRIPT_FUNCTIONS } from "../../api/customization.ts";
import { InterpreterError } from "../failure.ts";
import { loadScripts } from "./load.ts";
import { LIMITS, Sandbox } from "./sandbox.ts";
import { Scripts } from "./scripts.ts";
import { loadWasm } from "./wasm.ts";

const sandbox = new Sandbox(await loadWasm(), { ...LIMITS, timeMs: 15_000 });
const scripts = new Scripts(sandbox);

/** Each script is the body of its function, whose arguments are `a` and `b`. */
function customization(name: string, bodies: Record<string, string>) {
  const fields = Object.entries(bodies).map(([field, body]) => [
    field,
    { luaScript: body && `function ${SCRIPT_FUNCTIONS[field]}(a, b)\n${body}\nend` },
  ]);
  return { metadata: { name }, spec: { customizations: Object.fromEntries(fields) } };
}
const rulesOf = (bodies: Record<string, string>) => scripts.compile(customization("widgets", bodies)).rules;
const widget = (more = {}) => ({
  apiVersion: "example.com/v1",
  kind: "Widget",
  metadata: { namespace: "shop", name: "web", generation: 2 },
  spec: { size: 3, volumes: [], extra: {} },
  ...more,
});

test("the engine is loaded once", async () => expect(await loadScripts()).toBe(await loadScripts()));

test("reads and revises replicas", () => {
  const rules = rulesOf({
    replicaResource: "return a.spec.size / 2, { resourceRequest = { cpu = 0.5, memory = '1Gi' }, nodeClaim = {} }",
    componentResource: "return { { name = 'worker', replicas = a.spec.size } }",
    replicaRevision: "a.spec.size = b return a",
  });
  const object = widget();
  expect(rules.replicas(object)).toBe(1);
  expect(rules.requirements(object)).toEqual({ resourceRequest: { cpu: "0.5", memory: "1Gi" } });
  expect(rules.components(object)).toEqual([{ name: "worker", replicas: 3 }]);
  expect(rules.reviseReplicas(object, 0).spec).toEqual({ size: 0, volumes: [], extra: {} });
  expect(object).toEqual(widget());
});

test("retains in place, and not at all if the script fails", () => {
  const rules = rulesOf({ retention: "a.spec.size = b.spec.size a.spec.extra = b.spec.extra.x return a" });
  const manifest = widget();
  expect(() => rules.retain(manifest, widget({ spec: { size: 9 } }))).toThrow("Retain, line 2: attempt to index");
  expect(manifest).toEqual(widget());
  rules.retain(manifest, widget({ spec: { size: 9, extra: {} } }));
  expect(manifest.spec).toEqual({ size: 9, volumes: [] });
});

test.each([
  [{ ok: true, observedGeneration: 2 }, "Healthy"],
  [{ ok: false }, "Unhealthy"],
  [{ ok: true, observedGeneration: 1 }, "Progressing"],
  [undefined, "Progressing"],
])("the status %j is %s", (status, health) => {
  expect(rulesOf({ healthInterpretation: "return a.status ~= nil and a.status.ok" }).health(widget({ status }))).toBe(
    health,
  );
});

describe("AggregateStatus", () => {
  const members = [
    { cluster: "east", health: "Healthy", applied: true, status: { ready: 2 } },
    { cluster: "west", health: "Progressing", applied: false, appliedMessage: "no room", status: {} },
  ];
  const input = {
    template: widget(),
    previous: {},
    members,
    observedGeneration: 4,
    current: true,
    now: "2026-03-04T05:06:07Z",
  };
  const sum = (body: string, more = {}) =>
    rulesOf({ statusAggregation: `${body} return a` }).sumStatus({ ...input, ...more });

  test("is given Karmada's items, or nil for none", () => {
    expect(sum("a.status = { items = b }").items).toEqual([
      { clusterName: "east", health: "Healthy", applied: true, status: { ready: 2 } },
      { clusterName: "west", health: "Unhealthy", appliedMessage: "no room" },
    ]);
    expect(sum("a.status = { none = b == nil }", { members: [] })).toEqual({ none: true });
  });

  test("sees only a generation that every target has observed", () => {
    const body = "a.status = { seen = a.metadata.generation, sent = b[1].status.resourceTemplateGeneration }";
    expect(sum(body)).toEqual({ seen: 4, sent: 4 });
    expect(sum(body, { current: false, observedGeneration: 3, generation: 4 })).toEqual({ seen: 3 });
  });

  test("does not change a status only to stamp it with the time", () => {
    const body = "a.status = { list = { { ready = b[1].status.ready, at = os.date('!%Y-%m-%dT%H:%M:%SZ') } } }";
    const stamped = (ready: number) => ({ list: [{ ready, at: "2026-01-01T00:00:00Z" }] });
    expect(sum(body, { previous: stamped(2) })).toEqual(stamped(2));
    expect(sum(body, { previous: stamped(1) })).toEqual({ list: [{ ready: 2, at: input.now }] });
  });
});

test.each([
  ["replicaResource", "replicas", "nil", "the number of replicas must be a number, but is nil"],
  ["replicaResource", "replicas", "-1", "must lie between 0 and"],
  ["replicaResource", "replicas", "1, 'big'", "the requirements must be a table of fields, but is a string"],
  [
    "replicaResource",
    "replicas",
    "1, { resourceRequest = { cpu = 'lots' } }",
    "resourceRequest.cpu must be a quantity",
  ],
  ["componentResource", "components", "{ name = 'a' }", "must be a list, but is a table"],
  ["replicaRevision", "reviseReplicas", "a.spec", "the result's kind is missing"],
  ["statusReflection", "reflectStatus", "nil", "must be a table of fields, but is nil"],
  ["healthInterpretation", "health", "nil", "must be true or false, but is nil"],
  [
    "dependencyInterpretation",
    "dependencies",
    "{ { kind = 'Secret', name = 'a' } }",
    "apiVersion of dependency 1 is missing",
  ],
  [
    "dependencyInterpretation",
    "dependencies",
    "{ { apiVersion = 'v1', kind = 'Secret' } }",
    "needs a name or a labelSelector",
  ],
  [
    "dependencyInterpretation",
    "dependencies",
    "{ { apiVersion = 'v1', kind = 'Secret', labelSelector = { app = 'a' } } }",
    "may have only matchLabels",
  ],
])("%s, asked for %s, may not return %s", (field, question, result, message) => {
  const ask = () => rulesOf({ [field]: `return ${result}` })[question](widget(), 1);
  expect(ask).toThrow(InterpreterError);
  expect(ask).toThrow(message);
});

test("a script that cannot be loaded is reported, and fails each question", () => {
  const broken = customization("widgets", { replicaResource: "return +", healthInterpretation: "return true" });
  broken.spec.customizations.retention = { luaScript: "function retain() end" };
  const { rules, errors } = scripts.compile(broken);
  expect(errors.map(({ message }) => message)).toEqual([
    "ResourceInterpreterCustomization widgets: GetReplicas, line 2: unexpected symbol near '+'",
    "ResourceInterpreterCustomization widgets: Retain: the script defines no function Retain",
  ]);
  expect(() => rules.replicas(widget())).toThrow(errors[0]);
  expect(rules.health(widget())).toBe("Healthy");
});

test("an object on which a script loops fails alone, and costs its time once", () => {
  const rules = rulesOf({ replicaResource: "while a.spec.size == 0 do end return a.spec.size" });
  const run = vi.spyOn(sandbox, "run");
  const bad = widget({ metadata: { namespace: "lab", name: "bad" }, spec: { size: 0 } });
  for (let time = 0; time < 3; time++) expect(() => rules.replicas(bad)).toThrow("line 2: the script ran more than");
  expect(run).toHaveBeenCalledTimes(1);
  expect(rules.replicas(widget())).toBe(3);
  run.mockRestore();
});

test("of several customizations the first by name answers, and dependencies add up", () => {
  const secrets = (...names: string[]) =>
    `return { ${names.map((name) => `{ apiVersion = 'v1', kind = 'Secret', name = '${name}' }`).join(", ")} }`;
  const { rules, layers, shadowed } = scripts.compileAll([
    customization("b", {
      replicaResource: "return 2",
      healthInterpretation: "return true",
      dependencyInterpretation: secrets("y", "x"),
    }),
    customization("a", {
      replicaResource: "return 1",
      healthInterpretation: "",
      dependencyInterpretation: secrets("z", "y"),
    }),
  ]);
  expect(rules.replicas(widget())).toBe(1);
  expect(rules.dependencies(widget()).map(({ name }) => name)).toEqual(["x", "y", "z"]);
  expect(layers.map(({ origin, answers }) => [origin.name, "replicas" in answers, "health" in answers])).toEqual([
    ["a", true, false],
    ["b", false, true],
  ]);
  expect(shadowed).toEqual([{ name: "b", field: "replicaResource", by: "a" }]);
});
