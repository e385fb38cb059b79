import { expect, test } from "vitest";
import { TaintKey } from "../../../kube/api/keys.ts";
import { cluster } from "../../../test/support/hub-objects.ts";
import { deployment, onClusters, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";

const job = { ...deployment("shop", "task"), apiVersion: "batch.volcano.sh/v1alpha1", kind: "Job", spec: {} };
const apiEnablements = [{ groupVersion: job.apiVersion, resources: [{ name: "jobs", kind: job.kind }] }];
function serving(name, spec?) {
  const plain = cluster(name, {}, spec);
  return { ...plain, status: { ...plain.status, apiEnablements } };
}
const drained = serving("a", { taints: [{ key: TaintKey.drain, effect: "NoExecute" }] });

/** A hub whose Volcano Job has gone through these phases in the cluster a. */
function through(phases) {
  const hub = new MemoryHub(job, policyFor(job, onClusters("a"))).apply(serving("a"), serving("b")).settle();
  for (const phase of phases) hub.reportStatus(job, "a", { state: { phase } }).settle();
  return hub;
}

test.each([
  [["Running"], ["b"], ["b"]],
  [["Running", "Completed"], ["a"], []],
  [["Failed"], ["a"], []],
  [["Failed", "Running"], ["b"], ["b"]],
])("a Volcano Job that was %j is in %j once its policy chooses b, and in %j after a drain", (phases, moved, left) => {
  const hub = through(phases).apply(policyFor(job, onClusters("b")));
  expect(hub.settle().report("Healthy", "b").settle().confirm().settle().where(job)).toEqual(moved);
  expect(hub.apply(drained).settle().where(job)).toEqual(left);
});
