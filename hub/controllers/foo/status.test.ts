import { expect, test } from "vitest";
import { fooStatus, newFailures } from "./status.ts";

const foo = { metadata: { generation: 3 } };
const cluster = (name, failures = [], pending = []) => ({ name, failures, pending });

test("a large fleet's status is bounded, and shows the failing cluster first", () => {
  const clusters = [...Array.from({ length: 999 }, (_, n) => cluster(`c${n}`)), cluster("z", ["no".repeat(9_000)])];
  const status = fooStatus(foo, { problems: [], clusters });
  expect(status).toMatchObject({ totalClusters: 1000, appliedClusters: 999, conditions: [{ reason: "ApplyFailed" }] });
  expect([status.clusters.length, status.clusters[0].name, status.clusters[0].message.length]).toEqual([500, "z", 300]);
  expect(fooStatus({ ...foo, status }, { problems: [], clusters: clusters.toReversed() })).toEqual(status);
});

test("a failure is news once, and waiting never is", () => {
  const crdProblems = [{ reason: "CRDConflict", message: "taken" }];
  const status = fooStatus(foo, { problems: [], clusters: [cluster("east", [], ["a"])], crdProblems });
  expect([newFailures(status, undefined), newFailures(status, status)]).toMatchObject([crdProblems, []]);
});
