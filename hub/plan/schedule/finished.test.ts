import { expect, test } from "vitest";
import { TaintKey } from "../../../kube/api/keys.ts";
import { memoryOf } from "../../../kube/api/scheduling.ts";
import { cluster } from "../../../test/support/hub-objects.ts";
import { byWeights, deployment, onClusters, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import { specOf } from "../../model/work.ts";

const jobWith = (parallelism, completions = 7) => ({
  ...deployment("shop", "task"),
  apiVersion: "batch/v1",
  kind: "Job",
  spec: { parallelism, completions },
});
const job = jobWith(3);
const IDENTITY = "Job.batch/shop/task";
const ended = (type) => ({ conditions: [{ type, status: "True" }] });
const drained = (name) => cluster(name, {}, { taints: [{ key: TaintKey.drain, effect: "NoExecute" }] });
const split = (weights) => policyFor(job, byWeights(weights));
const on = (names) => policyFor(job, onClusters(...names));

/** Each copy's parallelism and completions. */
const copies = (hub) =>
  hub
    .where(job)
    .map((name) => {
      const { spec } = specOf(hub.worksOf(IDENTITY).get(name)).workload.manifests[0];
      return `${name} ${spec.parallelism}/${spec.completions}`;
    })
    .join(", ");

function after(hub, changes) {
  for (const change of changes) {
    (change === "lose the binding" ? hub.loseBinding(job) : hub.apply(change)).settle();
    hub.report("Healthy", "b", "c").confirm().settle();
  }
  return copies(hub);
}

test.each([
  ["a drain", [drained("a")], "b 1/2, c 1/2"],
  ["a drain that ends", [drained("a"), cluster("a")], "b 1/2, c 1/2"],
  ["a drain and the loss of its binding", [drained("a"), "lose the binding"], "b 1/2, c 1/2"],
  ["a drain of every cluster", [..."abc"].map(drained), ""],
  ["other weights", [split({ a: 1, b: 5 })], "a 1/3, b 1/2, c 1/2"],
  ["a policy that duplicates", [on("abc")], "a 1/3, b 1/2, c 1/2"],
])("a finished, divided Job keeps its parts through %s", (_name, changes, expected) => {
  const hub = new MemoryHub(job, split({ a: 1, b: 1, c: 1 })).settle();
  expect(after(hub.apply({ ...job, status: ended("Complete") }), changes)).toBe(expected);
});

const [DIVIDED, DUPLICATED] = [split({ a: 1, b: 2 }), on("ab")];

test.each([
  ["a is drained", DIVIDED, [drained("a")], "b 2/5"],
  ["a is drained and comes back", DIVIDED, [drained("a"), cluster("a")], "b 2/5"],
  ["c takes the place of a", DIVIDED, [split({ b: 1, c: 1 })], "a 1/2, b 2/5"],
  ["c takes the place of b", DIVIDED, [split({ a: 1, c: 1 })], "a 1/2, c 2/5"],
  ["b is drained", DIVIDED, [drained("b")], "a 1/2, b 2/5"],
  ["it is paused", DIVIDED, [jobWith(0)], "a 1/2, b 0/5"],
  ["it is paused and goes on", DIVIDED, [jobWith(0), job], "a 1/2, b 2/5"],
  ["its copy in a is drained and comes back", DUPLICATED, [drained("a"), cluster("a")], "b 3/7"],
  ["its copy in a is to move", DUPLICATED, [on("bc")], "a 3/7, b 3/7"],
  ["its copy in b is to move", DUPLICATED, [on("ac")], "a 3/7, c 3/7"],
  ["its copies are to be divided", DUPLICATED, [DIVIDED], "a 3/7, b 3/7"],
])("a Job has finished in a but not in b, and %s", (_name, policy, changes, expected) => {
  const hub = new MemoryHub(job, policy).settle().report().reportStatus(job, "a", ended("Complete"));
  expect(after(hub, changes)).toBe(expected);
});

test("a drain is told of an unfinished part that no other cluster can take", () => {
  const hub = new MemoryHub(job, DIVIDED).settle().reportStatus(job, "a", ended("Complete"));
  expect(memoryOf(hub.apply(drained("b")).settle().bindingOf(IDENTITY)).stuckInDrain).toEqual(["b"]);
});

test("a failed copy outlasts a drain until the template has failed too", () => {
  const hub = new MemoryHub(job, DIVIDED).settle().reportStatus(job, "a", ended("Failed"));
  expect(after(hub, [drained("a")])).toBe("a 1/2, b 2/5");
  expect(after(hub, [{ ...job, status: ended("Failed") }])).toBe("b 2/5");
});

test("a divided Job without parallelism has no empty part", () => {
  const hub = new MemoryHub(jobWith(0, 2), split({ a: 1, b: 1, c: 1 })).settle();
  expect(copies(hub)).toMatch(/^. 0\/1, . 0\/1$/);
});
