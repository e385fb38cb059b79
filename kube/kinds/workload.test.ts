import { expect, test } from "vitest";
import type { JsonObject } from "../meta/json.ts";
import { Interpreter } from "./interpreter.ts";
import { portion } from "./workload.ts";

const interpreter = new Interpreter();

test.each([
  { total: 10, shares: { a: 2, b: 1 }, parts: [7, 3] },
  { total: 1, shares: { b: 1, a: 1 }, parts: [0, 1] },
  { total: 5, shares: { a: 0, b: 3 }, parts: [0, 5] },
  { total: 4, shares: { a: 0, b: 0 }, parts: [2, 2] },
])("$total over $shares is $parts", ({ total, shares, parts }) => {
  expect(Object.keys(shares).map((name) => portion(total, name, new Map(Object.entries(shares))))).toEqual(parts);
});

const rolling = (partition: number) => ({ updateStrategy: { rollingUpdate: { partition } } });

test.each([
  ["batch/v1", "Job", { completions: 6, maxFailedIndexes: 5 }, { completions: 2, maxFailedIndexes: 2 }],
  ["batch/v1", "Job", { parallelism: 1 }, { parallelism: 1 }],
  ["apps/v1", "StatefulSet", rolling(3), rolling(1)],
])("a third of a %s %s with %j", (apiVersion, kind, spec, divided) => {
  const manifest = { apiVersion, kind, metadata: { name: "web" }, spec };
  interpreter.rulesOf(manifest).divide?.(manifest, "b", new Map(Object.entries({ a: 4, b: 2 })));
  expect(manifest.spec).toEqual(divided);
});

const done = { observedGeneration: 7, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2 };
const stuck = { type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" };

test.each<[string, string, JsonObject, number | undefined]>([
  ["Deployment", "is done too", done, 3],
  ["Deployment", "is visibly behind", { ...done, availableReplicas: 1 }, 3],
  ["Deployment", "has no pods yet", { observedGeneration: 7 }, 2],
  ["Deployment", "has given up", { observedGeneration: 7, conditions: [stuck] }, 3],
  ["Deployment", "has just become a target", {}, undefined],
  ["StatefulSet", "is done too", done, 3],
  ["StatefulSet", "still runs the old revision", { ...done, updatedReplicas: 0 }, 2],
])("the generation of a duplicated %s whose second member %s", (kind, _, second, generation) => {
  const template = { apiVersion: "apps/v1", kind, metadata: { name: "web" }, spec: { replicas: 2, ...rolling(0) } };
  const { health, sumStatus } = interpreter.rulesOf(template);
  const members = [done, second].map((status) => ({ cluster: "a", status, health: health({ ...template, status }) }));
  const current = "observedGeneration" in second;
  const sum = sumStatus?.({ template, members, current, previous: {}, observedGeneration: 3, now: "now" });
  expect(sum?.observedGeneration).toBe(generation);
});
