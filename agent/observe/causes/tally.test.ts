import { expect, test } from "vitest";
import { CauseTally } from "./tally.ts";

const QUOTA = "is forbidden: exceeded quota: small, requested: cpu=1,pods=1, used: cpu=2,pods=2, limited: cpu=2,pods=2";
const EXCEEDED = {
  reason: "QuotaExceeded",
  message: "exceeded quota: small, requested: cpu=1,pods=1, limited: cpu=2,pods=2",
};
const refusal = (message, atMs = 5_000) => [{ reason: "FailedCreate", message, container: "", atMs }];
const pod = (image, madeMs = 1_000) => ({
  metadata: { name: "web", creationTimestamp: new Date(madeMs).toISOString() },
  spec: { containers: [{ name: "web", image }] },
  status: { containerStatuses: image && [{ name: "web", state: { waiting: { reason: "ErrImagePull" } } }] },
});
function causesOf(pods, wanted = 0, warnings = [], status = {}) {
  const tally = new CauseTally();
  for (const each of pods) tally.addPod(each, [], 10_000);
  tally.addRefusal(status, wanted, warnings);
  return tally.causes;
}

test.each([
  [`Error creating: pods "job-x7k2p" ${QUOTA}`, EXCEEDED],
  [`(combined from similar events): Error creating: pods "job-b4n9q" ${QUOTA}`, EXCEEDED],
  [`create Pod db-1 in StatefulSet db failed error: pods "db-1" ${QUOTA}`, EXCEEDED],
  [
    'Error creating: pods "web-x7k2p" is forbidden: violates PodSecurity "baseline:latest": web-x7k2p is privileged',
    { reason: "CreateRefused", message: 'violates PodSecurity "baseline:latest": * is privileged' },
  ],
])("%s counts the missing pods", (message, expected) => {
  expect(causesOf([pod()], 3, refusal(message))).toEqual([{ ...expected, count: 2 }]);
});

test("a refusal is over once no pod is missing, or one has been made since", () => {
  expect(causesOf([pod()], 1, refusal(QUOTA))).toEqual([]);
  expect(causesOf([pod(undefined, 6_000)], 3, refusal(QUOTA))).toEqual([]);
});

test("a Deployment's own condition counts, also for the one extra pod of an update", () => {
  const conditions = [{ type: "ReplicaFailure", status: "True", reason: "FailedCreate", message: `pods "a" ${QUOTA}` }];
  expect(causesOf([pod()], 1, [], { conditions })).toEqual([{ ...EXCEEDED, count: 1 }]);
});

test("the five commonest are kept, cut to length, whatever the order of the pods", () => {
  const pods = ["a", "b", "c", "d", "e", "f", "z".repeat(900), "z".repeat(900)].map((image) => pod(image));
  const causes = causesOf(pods);
  expect(causes.map(({ count }) => count)).toEqual([2, 1, 1, 1, 1]);
  expect(causes[0].message).toHaveLength(300);
  expect(causesOf(pods.toReversed())).toEqual(causes);
});
