import { expect, test } from "vitest";
import { expiryMs, observedWorkloads } from "./plan.ts";

const ref = (name) => ({ apiVersion: "apps/v1", kind: "Deployment", namespace: "shop", name });
const entry = (name, result?) => ({ workload: ref(name), result });

test("an edit adds what is new, keeps what succeeded, and drops a failure that is no longer named", () => {
  const before = [entry("done", "Successful"), entry("failed", "Failed"), entry("gone", "Failed")];
  const spec = { workloads: ["new", "failed", "new"].map(ref) };
  expect(observedWorkloads({ spec, status: { observedWorkloads: before } })).toEqual([
    before[0],
    before[1],
    entry("new"),
  ]);
});

test.each([
  ["its time after it has finished", 1, 5, 5_000],
  ["at once", 1, 0, 0],
  ["never without a time", 1, undefined, undefined],
  ["not before an edit has been acted on", 2, 5, undefined],
])("a rebalancer is deleted %s", (_, generation, ttlSecondsAfterFinished, expected) => {
  const status = { observedGeneration: 1, finishTime: "1970-01-01T00:00:00Z" };
  expect(expiryMs({ metadata: { generation }, spec: { ttlSecondsAfterFinished }, status })).toBe(expected);
});
