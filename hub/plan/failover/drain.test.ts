import { expect, test } from "vitest";
import { TaintKey } from "../../../kube/api/keys.ts";
import { claim, cluster } from "../../../test/support/hub-objects.ts";
import { clusterPolicyFor, deployment, onClusters, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";

const web = deployment("shop", "web");
const service = (namespace) => ({ apiVersion: "v1", kind: "Service", metadata: { namespace, name: "front" } });
const role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name: "reader" } };
const drainedA = cluster("a", {}, { taints: [{ key: TaintKey.drain, effect: "NoExecute" }] });
const BOTH = onClusters("a", "b");
const GROUPS = {
  placement: { clusterAffinities: ["a", "b"].map((name) => ({ affinityName: name, clusterNames: [name] })) },
};
const rest = (hub) => hub.settle().report().confirm().settle();

test.each([
  ["a Service of its namespace", service("shop"), BOTH, "ab"],
  ["a Service that has moved", service("shop"), GROUPS, "ab"],
  ["a cluster-scoped object", role, BOTH, "ab"],
  ["a Service of another namespace", service("other"), BOTH, "b"],
  ["another workload", deployment("shop", "api"), BOTH, "b"],
])("while a workload stays in a drained cluster, what becomes of %s", (_name, object, terms, expected) => {
  const hub = rest(new MemoryHub(web, policyFor(web, onClusters("a")), object, clusterPolicyFor(object, terms, "own")));
  expect(rest(hub.apply(drainedA)).where(object).join("")).toBe(expected);
  // It also outlasts a workload that only waits for its replacement.
  expect(
    hub
      .apply(policyFor(web, onClusters("c")))
      .settle()
      .where(object)
      .join(""),
  ).toBe(expected);
  expect(rest(hub).where(object)).toEqual(["b"]);
});

test("a hub that finds a cluster drained retains a duplicated claim there", () => {
  const data = claim("data");
  const hub = rest(new MemoryHub(data, policyFor(data, BOTH)));
  expect(rest(hub.apply(drainedA)).removed).toEqual(["data a Evicted retained"]);
});
