import { expect, test } from "vitest";
import type { JsonObject } from "../meta/json.ts";
import { customRules } from "./custom.ts";

const scale = { specReplicasPath: ".spec.pool.size", statusReplicasPath: ".status.pool.size" };
const template = { apiVersion: "example.test/v1", kind: "Widget", metadata: { name: "web" } };
const rules = (subresources: object, status: object = {}) => {
  const version = { name: "v1", subresources, schema: { openAPIV3Schema: { properties: { status } } } };
  return customRules({ ...template, spec: { versions: [{ name: "v0" }, version] } }, "v1");
};
const said = (type: string, status: string, observedGeneration?: number) => ({
  conditions: [{ type, status, observedGeneration }],
});

test("replicas come from the scale subresource, and a sum needs the status subresource", () => {
  expect(rules({ scale })).toMatchObject({ replicasPath: ["spec", "pool", "size"], sumStatus: undefined });
});

test.each<{
  name: string;
  schema?: object;
  reports: JsonObject[];
  current?: boolean;
  previous?: JsonObject;
  sum: object;
}>([
  {
    name: "keeps what is agreed, at any depth",
    reports: [1, 2].map((id) => ({ id, phase: "Up", build: { id, version: "1" } })),
    sum: { phase: "Up", build: { version: "1" } },
  },
  {
    name: "adds up replicas",
    reports: [2, 3].map((size) => ({ pool: { size }, readyReplicas: 2 })),
    sum: { pool: { size: 5 }, readyReplicas: 4 },
  },
  {
    name: "keeps required and defaulted fields",
    schema: { required: ["id"], properties: { mode: { default: "a" } } },
    reports: [{}, { id: 2, mode: "b", other: 1 }],
    sum: { id: 2, mode: "b" },
  },
  {
    name: "stays valid with no target",
    schema: { required: ["id"] },
    reports: [],
    previous: { id: 1, other: 1 },
    sum: { id: 1 },
  },
  { name: "takes a dissent", reports: [said("Ready", "True"), said("Ready", "False")], sum: said("Ready", "False") },
  {
    name: "takes trouble anywhere",
    reports: [said("Stalled", "False"), said("Stalled", "True")],
    sum: said("Stalled", "True"),
  },
  { name: "is not ready before all are", reports: [said("Ready", "True"), {}], sum: {} },
  {
    name: "speaks of the hub's generation",
    reports: [9, 8].map((seen) => ({ observedGeneration: seen, ...said("Ready", "True", seen) })),
    sum: { observedGeneration: 4, ...said("Ready", "True", 4) },
  },
  {
    name: "keeps a condition's generation until all have caught up",
    reports: [said("Ready", "True", 9)],
    current: false,
    previous: said("Ready", "True", 3),
    sum: said("Ready", "True", 3),
  },
])("a custom kind's sum $name", ({ schema, reports, current = true, previous = {}, sum }) => {
  const members = reports.map((status) => ({ cluster: "a", health: "Healthy" as const, status }));
  const input = { template, members, previous, current, observedGeneration: 4, now: "now" };
  expect(rules({ scale, status: {} }, schema).sumStatus?.(input)).toEqual(sum);
});
