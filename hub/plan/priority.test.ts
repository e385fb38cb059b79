import { expect, test } from "vitest";
import { deployment, policyFor } from "../../test/support/manifests.ts";
import { MemoryHub } from "../../test/support/memory-hub.ts";

const web = deployment("shop", "web");
const policy = policyFor(web, {
  schedulePriority: { priorityClassSource: "KubePriorityClass", priorityClassName: "high" },
});
const high = { apiVersion: "scheduling.k8s.io/v1", kind: "PriorityClass", metadata: { name: "high" }, value: 1000 };

test("a new workload waits for its PriorityClass", () => {
  const hub = new MemoryHub(web, policy).settle();
  expect(hub.plan(web).conditions).toMatchObject([{ type: "Scheduled", reason: "MissingPriorityClass" }]);
  expect(hub.where(web)).toEqual([]);
  expect(hub.apply(high).settle().where(web)).toEqual(["a", "b", "c"]);
});

test("one that runs keeps its priority and its updates when the class is deleted", () => {
  const hub = new MemoryHub(web, policy, high).settle().delete(high);
  const spec = { replicas: 5, schedulePriority: { priority: 1000 } };
  expect(hub.apply(deployment("shop", "web", 5)).plan(web)).toMatchObject({ action: "sync", binding: { spec } });
  expect(hub.apply(policyFor(web)).plan(web).binding.spec.schedulePriority).toBeUndefined();
});
