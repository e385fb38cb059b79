import { describe, expect, test } from "vitest";
import {
  byWeights,
  clusterPolicyFor,
  configMap,
  crd,
  deployment,
  onClusters,
  override,
  policyFor,
} from "../support/manifests.ts";
import type { Json } from "../support/server.ts";
import { TestFleet } from "../support/test-fleet.ts";
import { bounds } from "./power/bounds.ts";

const t = new TestFleet();
const FULLY_APPLIED = { type: "FullyApplied", status: "True" };
const placedOn = (key: string, ...names: string[]) =>
  t.hub.until("ResourceBinding", key, { spec: { clusters: names.map((name) => ({ name })) } });
const rule = (cluster: string, overriders: Json) => ({ targetCluster: { clusterNames: [cluster] }, overriders });
const replace = (path: string, value: Json) => ({ plaintext: [{ operator: "replace", path, value }] });
const withImage = (image: string) => ({ spec: { template: { spec: { containers: [{ name: "web", image }] } } } });

describe("matching", () => {
  test("an owner keeps its template until a higher rank preempts, or it lets go", async () => {
    const ns = await t.namespace();
    const [map, binding] = [configMap(ns, "a"), `${ns}/a-configmap`];
    await t.hub.create(map, clusterPolicyFor(map, { priority: 100, ...onClusters("member1") }, ns));
    await placedOn(binding, "member1");

    await t.hub.create(policyFor(map, onClusters("member2")));
    await t.settled();
    expect((await t.hub.get("ResourceBinding", binding)).metadata.annotations).toEqual({
      "clusterpropagationpolicy.karmada.io/name": ns,
      "towline.dev/policy-rank": "100 3",
      "towline.dev/template-uid": expect.any(String),
    });

    await t.hub.patch("PropagationPolicy", `${ns}/policy`, { spec: { preemption: "Always" } });
    await placedOn(binding, "member2");
    const resourceSelectors = [{ apiVersion: "v1", kind: "ConfigMap", name: "another" }];
    await t.hub.patch("PropagationPolicy", `${ns}/policy`, { spec: { resourceSelectors } });
    await placedOn(binding, "member1");
  });

  test("a namespaced policy selects nothing outside its namespace", async () => {
    const [own, other] = [await t.namespace(), await t.namespace()];
    const resourceSelectors = [
      { apiVersion: "v1", kind: "ConfigMap", namespace: other },
      { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole" },
    ];
    const role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name: own } };
    await t.hub.create(configMap(other, "theirs"), role, policyFor(configMap(own, "x"), { resourceSelectors }));
    await t.settled();
    expect(await t.hub.list("ResourceBinding", other)).toEqual([]);
    expect(await t.hub.list("ClusterResourceBinding")).toEqual([]);
  });

  test("a lazy policy acts only when its template changes", async () => {
    const ns = await t.namespace();
    const [map, key] = [configMap(ns, "a"), `${ns}/a`];
    await t.hub.create(map, policyFor(map, { activationPreference: "Lazy", ...onClusters("member1") }));
    await t.settled();
    expect(await t.hub.list("ResourceBinding", ns)).toEqual([]);

    await t.hub.patch("ConfigMap", key, { data: { key: "2" } });
    await placedOn(`${key}-configmap`, "member1");
    await t.hub.patch("PropagationPolicy", `${ns}/policy`, { spec: onClusters("member2") });
    await t.settled();
    await placedOn(`${key}-configmap`, "member1");

    await t.hub.patch("ConfigMap", key, { data: { key: "3" } });
    await t.member(2).until("ConfigMap", key, { data: { key: "3" } });
    await t.member(1).untilGone("ConfigMap", key);
  });

  test("dependentOverrides holds a workload back until they exist", async () => {
    const ns = await t.namespace();
    await t.hub.create(policyFor(configMap(ns, "a"), { dependentOverrides: ["site"] }), configMap(ns, "a"));
    await t.hub.untilCondition("ResourceBinding", `${ns}/a-configmap`, {
      type: "Scheduled",
      reason: "MissingOverrides",
    });
    expect(await t.member(1).get("ConfigMap", `${ns}/a`)).toBeUndefined();

    await t.hub.create(override(ns, "site", { overrideRules: [rule("member1", replace("/data/key", "site"))] }));
    expect((await t.member(1).until("ConfigMap", `${ns}/a`)).data).toEqual({ key: "site" });
  });

  test("suspension holds back one cluster, Overwrite adopts, and preserved copies outlast their template", async () => {
    const ns = await t.namespace();
    const key = `${ns}/a`;
    const theirs = await t.member(1).create(configMap(ns, "a", { key: "theirs" }));
    await t.hub.create(configMap(ns, "a"), policyFor(configMap(ns, "a"), { preserveResourcesOnDeletion: true }));
    const refusal = expect.stringMatching(/member1: .*exists already/);
    await t.hub.untilCondition("ResourceBinding", `${key}-configmap`, { type: "FullyApplied", message: refusal });
    await t.hub.patch("PropagationPolicy", `${ns}/policy`, { spec: { conflictResolution: "Overwrite" } });
    await t.member(1).until("ConfigMap", key, { metadata: { uid: theirs.metadata.uid }, data: { key: "value" } });

    await t.hub.patch("PropagationPolicy", `${ns}/policy`, {
      spec: { suspension: { dispatchingOnClusters: { clusterNames: ["member2"] } } },
    });
    await t.hub.until("ResourceBinding", `${key}-configmap`, { spec: { suspension: {} } });
    await t.hub.patch("ConfigMap", key, { data: { key: "2" } });
    await t.member(1).until("ConfigMap", key, { data: { key: "2" } });
    await t.hub.untilCondition("ResourceBinding", `${key}-configmap`, {
      message: expect.stringMatching(/member2: .*suspended/),
    });
    expect((await t.member(2).get("ConfigMap", key)).data).toEqual({ key: "value" });
    await t.hub.patch("PropagationPolicy", `${ns}/policy`, { spec: { suspension: null } });
    await t.member(2).until("ConfigMap", key, { data: { key: "2" } });

    await t.hub.delete("ConfigMap", key);
    await expect.poll(async () => (await t.member(1).get("ConfigMap", key)).metadata.labels).toBeUndefined();
  });

  test("a foreign scheduler's clusters are delivered to, and never changed", async () => {
    const ns = await t.namespace();
    const web = deployment(ns, "web", 4);
    await t.hub.create(web, policyFor(web, { schedulerName: "theirs" }));
    const binding = await t.hub.until("ResourceBinding", `${ns}/web-deployment`, { spec: { replicas: 4 } });
    expect(binding.spec.clusters).toBeUndefined();

    const clusters = [{ name: "member2", replicas: 3 }];
    await t.hub.patch("ResourceBinding", `${ns}/web-deployment`, { spec: { clusters } });
    await t.hub.patch("Deployment", `${ns}/web`, withImage("web:2"));
    await t.member(2).until("Deployment", `${ns}/web`, { spec: { replicas: 3, ...withImage("web:2").spec } });
    expect(
      (await t.hub.untilCondition("ResourceBinding", `${ns}/web-deployment`, FULLY_APPLIED)).spec.clusters,
    ).toEqual(clusters);
  });

  test("no kind is watched twice, even one that a policy selects and the hub itself needs", async () => {
    const role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name: "once" } };
    const resourceSelectors = [
      { apiVersion: role.apiVersion, kind: role.kind, name: "once" },
      { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", name: "once" },
      { apiVersion: "multicluster.x-k8s.io/v1alpha1", kind: "ServiceExport", name: "once" },
    ];
    await t.hub.create(clusterPolicyFor(role, { resourceSelectors }, "once"), role);
    await t.member(1).until("ClusterRole", "once");
    await t.settled();
    const watches = async () => {
      const page = await t.hub.cluster.api.text("GET", "/metrics");
      const series = page.matchAll(/^apiserver_longrunning_requests.*,resource="(\w+)".*"WATCH".* (\d+)$/gm);
      const counts: Record<string, number> = {};
      for (const [, resource, count] of series) counts[resource] = (counts[resource] ?? 0) + Number(count);
      return counts;
    };
    // The API server and its controllers watch too, so the hub's watches are those that end with it.
    const withHub = await watches();
    await t.fleet.hubs[0].stop();
    // The server ends them one by one.
    for (const resource of ["works", "customresourcedefinitions", "clusterroles", "namespaces"]) {
      await expect.poll(async () => (await watches())[resource]).toBeLessThan(withHub[resource]);
    }
    const without = await watches();
    await t.fleet.hubs[0].restart();
    const own = Object.entries(withHub).map(([resource, count]) => [resource, count - without[resource]] as const);
    expect(Object.fromEntries(own)).toMatchObject({ customresourcedefinitions: 1, clusterroles: 1, namespaces: 1 });
    // Secrets and ConfigMaps are also watched under narrow filters: the CA, join tokens, revisions and the client CA.
    expect(own.filter(([resource, count]) => count > 1 && !["secrets", "configmaps"].includes(resource))).toEqual([]);
  });

  test("only kinds that something needs are watched", async () => {
    const ns = await t.namespace();
    const watches = async () => {
      const page = await t.hub.cluster.api.text("GET", "/metrics");
      return Number(
        /^apiserver_longrunning_requests\{.*resource="podtemplates".*verb="WATCH".*\} (\d+)/m.exec(page)?.[1] ?? 0,
      );
    };
    const before = await watches();
    await t.hub.create(policyFor({ apiVersion: "v1", kind: "PodTemplate", metadata: { namespace: ns, name: "a" } }));
    await expect.poll(watches).toBe(before + 1);
    await t.hub.delete("PropagationPolicy", `${ns}/policy`);
    await expect.poll(watches).toBe(before);
  });

  test.each([
    ["statePreservation", { failover: { cluster: { statePreservation: { rules: [] } } } }],
    ["clusterAffinities", { placement: { clusterAffinity: {}, clusterAffinities: [{ affinityName: "a" }] } }],
  ])("a policy is refused at apply time: %s", async (words, spec) => {
    await expect(t.hub.create(policyFor(configMap("default", "a"), spec))).rejects.toThrow(
      new RegExp(`HTTP 422.*${words}`),
    );
  });
});

describe("replicas", () => {
  test("weights 170:110 divide 5 and then 6 without shrinking, and an override of replicas wins", async () => {
    const ns = await t.namespace();
    const [web, key] = [deployment(ns, "web", 5), `${ns}/web`];
    await t.hub.create(web, policyFor(web, byWeights({ member1: 170, member2: 110 })));
    await t.member(1).until("Deployment", key, { spec: { replicas: 3 } });
    await t.hub.patch("Deployment", key, { spec: { replicas: 6 } });
    await t.member(1).until("Deployment", key, { spec: { replicas: 4 } });
    await t.member(2).until("Deployment", key, { spec: { replicas: 2 } });

    await t.hub.create(override(ns, "more", { overrideRules: [rule("member2", replace("/spec/replicas", 9))] }));
    await t.member(2).until("Deployment", key, { spec: { replicas: 9 } });
  });

  test("a ReplicaSchedulingPolicy divides its own total, and one without weights changes nothing", async () => {
    const ns = await t.namespace();
    const [web, key] = [deployment(ns, "web", 1), `${ns}/web`];
    const weights = (byName: Record<string, number>) => ({
      staticWeightList: byWeights(byName).placement.replicaScheduling.weightPreference.staticWeightList,
    });
    const rsp = {
      ...policyFor(web, { totalReplicas: 10, preferences: weights({ member1: 1, member2: 2 }) }),
      kind: "ReplicaSchedulingPolicy",
    };
    await t.hub.create(web, policyFor(web), rsp);
    await t.member(1).until("Deployment", key, { spec: { replicas: 3 } });
    await t.member(2).until("Deployment", key, { spec: { replicas: 7 } });

    await t.hub.patch("ReplicaSchedulingPolicy", `${ns}/policy`, { spec: { preferences: weights({ elsewhere: 1 }) } });
    await t.hub.untilCondition("ResourceBinding", `${key}-deployment`, {
      type: "ReplicasDivided",
      reason: "NoWeights",
    });
    expect((await t.member(2).get("Deployment", key)).spec.replicas).toBe(7);

    await t.hub.delete("ReplicaSchedulingPolicy", `${ns}/policy`);
    await t.member(2).until("Deployment", key, { spec: { replicas: 1 } });
    await t.hub.until("ResourceBinding", `${key}-deployment`, {
      status: { conditions: [{ type: "Scheduled" }, FULLY_APPLIED] },
    });
  });

  test("a workload that waits for capacity is placed when a node brings some", async () => {
    const ns = await t.namespace();
    const web = deployment(ns, "web", 3);
    web.spec.template.spec.containers[0].resources = { requests: { cpu: "1" } };
    // The API server taints a new node, and this member has no controller to take that off.
    web.spec.template.spec.tolerations = [{ key: "node.kubernetes.io/not-ready", operator: "Exists" }];
    await t.hub.create(
      web,
      policyFor(web, { placement: { replicaScheduling: { replicaDivisionPreference: "Aggregated" } } }),
    );
    await t.hub.untilCondition("ResourceBinding", `${ns}/web-deployment`, {
      type: "Scheduled",
      reason: "NoClusterFit",
    });

    const status = { capacity: { cpu: "4", pods: "10" }, conditions: [{ type: "Ready", status: "True" }] };
    await t.member(2).create({ apiVersion: "v1", kind: "Node", metadata: { name: "big" }, status });
    await t.member(2).until("Deployment", `${ns}/web`, { spec: { replicas: 3 } });
    await placedOn(`${ns}/web-deployment`, "member2");
  });
});

describe("overrides", () => {
  test("one without selectors applies to what exists, is recorded, and is undone", async () => {
    const ns = await t.namespace();
    const [web, key] = [deployment(ns, "web"), `${ns}/web`];
    await t.hub.create(web, policyFor(web));
    const copy = await t.member(1).until("Deployment", key);

    const tag = (value: string) => ({ imageOverrider: [{ component: "Tag", operator: "replace", value }] });
    const resourceSelectors = [{ apiVersion: "apps/v1", kind: "Deployment", namespace: ns }];
    await t.hub.create(
      override(ns, "local", { overrideRules: [rule("member1", tag("local"))] }),
      override(undefined, ns, { resourceSelectors, overrideRules: [{ overriders: tag("fleet") }] }),
    );
    await t.member(2).until("Deployment", key, withImage("web:fleet"));
    await t.member(1).until("Deployment", key, withImage("web:local"));
    const annotations = {
      "policy.karmada.io/applied-overrides": expect.stringContaining('"policyName":"local"'),
      "policy.karmada.io/applied-cluster-overrides": expect.stringContaining(`"policyName":"${ns}"`),
    };
    await t.hub.until("Work", `karmada-es-member1/${copy.metadata.annotations["work.karmada.io/name"]}`, {
      metadata: { annotations },
    });

    await t.hub.delete("OverridePolicy", `${ns}/local`);
    await t.hub.delete("ClusterOverridePolicy", ns);
    await t.member(1).until("Deployment", key, withImage("web:1"));
  });

  test("one that fails holds back its cluster alone, and says where", async () => {
    const ns = await t.namespace();
    const key = `${ns}/a`;
    await t.hub.create(configMap(ns, "a"), policyFor(configMap(ns, "a")));
    await t.member(2).until("ConfigMap", key);
    await t.hub.create(override(ns, "broken", { overrideRules: [rule("member2", replace("/no/such", 1))] }));
    const message = expect.stringMatching(/^member2: .*broken.*\/no\/such/);
    await t.hub.untilCondition("ResourceBinding", `${key}-configmap`, {
      type: "OverridesApplied",
      status: "False",
      message,
    });

    await t.hub.patch("ConfigMap", key, { data: { key: "2" } });
    await t.member(1).until("ConfigMap", key, { data: { key: "2" } });
    expect((await t.member(2).get("ConfigMap", key)).data).toEqual({ key: "value" });
    await t.hub.delete("OverridePolicy", `${ns}/broken`);
    await t.member(2).until("ConfigMap", key, { data: { key: "2" } });
  });
});

describe("dependencies", () => {
  const using = (ns: string, name: string, map: string) => {
    const user = deployment(ns, name);
    user.spec.template.spec.containers[0].envFrom = [{ configMapRef: { name: map } }];
    return user;
  };

  test("follow their users, outlast a hub restart and a deleted binding, and go with the last user", async () => {
    const ns = await t.namespace();
    const key = `${ns}/shared`;
    const [a, b] = [using(ns, "a", "shared"), using(ns, "b", "shared")];
    await t.hub.create(
      a,
      b,
      policyFor(a, { propagateDeps: true, ...onClusters("member1") }, "a"),
      policyFor(b, { propagateDeps: true }, "b"),
      configMap(ns, "shared"),
      configMap(ns, "unused"),
    );
    const uids = async () =>
      Promise.all([1, 2].map(async (n) => (await t.member(n).until("ConfigMap", key)).metadata.uid));
    const before = await uids();

    await t.fleet.hubs[0].restart({ signal: "SIGKILL" });
    await t.hub.delete("ResourceBinding", `${ns}/b-deployment`);
    await t.hub.patch("ConfigMap", key, { data: { key: "2" } });
    for (const n of [1, 2]) await t.member(n).until("ConfigMap", key, { data: { key: "2" } });
    await t.settled();
    expect(await uids()).toEqual(before);

    await t.hub.delete("Deployment", `${ns}/b`);
    await t.member(2).untilGone("ConfigMap", key);
    expect((await t.member(1).list("ConfigMap", ns)).map(({ metadata }) => metadata.uid)).toEqual([before[0]]);
    await t.hub.delete("Deployment", `${ns}/a`);
    await t.member(1).untilGone("ConfigMap", key);
    await t.hub.untilGone("ResourceBinding", `${key}-configmap`);
  });

  test("go only where the overridden workload names them, beside what their own policy asks", async () => {
    const ns = await t.namespace();
    const web = using(ns, "web", "common");
    const path = "/spec/template/spec/containers/0/envFrom/0/configMapRef/name";
    await t.hub.create(
      configMap(ns, "common"),
      configMap(ns, "special"),
      override(ns, "special", {
        resourceSelectors: policyFor(web).spec.resourceSelectors,
        overrideRules: [rule("member2", replace(path, "special"))],
      }),
      policyFor(web, { propagateDeps: true, dependentOverrides: ["special"] }),
      web,
    );
    const namesIn = async (n: number) => (await t.member(n).list("ConfigMap", ns)).map(({ metadata }) => metadata.name);
    await expect.poll(() => Promise.all([namesIn(1), namesIn(2)])).toEqual([["common"], ["special"]]);

    await t.hub.create(policyFor(configMap(ns, "common"), onClusters("member2"), "own"));
    await expect.poll(() => Promise.all([namesIn(1), namesIn(2)])).toEqual([["common"], ["common", "special"]]);
  });
});

describe("names and limits", () => {
  test("objects arrive under names that are too long, odd or alike for a binding's", async () => {
    const ns = await t.namespace();
    const role = (name: string) => ({
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "Role",
      metadata: { namespace: ns, name },
    });
    const objects = [configMap(ns, "x".repeat(253)), ...["a:b", "a.b", "A:b", "ü ?#&"].map(role)];
    const resourceSelectors = objects.slice(0, 2).map(({ apiVersion, kind }) => ({ apiVersion, kind }));
    await t.hub.create(...objects, policyFor(objects[0], { resourceSelectors }));
    for (const { kind, metadata } of objects) await t.member(1).until(kind, `${ns}/${metadata.name}`);
    expect(await t.hub.list("ResourceBinding", ns)).toHaveLength(objects.length);
  });

  test("a Work too large to store fails alone, by name", async () => {
    const ns = await t.namespace();
    const resourceSelectors = [{ apiVersion: "v1", kind: "ConfigMap" }];
    const grow = { plaintext: [{ operator: "add", path: "/data/more", value: "y".repeat(700_000) }] };
    await t.hub.create(
      override(ns, "grow", {
        resourceSelectors: [{ ...resourceSelectors[0], name: "huge" }],
        overrideRules: [rule("member1", grow)],
      }),
      configMap(ns, "huge", { key: "x".repeat(1_000_000) }),
      configMap(ns, "small"),
      policyFor(configMap(ns, "huge"), { resourceSelectors, dependentOverrides: ["grow"] }),
    );
    const message = expect.stringMatching(/^member1: the Work cannot be written: .*too large/);
    await t.hub.untilCondition("ResourceBinding", `${ns}/huge-configmap`, { type: "FullyApplied", message });
    await t.member(2).until("ConfigMap", `${ns}/huge`);
    await t.member(1).until("ConfigMap", `${ns}/small`);
  });
});

describe("bounds", () => bounds(t));

test("a CRD and its resource reach a cluster that joins later, divided through the scale subresource", async () => {
  const ns = await t.namespace();
  const scale = { specReplicasPath: ".spec.size", statusReplicasPath: ".status.size" };
  const definition = crd("Flock", { subresources: { status: {}, scale } });
  const flock = {
    apiVersion: "example.test/v1",
    kind: "Flock",
    metadata: { namespace: ns, name: "f" },
    spec: { size: 6 },
  };
  await t.hub.create(
    definition,
    clusterPolicyFor(definition, {}, "flocks"),
    policyFor(flock, byWeights({ member1: 1, member3: 2 })),
    flock,
  );
  await t.member(1).until("Flock", `${ns}/f`, { spec: { size: 6 } });
  await t.hub.untilCondition("ClusterResourceBinding", "flocks.example.test-customresourcedefinition", FULLY_APPLIED);

  await t.fleet.addMember();
  await t.member(3).until("Flock", `${ns}/f`, { spec: { size: 4 } });
  await t.member(1).until("Flock", `${ns}/f`, { spec: { size: 2 } });
  for (const [n, size] of [
    [1, 2],
    [3, 4],
  ])
    await t.member(n).patch("Flock", `${ns}/f`, { status: { size } }, "status");
  await t.hub.until("Flock", `${ns}/f`, { status: { size: 6 } });
});
