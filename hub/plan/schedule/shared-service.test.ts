import { expect, test } from "vitest";
import { cluster } from "../../../test/support/hub-objects.ts";
import { onClusters, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";

const metadata = { namespace: "shop", name: "web" };
const web = { apiVersion: "v1", kind: "Service", metadata, spec: { ports: [{ port: 80 }] } };
const named = (names: string) => [...names].map((name) => ({ name }));
/** Each letter is a cluster. Only a, b and c have joined. */
const shared = (providers: string, consumers: string) => ({
  apiVersion: "networking.karmada.io/v1alpha1",
  kind: "MultiClusterService",
  metadata,
  spec: { types: ["CrossCluster"], providerClusters: named(providers), consumerClusters: named(consumers) },
});
const tenant = (...clusterNames: string[]) => ({
  apiVersion: "towline.dev/v1alpha1",
  kind: "Tenant",
  metadata: { name: "shop" },
  spec: { namespaces: ["shop"], clusters: { clusterNames } },
});

test.each([
  ["a mistyped consumer", [shared("a", "b"), shared("a", "x")], "ab", ""],
  ["a mistyped provider", [shared("a", "b"), shared("x", "b")], "ab", ""],
  ["a name that is corrected", [shared("a", "b"), shared("a", "x"), shared("a", "b")], "ab", ""],
  ["a slip in the first list of consumers", [shared("a", ""), shared("a", "x")], "abc", ""],
  ["a slip when it takes over from a policy", [policyFor(web, onClusters("a", "b")), shared("a", "x")], "ab", ""],
  ["a slip that names another team's cluster", [tenant("a", "b"), shared("a", "b"), shared("a", "c")], "ab", ""],
  ["a new cluster beside a slip", [shared("a", "b"), shared("a", "cx")], "abc", ""],
  ["a cluster that is taken off", [shared("a", "bc"), shared("a", "b")], "ab", "c"],
  ["a move whose name is corrected", [shared("a", "b"), shared("a", "x"), shared("a", "c")], "ac", "b"],
  ["a move to a cluster that joins later", [shared("a", "b"), shared("a", "x"), cluster("x")], "ax", "b"],
  ["a Tenant that is narrowed during a slip", [shared("a", "b"), shared("a", "x"), tenant("a")], "a", "b"],
])("a MultiClusterService's Service after %s", (_name, edits, where, left) => {
  const hub = new MemoryHub(web);
  for (const edit of edits) hub.apply(edit).settle().report().settle().confirm().settle();

  expect(hub.where(web).join("")).toBe(where);
  expect(hub.removed.map((each) => each.split(" ")[1]).join("")).toBe(left);
});
