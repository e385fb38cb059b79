import { expect, test } from "vitest";
import { customRules } from "./custom.ts";
import { compileRule } from "./declared/compile.ts";
import { Interpreter } from "./interpreter.ts";

const schema = { openAPIV3Schema: { properties: { status: { required: ["phase"] } } } };
const crd = { spec: { versions: [{ name: "v1", schema, subresources: { status: {} } }] } };
const target = { group: "example.com", kind: "Task" };
const finished = { path: ".status.phase", values: ["Done"] };

async function rulesWith(spec) {
  const { rules } = await compileRule("task", { target, ...spec });
  const layers = [
    { origin: { type: "rule", name: "task" }, answers: rules },
    { origin: { type: "crd", name: "tasks" }, answers: customRules(crd, "v1") },
  ];
  const interpreter = new Interpreter();
  interpreter.addSource(() => layers);
  return interpreter.rulesOf({ apiVersion: "example.com/v1", kind: "Task" });
}

test.each([
  [["Done", "Running"], { phase: "Running" }],
  [["Done", "Done"], { phase: "Done" }],
  [[], { phase: "Done", result: 1 }],
])("copies that are %j add up to %j", async (phases, expected) => {
  const members = phases.map((phase) => ({ health: "Healthy", status: { phase } }));
  const { sumStatus } = await rulesWith({ finished });
  expect(sumStatus({ members, previous: { phase: "Done", result: 1 } })).toEqual(expected);
});

test("the end of a run is read from the status", async () => {
  expect(await compileRule("task", { target, finished: { ...finished, path: ".spec.phase" } })).toEqual({
    errors: ["spec.finished.path: must lie under .status"],
  });
});

test("a kind that counts no updated replicas is not said to have none", async () => {
  const { countReplicas } = await rulesWith({ replicas: ".spec.size" });
  expect(countReplicas({ ready: 1 }, 2)).toEqual({ desired: 2, ready: 1, updated: 2 });
  expect(countReplicas({ updatedReplicas: 0 }, 2).updated).toBe(0);
});
