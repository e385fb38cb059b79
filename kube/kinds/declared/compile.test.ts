import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { parseJson } from "../../meta/json.ts";
import { customRules } from "../custom.ts";
import { InterpreterError } from "../failure.ts";
import { Interpreter } from "../interpreter.ts";
import { compileRule } from "./compile.ts";

const target = { group: "example.com", kind: "Widget" };
const widget = (fields) => ({
  apiVersion: "example.com/v1",
  kind: "Widget",
  metadata: { name: "a", namespace: "shop", generation: 2 },
  ...fields,
});

async function rulesOf(spec, type = widget(), ...others) {
  const { rules, errors } = await compileRule("mine", { target, ...spec });
  expect(errors).toBeUndefined();
  const layers = [{ origin: { type: "rule", name: "mine" }, answers: rules }, ...others];
  const interpreter = new Interpreter();
  interpreter.addSource(() => layers);
  return interpreter.rulesOf(type);
}

test.each([
  [{ replica: ".spec.size" }, "spec.replica: unknown field"],
  [{ target: { group: "example.com" } }, "spec.target.kind: is required"],
  [{ pods: {} }, "spec.pods: must be a list"],
  [{ pods: [{ name: "a" }] }, "spec.pods[0]: needs a template or requests"],
  [{ pods: [{ template: ".spec.groups[*].template" }] }, "spec.pods[0].template: this path must lead to one field"],
  [{ replicas: "spec.size" }, 'at "spec.size"'],
  [{ replicas: ".spec..size" }, 'at "..size"'],
  [{ replicas: ".spec.__proto__" }, "is not a field"],
  [{ replicas: ".metadata.name" }, "spec.replicas: cannot lie in .metadata"],
  [{ defaultReplicas: 1 }, "needs replicas"],
  [{ counters: [".spec.size"] }, "spec.counters[0]: a counter must lie under .status"],
  [{ health: { failed: "true" } }, "spec.health.healthy: is required"],
  [{ health: { healthy: "status.ready ==" } }, "spec.health.healthy: "],
  [{ health: { healthy: "stauts.ready" } }, "unknown variable stauts"],
  [{ health: { healthy: "true", failed: "status.phase.begins('a')" } }, "spec.health.failed: unknown function begins"],
])("%j is refused", async (spec, message) => {
  expect(await compileRule("mine", { target, ...spec })).toEqual({ errors: [expect.stringContaining(message)] });
});

test("the manual's examples are valid", async () => {
  const page = readFileSync(new URL("../../../docs/how-to/custom-kinds.md", import.meta.url), "utf8");
  const examples = page.match(/(?<=```yaml\n).*?(?=```)/gs).map((text) => parse(text));
  for (const { spec } of examples) expect(await compileRule("example", spec)).toHaveProperty("rules");
});

test("replicas are read, defaulted and revised, and a count that is none fails", async () => {
  const rules = await rulesOf({ replicas: ".spec['a.b']", defaultReplicas: 2 });
  expect([{ "a.b": 0 }, {}].map((spec) => rules.replicas(widget({ spec })))).toEqual([0, 2]);
  expect(rules.reviseReplicas(widget({ spec: { other: 1 } }), 5).spec).toEqual({ other: 1, "a.b": 5 });
  expect(() => rules.replicas(widget({ spec: { "a.b": "many" } }))).toThrow(
    /^KindRule mine: replicas: .* whole number/,
  );
});

test("a component without a count of its own follows the rule's", async () => {
  const pods = [
    { name: "lead", template: ".spec.pod", defaultReplicas: 1 },
    { each: ".spec.more[*]", template: ".pod" },
  ];
  const rules = await rulesOf({ replicas: ".spec.size", pods });
  const pod = { spec: {} };
  const counts = rules.components(widget({ spec: { size: 7, pod, more: [{ pod }, {}] } }));
  expect(counts.map(({ name, replicas }) => [name, replicas])).toEqual([
    ["lead", 1],
    ["0", 7],
  ]);
  expect(() => rules.podSpecs(widget({ spec: { more: Array(300).fill({ pod }) } }))).toThrow(/more than 256/);
});

test("a rule's counters add up", async () => {
  const crd = { spec: { versions: [{ name: "v1", subresources: { status: {} } }] } };
  const layer = { origin: { type: "crd", name: "widgets" }, answers: customRules(crd, "v1") };
  const rules = await rulesOf({ counters: [".status.pods.up"] }, widget(), layer);
  const members = [2, 3].map((up) => ({ cluster: `c${up}`, health: "Healthy", status: { pods: { up }, other: up } }));
  expect(rules.sumStatus({ template: widget(), previous: {}, members, current: true })).toEqual({ pods: { up: 5 } });
});

test("a rule replaces only those answers of a shipped one that it gives", async () => {
  const rollout = widget({ apiVersion: "argoproj.io/v1alpha1", kind: "Rollout", status: { phase: "Paused" } });
  const rules = await rulesOf({ health: { healthy: "status.phase == 'Paused'" } }, rollout);
  expect([rules.health(rollout), rules.hasObserved, rules.origins.podSpecs.type]).toEqual([
    "Healthy",
    undefined,
    "shipped",
  ]);
});

describe("health", () => {
  const health = { progressing: "status.busy", failed: "status.broken", healthy: "status.up + 1 > spec.size" };
  const well = { busy: false, broken: false, up: 2 };
  const judge = async (rule, status, spec = { size: 2 }) =>
    (await rulesOf({ health: rule })).health(widget({ spec, status }));

  test.each([
    ["Healthy", well],
    ["Progressing", { ...well, up: 1 }],
    ["Unhealthy", { ...well, broken: true }],
    ["Unhealthy", { broken: true }],
    ["Progressing", { ...well, busy: true, broken: true }],
    ["Progressing", { busy: false }],
    ["Progressing", { ...well, observedGeneration: 1 }],
    ["Progressing", { ...well, broken: true, conditions: [{ type: "Ready", observedGeneration: 1 }] }],
  ])("is %s with %j", async (verdict, status) => {
    expect(await judge(health, status)).toBe(verdict);
  });

  test("needs a status, and the generation where the rule says that there is one", async () => {
    expect(await judge({ healthy: "!has(status.error)" }, {})).toBe("Progressing");
    expect(await judge({ healthy: "spec.size == 2" }, undefined)).toBe("Healthy");
    const strict = { ...health, observedGeneration: ".status.seen" };
    expect([await judge(strict, well), await judge(strict, { ...well, seen: 2 })]).toEqual(["Progressing", "Healthy"]);
  });

  test.each([
    "status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')",
    "status.big == 9007199254740993 && status.half * 2.0 == 1.0 && status.none == null",
    "self.status.constructor == 'x' && kind.lowerAscii().matches('^w.+t$') && type(spec.size) == int",
  ])("understands %s", async (healthy) => {
    const status = parseJson(
      '{"conditions":[{"type":"Ready","status":"True"}],"big":9007199254740993,"half":0.5,"none":null,"constructor":"x"}',
    );
    expect(await judge({ healthy }, status)).toBe("Healthy");
  });

  const doubled = Array.from({ length: 40 }, () => ".map(s, s + s)").join("");
  test.each([
    [{ failed: "status.borken", healthy: "true" }, /^KindRule mine: failed: /],
    [{ healthy: "status.up" }, /healthy: it gives neither true nor false/],
    [{ healthy: "status.up > 'a'" }, /no matching overload/],
    [{ healthy: "status.many.all(a, status.many.all(b, status.many.all(c, true))) || true" }, /more than 50000 steps/],
    [{ healthy: `size(['ab']${doubled}) > 0` }, /more than 50000 steps/],
    [{ healthy: "status.long.replace('a', 'bb') != ''" }, /more than 50000 steps/],
  ])("fails with %j", async (rule, message) => {
    const error = await judge(rule, { ...well, many: Array(2_000).fill(0), long: "a".repeat(100_000) }).catch(
      (each) => each,
    );
    expect(error).toBeInstanceOf(InterpreterError);
    expect(error.message).toMatch(message);
  });
});
