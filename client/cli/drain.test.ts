import { expect, test } from "vitest";
import { Annotation } from "../../kube/api/keys.ts";
import { MAX_WITHDRAWAL_TASKS, WITHDRAWAL } from "../../kube/api/scheduling.ts";
import { drainState, drainStates } from "./drain.ts";

test.each([
  ["a listed copy", 1, "old-0", true],
  ["no copy", MAX_WITHDRAWAL_TASKS - 1, "other", false],
  ["a copy that a full list may have left out", MAX_WITHDRAWAL_TASKS, "other", true],
])("whether a drain waits for %s", (_name, length, cluster, waits) => {
  const gracefulEvictionTasks = Array.from({ length }, (_, at) => ({ fromCluster: `old-${at}`, producer: WITHDRAWAL }));
  const binding = { metadata: {}, spec: { clusters: [{ name: "new" }], gracefulEvictionTasks } };
  expect(drainState(binding, cluster)?.stays === false).toBe(waits);
});

function bound(apiVersion, kind, namespace, stuckInDrain = []) {
  const annotations = {
    [Annotation.clusterPolicyName]: "all",
    [Annotation.failover]: JSON.stringify({ stuckInDrain }),
  };
  const resource = { apiVersion, kind, namespace, name: "web" };
  return { metadata: { namespace, annotations }, spec: { resource, clusters: [{ name: "a" }, { name: "b" }] } };
}

test.each([
  ["a", ["stays: no other cluster can take it", ...Array(2).fill("stays: Deployment shop/web stays, and may need it")]],
  ["b", ["waiting for the hub", ...Array(2).fill("leaves after Deployment shop/web, which may need it")]],
])("what a drain of %s says where a workload is stuck in a", (cluster, texts) => {
  const bindings = [
    bound("apps/v1", "Deployment", "shop", ["a"]),
    bound("v1", "Service", "shop"),
    bound("rbac.authorization.k8s.io/v1", "ClusterRole", undefined),
    bound("v1", "Service", "other"),
  ];
  expect(drainStates(bindings, cluster).map(({ text }) => text)).toEqual([...texts, "waiting for the hub"]);
});

test.each(["NoTenant", "TenantConflict", "KindNotAllowed"])(
  "a drain does not wait for what is held with %s",
  (reason) => {
    const status = { conditions: [{ type: "Scheduled", status: "False", reason }] };
    expect(drainState({ ...bound("apps/v1", "Deployment", "shop"), status }, "a")?.stays).toBe(true);
  },
);

test.each([
  ["podSpecs", "stays: Widget shop/web stays, and may need it"],
  ["replicas", "stays: Widget shop/web stays, and may need it"],
  ["dependencies", "waiting for the hub"],
])("beside a stuck kind whose rule gives its %s, a Service is told: %s", (question, text) => {
  const widget = bound("example.com/v1", "Widget", "shop", ["a"]);
  const judges = { [`Widget.example.com ${question}`]: ["KindRule widgets"] };
  widget.metadata.annotations[Annotation.judgedBy] = JSON.stringify(judges);
  expect(drainStates([widget, bound("v1", "Service", "shop")], "a")[1].text).toBe(text);
});

test("a drain says why a workload is held", () => {
  const conditions = [{ type: "Scheduled", status: "False", reason: "InterpreterFailed", message: "line 3: oops" }];
  const binding = { ...bound("example.com/v1", "Widget", "shop"), status: { conditions } };
  expect(drainState(binding, "a")).toEqual({ stays: true, text: "stays: line 3: oops" });
});
