import { expect, test } from "vitest";
import { fooStatus, newFailures } from "./status.ts";

const foo = { metadata: { generation: 3 } };
const cluster = (name, failures = [], pending = [], rest = {}) => ({ name, failures, pending, ailing: [], ...rest });

test("a large fleet's status is bounded, and shows the failing cluster first", () => {
  const clusters = [...Array.from({ length: 999 }, (_, n) => cluster(`c${n}`)), cluster("z", ["no".repeat(9_000)])];
  const status = fooStatus(foo, { problems: [], clusters });
  expect(status).toMatchObject({ totalClusters: 1000, appliedClusters: 999 });
  expect(status.conditions[0].reason).toBe("ApplyFailed");
  expect([status.clusters.length, status.clusters[0].name, status.clusters[0].message.length]).toEqual([500, "z", 300]);
  expect(fooStatus({ ...foo, status }, { problems: [], clusters: clusters.toReversed() })).toEqual(status);
});

test("a failure is news once, and waiting never is", () => {
  const crdProblems = [{ reason: "CRDConflict", message: "taken" }];
  const status = fooStatus(foo, { problems: [], clusters: [cluster("east", [], ["a"])], crdProblems });
  expect([newFailures(status, undefined), newFailures(status, status)]).toMatchObject([crdProblems, []]);
});

const ailing = (health, count = 1) => ({
  ailing: Array.from({ length: count }, (_, n) => ({ label: `Job j${n}`, health })),
});

test.each([
  ["all is healthy", [cluster("a")], "Healthy", "Every object is healthy in every cluster."],
  ["no cluster has joined", [], "NoClusters", "No cluster has joined."],
  ["a cluster is away", [cluster("a", [], [], { isStale: true })], "ClusterNotReady", "a is not Ready"],
  ["a cluster refuses", [cluster("a", ["no"])], "ApplyFailed", "a: no"],
  ["an agent has yet to answer", [cluster("a", [], ["Job j0"], ailing("Unknown"))], "Pending", "Waiting for a."],
  [
    "there is no evidence",
    [cluster("a", [], [], ailing("Unknown"))],
    "Progressing",
    "a: the health of Job j0 is unknown",
  ],
  [
    "one fails among many that progress",
    [cluster("a", [], [], ailing("Progressing", 99)), cluster("b", [], [], ailing("Unhealthy"))],
    "Unhealthy",
    expect.stringMatching(/^b: Job j0 is unhealthy; a: Job j0 is progressing; .*; and 95 more$/),
  ],
])("Ready, where %s", (_, clusters, reason, message) => {
  const [, ready, ...others] = fooStatus(foo, { problems: [], clusters }).conditions;
  expect(ready).toMatchObject({ type: "Ready", status: reason === "Healthy" ? "True" : "False", reason, message });
  expect(others).toMatchObject(reason === "Healthy" ? [] : [{ type: "Reconciling", status: "True" }]);
});
