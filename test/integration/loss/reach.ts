import { expect, test } from "vitest";
import { configMap, deployment, onClusters, override, policyFor } from "../../support/manifests.ts";
import type { TestFleet } from "../../support/test-fleet.ts";
import { eventReasons, keyOf, mounting, pin } from "./rig.ts";

const EVERY_MAP = [{ apiVersion: "v1", kind: "ConfigMap" }];

export function reachTests(fleet: TestFleet) {
  test("an override without selectors leaves alone the kinds that an editor cannot write", async () => {
    const ns = await fleet.namespace();
    const quota = {
      apiVersion: "v1",
      kind: "ResourceQuota",
      metadata: { namespace: ns, name: "quota" },
      spec: { hard: { pods: "1" } },
    };
    const conf = configMap(ns, "conf");
    const resourceSelectors = [...EVERY_MAP, { apiVersion: "v1", kind: "ResourceQuota" }];
    await fleet.hub.create(conf, quota, policyFor(conf, { resourceSelectors, ...onClusters("member1") }));
    await pin(fleet.member(1), quota);
    const labelsOverrider = [{ operator: "add", value: { touched: "yes" } }];
    await fleet.hub.create(override(ns, "everything", { overrideRules: [{ overriders: { labelsOverrider } }] }));
    await fleet.member(1).until("ConfigMap", keyOf(conf), { metadata: { labels: { touched: "yes" } } });
    await fleet.settled();
    expect((await fleet.member(1).get("ResourceQuota", keyOf(quota))).metadata.labels).not.toHaveProperty("touched");
  });

  test("a shared dependency's binding names each user and each cluster once", async () => {
    const ns = await fleet.namespace();
    const conf = configMap(ns, "conf");
    const users = Array.from({ length: 30 }, (_, at) => mounting(ns, `web-${at}`, conf));
    const resourceSelectors = [{ apiVersion: "apps/v1", kind: "Deployment" }];
    await fleet.hub.create(conf, ...users, policyFor(conf, { resourceSelectors, propagateDeps: true }));
    const requiredBy = async () =>
      (await fleet.hub.get("ResourceBinding", `${ns}/conf-configmap`))?.spec.requiredBy ?? [];
    await expect.poll(requiredBy).toHaveLength(30);
    for (const number of [1, 2, 3]) await pin(fleet.member(number), conf);
    expect((await requiredBy()).flatMap(({ clusters = [] }) => clusters)).toHaveLength(3);
  });

  test("a workload that names 4,000 ConfigMaps arrives", async () => {
    const ns = await fleet.namespace();
    const maps = Array.from({ length: 4_000 }, (_, at) =>
      configMap(ns, `one-of-very-many-config-maps-with-a-long-name-${at}`),
    );
    const web = deployment(ns, "web");
    web.spec.template.spec.containers[0].envFrom = maps.map(({ metadata: { name } }) => ({ configMapRef: { name } }));
    await fleet.hub.create(maps[3_999], web, policyFor(web, { propagateDeps: true, ...onClusters("member1") }));
    await pin(fleet.member(1), web, maps[3_999]);
  });

  test("a binding that the hub's API server refuses gets an event, and explain gives the cause", async () => {
    const ns = await fleet.namespace();
    const name = "refuse-bindings";
    const api = { apiVersion: "admissionregistration.k8s.io/v1", metadata: { name } };
    const resourceRules = [
      { apiGroups: ["work.karmada.io"], apiVersions: ["*"], operations: ["CREATE"], resources: ["resourcebindings"] },
    ];
    const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": ns } };
    const validations = [{ expression: "false", message: "no bindings here" }];
    await fleet.hub.create(
      {
        ...api,
        kind: "ValidatingAdmissionPolicy",
        spec: { matchConstraints: { resourceRules, namespaceSelector }, validations },
      },
      { ...api, kind: "ValidatingAdmissionPolicyBinding", spec: { policyName: name, validationActions: ["Deny"] } },
    );
    const resource = { apiVersion: "v1", kind: "ConfigMap", name: "probe" };
    const probe = {
      apiVersion: "work.karmada.io/v1alpha2",
      kind: "ResourceBinding",
      metadata: { namespace: ns, name: "probe" },
      spec: { resource },
    };
    const tryOne = () =>
      fleet.hub.kubectl(["create", "--dry-run=server", "-f", "-"], JSON.stringify(probe)).catch(String);
    await expect.poll(tryOne).toContain("no bindings here");

    const conf = configMap(ns, "conf");
    await fleet.hub.create(conf, policyFor(conf, onClusters("member1")));
    await expect.poll(() => eventReasons(fleet.hub, ns, "conf")).toContain("BindingRefused");
    expect(await fleet.fleet.towline(["explain", "cm/conf", "-n", ns])).toMatch(
      /cannot store its binding: .*no bindings here/,
    );
    await fleet.hub.delete("ValidatingAdmissionPolicyBinding", name);
    await pin(fleet.member(1), conf);
  });
}

/** It leaves a backlog behind, so it runs last. */
export function backlogTest(fleet: TestFleet) {
  test("a deletion and an override go ahead of another namespace's backlog", async () => {
    const [busy, quiet] = [await fleet.namespace(), await fleet.namespace()];
    const [going, changing] = [configMap(quiet, "going"), configMap(quiet, "changing")];
    const terms = { resourceSelectors: EVERY_MAP, ...onClusters("member1") };
    await fleet.hub.create(going, changing, policyFor(going, terms));
    await pin(fleet.member(1), going, changing);
    const lanes = Array.from({ length: 8 }, (_, lane) =>
      Array.from({ length: 250 }, (_, at) => configMap(busy, `map-${lane}-${at}`)),
    );
    await Promise.all(lanes.map((maps) => fleet.hub.create(...maps)));

    await fleet.hub.create(policyFor(configMap(busy, "any"), terms));
    await fleet.hub.delete("ConfigMap", keyOf(going));
    const plaintext = [{ path: "/data/key", operator: "replace", value: "overridden" }];
    await fleet.hub.create(
      override(quiet, "change", { resourceSelectors: EVERY_MAP, overrideRules: [{ overriders: { plaintext } }] }),
    );
    await fleet.member(1).untilGone("ConfigMap", keyOf(going));
    await fleet.member(1).until("ConfigMap", keyOf(changing), { data: { key: "overridden" } });
    expect((await fleet.hub.list("ResourceBinding", busy)).length).toBeLessThan(1_500);
  });
}
