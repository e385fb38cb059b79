import { describe, expect, test } from "vitest";
import { findCondition } from "../../../kube/meta/conditions.ts";
import { claim, mounting, workEntry } from "../../../test/support/hub-objects.ts";
import {
  bundle,
  clusterPolicyFor,
  configMap,
  deployment,
  onClusters,
  policyFor,
} from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import type { Json } from "../../../test/support/server.ts";
import { allUses, specOf } from "../../model/work.ts";
import { checkBundle } from "./check.ts";

const object = (apiVersion: string, kind: string, metadata: Json = {}, rest: Json = {}): Json => ({
  apiVersion,
  kind,
  metadata: { name: "x", ...metadata },
  ...rest,
});
const conf = configMap("", "conf");
const quota = object("v1", "ResourceQuota");
const clusterRole = object("rbac.authorization.k8s.io/v1", "ClusterRole");
const hook = (event: string) => object("batch/v1", "Job", { annotations: { "helm.sh/hook": event } });

function check(app: Json) {
  const hub = new MemoryHub(app);
  const isEditable = ({ kind }: Json) => kind !== "ResourceQuota";
  return checkBundle({ content: hub.content, interpreter: hub.interpreter, isEditable }, hub.template(app));
}

describe("checkBundle", () => {
  test.each([
    ["no manifests", bundle("shop", "app", [])],
    ["its own namespace, named or not", bundle("shop", "app", [conf, configMap("shop", "other")])],
    ["a further kind that it names", bundle("shop", "app", [quota], { kinds: [{ kind: "ResourceQuota" }] })],
    ["hooks of one name for different events", bundle("shop", "app", [hook("pre-install"), hook("post-install")])],
    ["anything in a ClusterBundle", bundle(undefined, "app", [quota, clusterRole, configMap("kube-system", "x")])],
  ])("accepts %s", (_, app) => expect(check(app)).toBeUndefined());

  test.each([
    ["manifests[1] has no metadata.name", [conf, object("v1", "ConfigMap", { name: "" })]],
    ["manifests[0] has no kind", [{ ...conf, kind: 7 }]],
    ["metadata.labels that are not a map", [object("v1", "ConfigMap", { labels: ["a"] })]],
    ["manifests[0] and manifests[1] are both ConfigMap shop/conf", [conf, configMap("shop", "conf")]],
    ["are both Job shop/x", [hook("pre-install"), hook("pre-install")]],
    ["manifests[0] is a list", [object("example.test/v1", "AllowList", {}, { items: [quota] })]],
    ["; and 2 more.", Array(7).fill({})],
    ["it has 5001 manifests", Array.from({ length: 5001 }, (_, index) => configMap("", `c${index}`))],
  ])("finds it invalid: %s", (message, manifests) => {
    const found = check(bundle("shop", "app", manifests));
    expect(found).toMatchObject({ reason: "InvalidBundle", message: expect.stringContaining(message) });
  });

  test.each([
    ["ConfigMap other/x is not in shop", [configMap("other", "x")], {}],
    ["ClusterRole x is cluster-scoped", [{ ...clusterRole, metadata: { name: "x", namespace: "shop" } }], {}],
    ["that spec.kinds does not name", [quota], { kinds: [{ group: "example.test", kind: "ResourceQuota" }] }],
    ["one of Towline's own kinds", [policyFor(conf)], {}],
    ["every cluster has its own", [configMap("", "kube-root-ca.crt")], {}],
    ["its defaultNamespace is not shop", [], { defaultNamespace: "other" }],
  ])("does not permit it: %s", (message, manifests, spec) => {
    const found = check(bundle("shop", "app", manifests, spec));
    expect(found).toMatchObject({ reason: "NotPermitted", message: expect.stringContaining(message) });
  });
});

describe("dependsOn", () => {
  const version = (name: string, value: string, dependsOn: string[] = []) =>
    bundle("shop", name, [configMap("", name, { value })], { dependsOn });
  const placing = (app: Json, clusters: string[], spec: Json = {}) =>
    policyFor(app, { ...onClusters(...clusters), ...spec }, app.metadata.name);
  const [base, app] = [version("base", "1"), version("app", "1", ["base"])];
  const waits = (hub: MemoryHub) => findCondition(hub.plan(app).conditions, "DependenciesReady");
  const workIn = (hub: MemoryHub) => hub.worksOf(hub.template(app).identity).get("a") as Json;
  const running = () =>
    new MemoryHub(base, app, placing(base, ["a"]), placing(app, ["a"])).settle().report().settle().report();

  test.each([
    { name: "is missing", others: [], where: [], says: "ClusterBundle base, which does not exist" },
    { name: "has no policy", others: [base], where: [], says: "which is not placed there" },
    { name: "is in one cluster", others: [base, placing(base, ["a"])], where: ["a"], says: "In b, it waits" },
    {
      name: "is unhealthy",
      others: [base, placing(base, ["a", "b"])],
      health: "Unhealthy",
      where: [],
      says: "not healthy",
    },
    { name: "is healthy", others: [base, placing(base, ["a", "b"])], where: ["a", "b"], says: "No cluster waits" },
    {
      name: "closes a cycle",
      others: [version("base", "1", ["third"]), version("third", "1", ["app"])],
      where: [],
      says: "Bundle shop/app → Bundle shop/base → Bundle shop/third → Bundle shop/app",
    },
  ])("a dependency that $name", ({ others, health, where, says }) => {
    const hub = new MemoryHub(app, placing(app, ["a", "b"]), ...others).settle().report(health).settle();
    expect(hub.where(app)).toEqual(where);
    expect(waits(hub)?.message).toContain(says);
  });

  test("a Bundle of its own namespace comes before a ClusterBundle of that name", () => {
    const shared = bundle(undefined, "base", [conf]);
    const hub = new MemoryHub(
      app,
      placing(app, ["a"]),
      base,
      shared,
      clusterPolicyFor(shared, onClusters("a"), "base"),
    );
    expect(hub.settle().report().settle().where(app)).toEqual([]);
    expect(hub.delete(base).settle().where(app)).toEqual(["a"]);
  });

  test("of two that are edited together, the dependent waits even if it is planned first", () => {
    const hub = running();
    const { content } = workIn(hub);
    hub
      .apply(version("base", "2"), version("app", "2", ["base"]))
      .reconcile(app)
      .settle();
    expect(workIn(hub).content).toBe(content);
    expect(workIn(hub.report().settle()).content).not.toBe(content);
  });

  test("a dependency that fails later removes nothing, and does not delay a suspension", () => {
    const hub = running().report("Unhealthy").settle();
    const { content } = workIn(hub);
    expect(waits(hub)?.status).toBe("True");
    hub.apply(version("app", "2", ["base"]), placing(app, ["a"], { suspension: { dispatching: true } })).settle();
    expect(specOf(workIn(hub))).toMatchObject({ suspendDispatching: true, workload: { content: { hash: content } } });
  });

  test.each([{}, { failover: { cluster: { purgeMode: "Directly" } } }])(
    "the old copy stays while the new one waits, under %j",
    (spec) => {
      const hub = running().apply(placing(app, ["b"], spec));
      expect(hub.settle().confirm().settle().where(app)).toEqual(["a"]);
    },
  );
});

describe("removals", () => {
  test.each([
    { holds: "a ConfigMap", manifests: [conf], fate: "deleted" },
    { holds: "a claim", manifests: [conf, claim("data")], fate: "retained" },
    { holds: "a scratch claim", manifests: [claim("data", { "towline.dev/retain": "false" })], fate: "deleted" },
  ])("a Bundle with $holds leaves after its replacement is healthy, and is $fate", ({ manifests, fate }) => {
    const app = bundle("shop", "app", manifests);
    const hub = new MemoryHub(app, policyFor(app, onClusters("a"))).settle().report();
    hub
      .apply(policyFor(app, onClusters("b")))
      .settle()
      .confirm()
      .settle();
    expect(hub.where(app)).toEqual(["a", "b"]);
    expect(hub.report().settle().removed).toEqual([`app a PolicyChanged ${fate}`]);
  });

  test("replicas are never divided", () => {
    const app = bundle("shop", "app", [deployment("", "web")]);
    const placement = { replicaScheduling: { replicaSchedulingType: "Divided" } };
    expect(new MemoryHub(app, policyFor(app, { placement })).settle().where(app)).toEqual(["a", "b", "c"]);
  });

  test("what a Bundle mounts stays in use when the hub loses the Bundle's content", () => {
    const shared = configMap("shop", "shared");
    const app = bundle("shop", "app", [mounting("web", shared)]);
    const hub = new MemoryHub(app, shared, policyFor(app, { ...onClusters("a"), propagateDeps: true }));
    const [work] = hub.settle().report().settle().worksOf(hub.template(app).identity).values();
    expect(hub.where(shared)).toEqual(["a"]);

    const reread = workEntry(specOf(work as Json), work?.metadata, work?.status);
    expect(reread.objects).toBeUndefined();
    expect(allUses(reread)).toContain(hub.template(shared).identity);
  });
});
