import { expect, test } from "vitest";
import { parcelOf } from "../api/definitions.ts";
import { Definitions } from "./definitions.ts";
import { Interpreter } from "./interpreter.ts";

const herd = { apiVersion: "a.test/v1", kind: "Herd", metadata: { name: "web" }, spec: { size: 3 }, status: {} };
const rule = (name, spec = {}, target = {}) => ({
  kind: "KindRule",
  name,
  spec: { target: { group: "a.test", kind: "Herd", ...target }, replicas: ".spec.size", ...spec },
});
const script = (name, field, luaScript, apiVersion = "a.test/v1") => ({
  kind: "ResourceInterpreterCustomization",
  name,
  spec: { target: { apiVersion, kind: "Herd" }, customizations: { [field]: { luaScript } } },
});
const counting = (name, count, apiVersion) =>
  script(name, "replicaResource", `function GetReplicas() return ${count} end`, apiVersion);

async function compiled(...all) {
  const interpreter = new Interpreter();
  const definitions = new Definitions(interpreter);
  definitions.set(all);
  await definitions.settled();
  return { interpreter, definitions, rules: interpreter.rulesOf(herd) };
}

test.each([
  ["a script over a rule", [rule("a"), counting("z", 7)], 7, "ResourceInterpreterCustomization z"],
  ["the first script by name", [counting("b", 2), counting("a", 1)], 1, "ResourceInterpreterCustomization a"],
  [
    "a rule beside another version's script",
    [rule("a", {}, { versions: ["v1"] }), counting("z", 7, "a.test/v2")],
    3,
    undefined,
  ],
])("the answer comes from %s", async (_, all, replicas, by) => {
  const { rules, definitions } = await compiled(...all);
  expect(rules.replicas(herd)).toBe(replicas);
  expect(definitions.findingsOf(all[0]).shadowed).toEqual(
    by ? [{ question: expect.stringMatching(/^replica/), by }] : [],
  );
});

test("a broken rule fails its answers, and does not give way to a weaker one", async () => {
  const broken = rule("a", { replicas: ".spec[" });
  const { rules, definitions } = await compiled(broken, rule("b"));
  expect(definitions.findingsOf(broken).errors).toHaveLength(1);
  expect(() => rules.replicas(herd)).toThrow(/^KindRule a: replicas: it does not compile/);
});

test("a broken expression fails only the health", async () => {
  const { rules } = await compiled(rule("a", { health: { healthy: "status.up ==" } }));
  expect(rules.replicas(herd)).toBe(3);
  expect(() => rules.health(herd)).toThrow(/does not compile/);
});

test("only the kinds that changed are announced, and the last of several settings stands", async () => {
  const other = rule("other", {}, { kind: "Flock" });
  const { interpreter, definitions } = await compiled(rule("a"), other);
  const [announced, flock] = [[], interpreter.rulesOf({ ...herd, kind: "Flock" })];
  interpreter.subscribe((kind) => announced.push(kind));
  definitions.set([]);
  definitions.set([counting("z", 7), other]);
  expect(definitions.isSettled).toBe(false);
  await definitions.settled();
  expect([announced, interpreter.rulesOf(herd).replicas(herd)]).toEqual([["Herd.a.test"], 7]);
  expect(interpreter.rulesOf({ ...herd, kind: "Flock" })).toBe(flock);
});

test("an agent is given only the scripts that it runs", () => {
  const keeping = script("keep", "retention", "function Retain(desired) return desired end");
  const both = structuredClone(keeping);
  const summing = script("sum", "statusAggregation", "function AggregateStatus(object) return object end");
  Object.assign(both.spec.customizations, summing.spec.customizations);
  expect(parcelOf([summing])).toBeUndefined();
  expect(parcelOf([counting("a", 1)]).essential).toEqual([]);
  expect(parcelOf([both, rule("a")])).toEqual(parcelOf([keeping, rule("a")]));
  expect(parcelOf([both, rule("a")]).essential).toEqual(["ResourceInterpreterCustomization keep"]);
});
