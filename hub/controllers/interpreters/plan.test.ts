import { expect, test } from "vitest";
import { conditionsOf } from "./plan.ts";

const rule = { kind: "KindRule", name: "herd", spec: { target: { group: "a.test", kind: "Herd", versions: ["v1"] } } };
const served = (...versions) => versions.map((version) => ({ apiVersion: `a.test/${version}`, kind: "Herd" }));

test.each([
  [[], served("v2", "v1"), "Compiled", "in use"],
  [[], served("v2"), "KindNotServed", "only as a.test/v2"],
  [[], served(), "KindNotServed", "does not serve Herd.a.test"],
  [["spec.replicas is no path"], served(), "Invalid", "spec.replicas is no path"],
])("with the errors %j and %j served, the reason is %s", (errors, versions, reason, text) => {
  expect(conditionsOf(rule, { errors, shadowed: [] }, versions)).toEqual([
    { type: "Ready", status: reason === "Compiled" ? "True" : "False", reason, message: expect.stringContaining(text) },
  ]);
});

test("one that is outranked says in what, and by whom", () => {
  const shadowed = ["replicas", "health"].map((question) => ({ question, by: "KindRule a" }));
  expect(conditionsOf(rule, { errors: [], shadowed }, served("v1"))[1]).toMatchObject({
    type: "Shadowed",
    message: "KindRule a answers replicas, health in its place.",
  });
});
