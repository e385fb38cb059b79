import { expect, test } from "vitest";
import { serviceState } from "./state.ts";

const serving = { endpoints: 2, readyEndpoints: 2, problem: "" };
const idle = { ...serving, readyEndpoints: 0 };
const lost = { ...serving, stale: {} };

test.each([
  ["Serving", [serving, serving], ""],
  ["No exporter", [], ""],
  ["None ready", [idle], ""],
  ["Stale", [lost], ""],
  ["Degraded", [serving, lost], ""],
  ["Degraded", [serving, idle], ""],
  ["Degraded", [{ ...serving, problem: "an address is dropped" }], ""],
  ["Conflict", [serving, serving], "the ports differ"],
])("a Service is %s with the exporters %j", (word, exporters, conflict) => {
  expect(serviceState({ exporters, conflict }).word).toBe(word);
});
