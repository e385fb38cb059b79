import { describe, expect, test } from "vitest";
import { findCondition } from "../../../kube/meta/conditions.ts";
import { identityOf, refOf } from "../../../kube/meta/objects.ts";
import { claim, cluster, mounting } from "../../../test/support/hub-objects.ts";
import { bundle, byWeights, configMap, deployment, onClusters, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import type { Json } from "../../../test/support/server.ts";
import { specOf } from "../../model/work.ts";
import { whyForbidden } from "../../state/tenant-guard.ts";

const web = deployment("shop", "web");
const conf = configMap("shop", "conf");
const tenant = (spec: Json, name = "shop"): Json => ({
  apiVersion: "towline.dev/v1alpha1",
  kind: "Tenant",
  metadata: { name },
  spec: { namespaces: ["shop"], ...spec },
});
const only = (...clusterNames: string[]) => tenant({ clusters: { clusterNames } });
const denying = (kind: string, group?: string) => tenant({ kinds: { deny: [{ group, kind }] } });
const said = (hub: MemoryHub, object: Json, type = "Permitted") => findCondition(hub.plan(object).conditions, type);
const worksOf = (hub: MemoryHub, object: Json) => hub.worksOf(identityOf(refOf(object)));
const running = (...objects: Json[]) => new MemoryHub(...objects).settle().report().settle();
const confirmed = (hub: MemoryHub) => hub.settle().confirm().settle().report().settle();

describe("clusters", () => {
  test("a policy without an affinity means the Tenant's clusters, and nothing is refused", () => {
    const hub = running(only("a", "b"), web, policyFor(web));
    expect(hub.where(web)).toEqual(["a", "b"]);
    expect(said(hub, web)).toBeUndefined();
  });

  test("a cluster that the policy names is refused by name, and its share goes to the others", () => {
    const hub = running(only("a"), web, policyFor(web, byWeights({ a: 1, b: 1 })));
    expect(hub.plan(web).binding?.spec.clusters).toEqual([{ name: "a", replicas: 2 }]);
    expect(said(hub, web)).toMatchObject({
      reason: "ClusterNotAllowed",
      message: "b: Tenant shop does not allow the cluster (spec.clusters: it is not in clusterNames).",
    });
  });

  test("a selector that fits only the others' clusters is refused without their names", () => {
    const policy = policyFor(web, { placement: { clusterAffinity: { labelSelector: { matchLabels: { pci: "y" } } } } });
    const hub = running(cluster("vault", { labels: { pci: "y" } }), only("a"), web, policy);
    expect(hub.where(web)).toEqual([]);
    expect(said(hub, web)?.message).toContain("Tenant shop does not allow");
    expect(JSON.stringify(hub.plan(web).conditions)).not.toContain("vault");
  });

  test("a binding that is set by hand reaches neither a foreign nor a cordoned cluster", () => {
    const cordoned = cluster("b", {}, { taints: [{ key: "cordon", effect: "NoSchedule" }] });
    const hub = running(cordoned, only("a", "b"), web, policyFor(web, { schedulerName: "mine" }));
    hub.bindingOf(identityOf(refOf(web))).spec.clusters = ["a", "b", "c"].map((name) => ({ name }));
    expect(hub.settle().where(web)).toEqual(["a"]);
    expect([...(hub.plan(web).refused ?? [])].map(([name, { reason }]) => `${name} ${reason}`)).toEqual([
      "b TaintNotAllowed",
      "c ClusterNotAllowed",
    ]);
  });

  test("failover finds no replacement among the others' clusters", () => {
    const placement = { spreadConstraints: [{ maxGroups: 1 }] };
    const hub = running(only("a"), web, policyFor(web, { placement, failover: { cluster: {} } }));
    hub.apply(cluster("a", {}, { taints: [{ key: "fire", effect: "NoExecute" }] }));
    expect(confirmed(hub).where(web)).toEqual(["a"]);
    expect(said(hub, web, "Evicted")?.reason).toBe("NoReplacement");
  });

  test.each([
    { tolerations: undefined, where: ["b", "c"] },
    { tolerations: [{ key: "gpu", value: "other" }], where: ["b", "c"] },
    { tolerations: [{ key: "gpu", effect: "NoExecute" }], where: ["b", "c"] },
    { tolerations: [{ key: "gpu" }], where: ["a", "b", "c"] },
    { tolerations: [{ key: "*" }], where: ["a", "b", "c"] },
  ])("under the tolerations $tolerations, a policy that tolerates all reaches $where", ({ tolerations, where }) => {
    const reserved = cluster("a", {}, { taints: [{ key: "gpu", value: "ml", effect: "NoSchedule" }] });
    const policy = policyFor(web, { placement: { clusterTolerations: [{ operator: "Exists" }] } });
    const hub = running(reserved, tenant({ tolerations }), web, policy);
    expect(hub.where(web)).toEqual(where);
    expect(said(hub, web)?.reason).toBe(where.includes("a") ? undefined : "TaintNotAllowed");
  });

  test("its Namespace arrives only in its clusters, and stays where it is", () => {
    const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } };
    const hub = running(only("a", "b"), namespace);
    expect(hub.where(namespace)).toEqual(["a", "b"]);
    expect(confirmed(hub.apply(only("c"))).where(namespace)).toEqual(["a", "b", "c"]);
  });
});

describe("kinds", () => {
  test("a dependency is refused, and both it and its workload say so", () => {
    const app = mounting("app", conf);
    const hub = running(denying("ConfigMap"), conf, app, policyFor(app, { propagateDeps: true }));
    expect([hub.where(app), hub.where(conf)]).toEqual([["a", "b", "c"], []]);
    expect(said(hub, conf, "Scheduled")).toMatchObject({ status: "False", reason: "KindNotAllowed" });
    expect(hub.plan(conf).binding?.spec.requiredBy).toHaveLength(1);
    expect(said(hub, app)?.message).toContain("ConfigMap shop/conf does not come along");
  });

  test("a refused manifest holds its Bundle, and what runs stays", () => {
    const before = bundle("shop", "kit", [web]);
    const hub = running(denying("ConfigMap"), before, policyFor(before, onClusters("a")));
    const sent = worksOf(hub, before).get("a")?.specHash;
    confirmed(hub.apply(bundle("shop", "kit", [web, conf])));
    expect(said(hub, before)?.message).toContain("rules out ConfigMap shop/conf");
    expect(worksOf(hub, before).get("a")?.specHash).toBe(sent);
  });

  test("a stage that is still on a revision with a refused kind does not keep it", () => {
    const before = bundle("shop", "kit", [web, conf]);
    const stages = [
      { name: "first", clusters: { clusterNames: ["a"] }, approval: "Automatic", soakSeconds: 0 },
      { name: "rest", approval: "Manual", soakSeconds: 0 },
    ];
    const staged = { ...policyFor(before, { stages, progressDeadlineSeconds: 600 }), kind: "RolloutPolicy" };
    const hub = running(before, policyFor(before, onClusters("a", "b")), staged);
    confirmed(hub.apply(bundle("shop", "kit", [web])));
    expect(hub.where(before)).toEqual(["a", "b"]);
    expect(confirmed(hub.apply(denying("ConfigMap"))).where(before)).toEqual(["a"]);
    expect(said(hub, before)?.message).toMatch(/^b: Tenant shop does not allow the kind ConfigMap/);
  });
});

describe("narrowing", () => {
  test("changes stop at once, the copy waits to be confirmed, and an undo keeps it", () => {
    const hub = running(only("a", "b"), web, policyFor(web));
    const sent = worksOf(hub, web).get("b")?.specHash;
    hub
      .apply(only("a"), deployment("shop", "web", 2, "web:2"))
      .settle()
      .report()
      .settle();
    expect(worksOf(hub, web).get("b")?.specHash).toBe(sent);
    expect(said(hub, web, "WithdrawalHeld")?.message).toContain("Tenant shop");
    confirmed(hub.apply(only("a", "b")));
    expect([hub.where(web), hub.removed]).toEqual([["a", "b"], []]);
  });

  test("a replacement comes first", () => {
    const hub = running(only("a"), web, policyFor(web));
    expect(hub.apply(only("b")).settle().confirm().settle().where(web)).toEqual(["a", "b"]);
    expect(hub.report().settle().removed).toEqual(["web a TenantChanged deleted"]);
  });

  test("a workload that is pinned there leaves too, before its dependencies, and its claim is retained", () => {
    const data = claim("data");
    const app = mounting("app", conf, data);
    const hub = running(only("a", "b"), app, conf, data, policyFor(app, { propagateDeps: true, ...onClusters("b") }));
    hub.apply(only("a"), configMap("shop", "conf", { key: "new" })).settle();
    expect(worksOf(hub, conf).get("b")?.specJson).not.toContain("new");
    expect(confirmed(hub).removed).toEqual([
      "app b TenantChanged deleted",
      "conf b Unused deleted",
      "data b Unused retained",
    ]);
  });

  test("a kind that is denied leaves, and takes its dependencies along", () => {
    const app = mounting("app", conf);
    const hub = running(app, conf, policyFor(app, { propagateDeps: true, ...onClusters("a") }));
    confirmed(hub.apply(denying("Deployment", "apps")));
    expect(hub.removed).toEqual(["app a TenantChanged deleted", "conf a Unused deleted"]);
  });

  test("to delete the policy keeps no copy there", () => {
    const hub = running(web, policyFor(web, onClusters("a", "b")));
    confirmed(hub.delete(policyFor(web)).settle().apply(only("a")));
    expect(hub.removed).toEqual(["web b TenantChanged deleted"]);
    expect(said(hub, web)?.reason).toBe("ClusterNotAllowed");
  });

  test("a cluster that is relabelled out of the Tenant is left", () => {
    const ours = (name: string) => cluster(name, { labels: { team: "shop" } });
    const hub = running(
      ours("a"),
      ours("b"),
      tenant({ clusters: { labelSelector: { matchLabels: { team: "shop" } } } }),
      web,
      policyFor(web),
    );
    expect(confirmed(hub.apply(cluster("b"))).removed).toEqual(["web b TenantChanged deleted"]);
  });
});

describe("whole namespaces", () => {
  test("where a Tenant is required, one without places nothing and loses nothing", () => {
    const hub = running(web, policyFor(web, onClusters("a")));
    hub.requiresTenant = true;
    confirmed(hub.apply(policyFor(web, onClusters("b"))));
    expect([hub.where(web), said(hub, web, "Scheduled")?.reason]).toEqual([["a"], "NoTenant"]);
    expect(
      confirmed(hub.apply(tenant({})))
        .confirm()
        .settle()
        .where(web),
    ).toEqual(["b"]);
  });

  test("two Tenants give what both allow, and the account of either", () => {
    const other = tenant({ clusters: { exclude: ["a"] }, serviceAccountName: "deployer" }, "audit");
    const hub = running(only("a", "b"), other, web, policyFor(web));
    expect([...worksOf(hub, web)].map(([name, work]) => [name, specOf(work).serviceAccountName])).toEqual([
      ["b", "deployer"],
    ]);
  });
});

test.each([
  { name: "a cluster", now: only("b"), why: "does not allow the cluster" },
  { name: "a kind", now: denying("Deployment", "apps"), why: "does not allow the kind" },
  { name: "an account", now: tenant({ serviceAccountName: "deployer" }), why: "serviceAccountName" },
])("a plan that a Tenant has overtaken in $name is not written", ({ now, why }) => {
  const hub = running(web, policyFor(web));
  const spec = specOf(worksOf(hub, web).get("a") as Json);
  const owner = { annotation: "towline.dev/template", key: identityOf(refOf(web)) };
  expect(whyForbidden(hub, owner, "a", spec)).toBeUndefined();
  expect(whyForbidden(hub.apply(now), owner, "a", spec)).toContain(why);
});

test("an import's Works are bound as the import is", () => {
  const ask = (now: Json) =>
    whyForbidden(new MemoryHub(now), { annotation: "towline.dev/service-import", key: "shop/db" }, "a", {});
  expect(ask(denying("EndpointSlice", "discovery.k8s.io"))).toBeUndefined();
  expect(ask(denying("Service"))).toContain("an import makes one");
  expect(ask(only("b"))).toContain("does not allow the cluster");
});

test("a refused kind's binding names no cluster once its copies have gone, and is placed afresh when allowed", () => {
  const hub = confirmed(running(tenant({}), web, policyFor(web, onClusters("a"))).apply(denying("Deployment", "apps")));
  expect([hub.where(web), hub.plan(web).binding?.spec.clusters]).toEqual([[], undefined]);
  expect(hub.apply(tenant({})).settle().where(web)).toEqual(["a"]);
});
