import { expect, test } from "vitest";
import { MAX_CONTENT_BYTES, MAX_CONTENT_OBJECTS } from "../../../kube/api/content.ts";
import { deletionLines } from "./delete.ts";
import { rowOf } from "./get.ts";
import { checkObjects, checkSize, withoutIdleHooks } from "./input.ts";
import { affinityOf, nextBundle, nextPolicy, withGroup } from "./settings.ts";
import { isOwnPolicy, targetOf } from "./target.ts";

const object = (name, metadata = {}, kind = "ConfigMap") => ({
  apiVersion: "v1",
  kind,
  metadata: { name, ...metadata },
});
const hook = (name, event) => object(name, { annotations: { "helm.sh/hook": event } });
const sources = (...objects) => objects.map((each, at) => ({ object: each, origin: `a.yaml:${at + 1}` }));
const scope = { defaultNamespace: "shop", isConfined: false, clusterKinds: new Set(["Node"]) };
const target = targetOf("web", undefined);

test.each([
  ["a duplicate", [object("a"), object("a", { namespace: "shop" })], "a.yaml:2: ConfigMap shop/a is also at a.yaml:1"],
  ["a cluster-scoped duplicate", [object("a", {}, "Node"), object("a", { namespace: "x" }, "Node")], "is also at"],
  ["a number as a label", [object("a", { labels: { v: 1 } })], 'a.yaml:1: ConfigMap a has a value for "v"'],
  ["a number as a namespace", [object("a", { namespace: 1 })], "metadata.namespace that is not text"],
  ["a list of annotations", [object("a", { annotations: [] })], "metadata.annotations that are not a map"],
])("%s is refused with its file and line", (_name, objects, message) => {
  expect(() => checkObjects(sources(...objects), scope)).toThrow(message);
});

test("a name may repeat in another namespace, or as a hook for another event", () => {
  const objects = [object("a"), object("a", { namespace: "lab" }), hook("a", "pre-install"), hook("a", "pre-upgrade")];
  expect(() => checkObjects(sources(...objects), scope)).not.toThrow();
});

test.each([object("a", { namespace: "lab" }), object("a", {}, "Node")])(
  "a namespaced Bundle refuses $kind",
  (stray) => {
    expect(() => checkObjects(sources(object("b"), stray), { ...scope, isConfined: true })).toThrow(
      /:2: .*--cluster-scoped/,
    );
  },
);

test("input that is empty, or past a limit, is refused", () => {
  const many = (count) => Array.from({ length: count }, () => ({ object: object("a"), origin: "" }));
  expect(() => checkSize([])).toThrow("nothing to deliver");
  expect(() => checkSize(many(MAX_CONTENT_OBJECTS))).not.toThrow();
  expect(() => checkSize(many(MAX_CONTENT_OBJECTS + 1))).toThrow("limit is 5000");
  expect(() => checkSize(sources({ ...object("a"), data: "é".repeat(MAX_CONTENT_BYTES / 2) }))).toThrow("32 MiB");
});

test("hooks that never run are left out, and all but tests are named", () => {
  const all = sources(hook("t", "test"), hook("d", "pre-delete"), hook("both", "pre-install,pre-delete"), object("a"));
  const { sources: kept, warnings } = withoutIdleHooks(all);
  expect(kept).toEqual(all.slice(2));
  expect(warnings).toEqual([expect.stringMatching(/^a.yaml:2: .* d /), expect.stringMatching(/both \(pre-delete\)$/)]);
});

test("an apply keeps each setting that no flag names, and an empty or negative flag clears one", () => {
  const flags = { dependsOn: ["base"], kinds: ["Role.rbac.authorization.k8s.io"], substitute: true };
  const stored = nextBundle(target, undefined, { content: "1", defaultNamespace: "web" }, flags);
  expect(stored.spec.kinds).toEqual([{ group: "rbac.authorization.k8s.io", kind: "Role" }]);
  const next = (given) => nextBundle(target, stored, { content: "2", defaultNamespace: "web" }, given);
  expect(next({})).toEqual({ ...stored, spec: { ...stored.spec, content: "2" } });
  const cleared = next({ dependsOn: [], kinds: [], substitute: false });
  expect([cleared.metadata, cleared.spec]).toEqual([{ name: "web" }, { content: "2", defaultNamespace: "web" }]);
});

test("the policy changes only in what the flags name", () => {
  const made = nextPolicy(target, undefined, { clusters: ["b", "a"], adopt: true });
  const stored = { ...made, spec: { ...made.spec, priority: 5 } };
  expect(nextPolicy(target, stored, {})).toBeUndefined();
  expect(nextPolicy(target, stored, { clusters: ["a", "b"] })).toEqual(stored);
  expect(nextPolicy(target, stored, { allClusters: true }).spec).toEqual({
    ...stored.spec,
    placement: { clusterAffinity: {} },
  });
  expect(nextPolicy(target, stored, { adopt: false }).spec).toEqual({ ...stored.spec, conflictResolution: "Abort" });
  expect(() => nextPolicy(target, undefined, { adopt: true })).toThrow("add --clusters");

  const resourceSelectors = [...made.spec.resourceSelectors, { apiVersion: "v1", kind: "Secret" }];
  const others = [
    { ...made, metadata: {} },
    { ...made, spec: { resourceSelectors } },
  ];
  expect([stored, ...others].map((each) => isOwnPolicy(each, target))).toEqual([true, false, false]);
});

test.each([{ clusters: [] }, { selector: "" }])("an empty choice of clusters never means all: %o", (flags) => {
  expect(() => affinityOf(flags)).toThrow();
});

test("a deletion says what stays, and what takes data with it", () => {
  const kept = object("k", { annotations: { "helm.sh/resource-policy": "keep" } });
  expect(deletionLines([kept, object("d", {}, "PersistentVolumeClaim")], false)).toEqual([
    "Staying, as the manifest asks (1 object):",
    "  ConfigMap k",
    "To be deleted, with its data (1 object):",
    "  PersistentVolumeClaim d",
  ]);
});

test("a list does not call a Bundle ready on the word of an earlier revision", () => {
  const status = { observedGeneration: 1, conditions: [{ type: "Ready", status: "True" }] };
  const stateAt = (generation) => rowOf({ ...target.ref, metadata: { name: "web", generation }, status }, 0)[2];
  expect([stateAt(1), stateAt(2)]).toEqual(["Ready", "Pending"]);
});

test.each([
  ["Role", ["rbac.authorization.k8s.io/v1"], "Role.rbac.authorization.k8s.io"],
  ["Role", ["a.test/v1", "b.test/v1"], "Role"],
  ["Role.a.test", ["b.test/v1"], "Role.a.test"],
])("--kinds %s with manifests of %j names %s", (kind, versions, named) => {
  const manifests = versions.map((apiVersion) => ({ apiVersion, kind: "Role", metadata: { name: "r" } }));
  expect(withGroup(kind, manifests)).toBe(named);
});
