import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse, parseAllDocuments, stringify } from "yaml";
import { JOIN_VALUES, render } from "../../support/charts.ts";
import { configMap, deployment, onClusters, override, policyFor } from "../../support/manifests.ts";
import { runToEnd } from "../../support/programs.ts";
import type { Json } from "../../support/server.ts";
import type { TestFleet } from "../../support/test-fleet.ts";

export function promote(t: TestFleet) {
  const run = (args: string, kubeconfig = t.fleet.plane.hub.kubeconfig) =>
    runToEnd(t.fleet.plane.programs, "towline", { kubeconfig }, "promote", ...args.split(" "));
  const refusal = async (args: string, kubeconfig?: string) => {
    const { code, stdout, stderr } = await run(args, kubeconfig);
    expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
    return stderr;
  };
  const inMember = (flags: string[], ...items: Json[]) =>
    t.member(1).kubectl(["apply", ...flags, "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));

  test.each([
    ["kubectl", []],
    ["flux", ["--server-side", "--field-manager=kustomize-controller"]],
  ])("applying what it prints changes nothing that %s made", async (tool, flags) => {
    const ns = `made-by-${tool}`;
    const metadata = (name: string) => ({ namespace: ns, name });
    const web = deployment(ns, "web", 3);
    web.metadata.labels = { app: "web", "kustomize.toolkit.fluxcd.io/name": "shop" };
    Object.assign(web.spec.template.spec, {
      serviceAccountName: "web",
      volumes: [
        { name: "a", configMap: { name: "settings" } },
        { name: "b", secret: { secretName: "keys" } },
        { name: "c", persistentVolumeClaim: { claimName: "data" } },
        { name: "d", configMap: { name: "absent", optional: true } },
      ],
    });
    const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const objects = [
      web,
      configMap(ns, "settings", { on: "yes", mode: "0644" }),
      { apiVersion: "v1", kind: "Secret", metadata: metadata("keys"), data: { key: "c2VjcmV0" } },
      { apiVersion: "v1", kind: "ServiceAccount", metadata: metadata("web") },
      { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: metadata("data"), spec: claim },
      {
        apiVersion: "v1",
        kind: "Service",
        metadata: metadata("web"),
        spec: { type: "NodePort", ports: [{ port: 80 }] },
      },
    ];
    await inMember(flags, { apiVersion: "v1", kind: "Namespace", metadata: { name: ns } }, ...objects);
    await t.member(1).kubectl(["rollout", "restart", "deploy/web", "-n", ns]);
    const substance = () =>
      Promise.all(
        objects.map(async ({ kind, metadata: { name } }) => {
          const { metadata, spec, data } = await t.member(1).get(kind, `${ns}/${name}`);
          return { uid: metadata.uid, spec, data };
        }),
      );
    const before = await substance();

    const { stdout, stderr } = await run(`deploy/web -n ${ns} --cluster member1 --dependencies`);
    expect(stderr).toContain(`ConfigMap ${ns}/absent is left out: it does not exist in member1`);
    expect(stdout).not.toMatch(/fluxcd|last-applied|resourceVersion/);
    await t.hub.kubectl(["apply", "-f", "-"], stdout);
    await t.hub.kubectl(["apply", "-f", "-"], (await run(`svc web -n ${ns} --cluster member1 -o json`)).stdout);
    for (const { kind, metadata } of objects) {
      await t
        .member(1)
        .until(kind, `${ns}/${metadata.name}`, { metadata: { labels: { "karmada.io/managed": "true" } } });
    }
    await t.settled();
    expect(await substance()).toEqual(before);
    expect(await t.member(2).get("Deployment", `${ns}/web`)).toBeUndefined();
    expect(await refusal(`deploy/web -n ${ns} --cluster member1`)).toContain("the hub delivers it there already");
  });

  test("its policy outranks one that is there, and an override is named", async () => {
    const ns = await t.namespace();
    const map = configMap(ns, "settings");
    await inMember([], map);
    const overrideRules = [{ overriders: { labelsOverrider: [{ operator: "add", value: { a: "b" } }] } }];
    await t.hub.create(
      policyFor(map, { priority: 5, ...onClusters("member2") }, "settings-configmap"),
      override(ns, "label", { overrideRules }),
    );
    await t.settled();
    const promoted = () => run(`cm/settings -n ${ns} --cluster member1`);
    const { stdout, stderr } = await promoted();
    expect(stderr).toContain(`OverridePolicy label selects ConfigMap ${ns}/settings, and may change it`);
    const printed = parseAllDocuments(stdout).map((each) => each.toJS());
    expect(printed).toMatchObject([{ kind: "PropagationPolicy", spec: { priority: 6 } }, { kind: "ConfigMap" }]);
    // The rival would keep a template that the hub saw first. The hub knows the new policy once it outranks that too.
    await t.hub.create(printed[0]);
    await expect.poll(async () => (await promoted()).stdout).toContain("priority: 7");
    await t.hub.create(printed[1]);
    await t.member(1).until("ConfigMap", `${ns}/settings`, { metadata: { labels: { a: "b" } } });
    expect(await t.member(2).get("ConfigMap", `${ns}/settings`)).toBeUndefined();
  });

  test("it refuses what is another's, missing, or on the hub", async () => {
    const ns = await t.namespace();
    const owned = configMap(ns, "owned");
    owned.metadata.ownerReferences = [
      { apiVersion: "x.test/v1", kind: "Maker", name: "m", uid: "1", controller: true },
    ];
    await inMember([], owned, configMap(ns, "both"));
    await t.hub.create(configMap(ns, "both"));
    for (const [args, cause] of [
      [`cm/owned -n ${ns} --cluster member1`, "Maker m controls it"],
      [`cm/both -n ${ns} --cluster member1`, `the hub has its own ConfigMap ${ns}/both`],
      [`cm/typo -n ${ns} --cluster member1`, "it does not exist in member1"],
      [`cm/both -n ${ns} --cluster typo`, 'cluster "typo" not found'],
      ["secret/any -n towline-agent --cluster member1", "shows nothing of it"],
    ] as const) {
      expect(await refusal(args)).toContain(cause);
    }
  });

  test("it needs its own right, and the right to read each object", async () => {
    const ns = await t.namespace();
    await inMember([], configMap(ns, "settings"));
    const kubectl = (args: string) => t.hub.kubectl(args.split(" "));
    const bind = (role: string) =>
      kubectl(`create clusterrolebinding ${ns}-${role} --clusterrole=${role} --serviceaccount=${ns}:user`);
    const role = (name: string, rule: Json) =>
      t.hub.create({
        apiVersion: "rbac.authorization.k8s.io/v1",
        kind: "ClusterRole",
        metadata: { name },
        rules: [rule],
      });
    await role("promoter", {
      apiGroups: ["cluster.karmada.io"],
      resources: ["clusters/objects"],
      resourceNames: ["member1"],
      verbs: ["get"],
    });
    await role("map-reader", { apiGroups: [""], resources: ["configmaps"], verbs: ["get"] });
    await kubectl(`create serviceaccount user -n ${ns}`);
    await Promise.all(["promoter", "map-reader", "towline-editor"].map(bind));
    const config = parse(readFileSync(t.fleet.plane.hub.kubeconfig, "utf8"));
    config.users[0].user = { token: (await kubectl(`create token user -n ${ns}`)).trim() };
    const kubeconfig = join(t.dir, "promoter.kubeconfig");
    writeFileSync(kubeconfig, stringify(config));

    expect((await run(`cm/settings -n ${ns} --cluster member1`, kubeconfig)).stdout).toContain("key: value");
    expect(await refusal(`cm/settings -n ${ns} --cluster member2`, kubeconfig)).toContain(
      "may not get clusters.cluster.karmada.io/objects",
    );
    expect(await refusal(`secret/keys -n ${ns} --cluster member1`, kubeconfig)).toMatch(/may not get secrets/);
  });

  test("the agent's chart keeps it off unless asked", async () => {
    const allows = async (values: Json) =>
      (await render("agent", { ...JOIN_VALUES, ...values }))
        .pod("Deployment")
        .containers[0].args.includes("--allow-promote");
    expect([await allows({}), await allows({ promote: { enabled: true } })]).toEqual([false, true]);
  });
}
