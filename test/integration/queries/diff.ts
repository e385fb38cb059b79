import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { byWeights, configMap, deployment, onClusters, override, policyFor } from "../../support/manifests.ts";
import { runToEnd } from "../../support/programs.ts";
import type { Json } from "../../support/server.ts";
import type { TestFleet } from "../../support/test-fleet.ts";

export function diff(t: TestFleet) {
  const file = (text: string) => {
    const path = join(mkdtempSync(join(t.dir, "diff-")), "file.yaml");
    writeFileSync(path, text);
    return path;
  };
  const yaml = (objects: Json[]) => objects.map((each) => JSON.stringify(each)).join("\n---\n");
  const towline = (args: string[], kubeconfig = t.fleet.plane.hub.kubeconfig) =>
    runToEnd(t.fleet.plane.programs, "towline", { kubeconfig }, ...args);
  const run = (objects: Json[], kubeconfig?: string) => towline(["diff", "-f", file(yaml(objects))], kubeconfig);
  const explain = async (namespace: string, ref: string) =>
    JSON.parse((await towline(["explain", ref, "-n", namespace, "-o", "json"])).stdout);
  const secret = (namespace: string, value: string) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { namespace, name: "keys" },
    data: { password: Buffer.from(value).toString("base64") },
  });

  async function kubeconfigWith(namespace: string, rules: Json[]) {
    const metadata = { namespace, name: "user" };
    const apiVersion = "rbac.authorization.k8s.io/v1";
    await t.hub.create(
      { apiVersion: "v1", kind: "ServiceAccount", metadata },
      { apiVersion, kind: "Role", metadata, rules },
      {
        apiVersion,
        kind: "RoleBinding",
        metadata,
        roleRef: { kind: "Role", name: "user" },
        subjects: [{ kind: "ServiceAccount", ...metadata }],
      },
    );
    const config = parse(readFileSync(t.fleet.plane.hub.kubeconfig, "utf8"));
    config.users[0].user = { token: (await t.hub.kubectl(["create", "token", "user", "-n", namespace])).trim() };
    return file(stringify(config));
  }

  test("a new namespace, workload and policy are shown for each member, and nothing is written", async () => {
    const web = deployment("not-there", "web", 3);
    const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: "not-there" } };
    const { code, stdout } = await run([namespace, web, policyFor(web, byWeights({ member1: 2, member2: 1 }))]);
    expect(stdout).toMatch(/member1.*\+ +replicas: 2.*member2.*\+ +replicas: 1/s);
    expect(code).toBe(1);
    for (const server of [t.hub, t.member(1)]) expect(await server.get("Namespace", "not-there")).toBeUndefined();
  });

  test("an adoption is shown with all that it removes", async () => {
    const ns = await t.namespace();
    const [old, web] = [deployment(ns, "web"), deployment(ns, "web")];
    old.spec.template.spec.containers[0].env = [{ name: "FROM_HELM", value: "1" }];
    old.spec.template.spec.serviceAccountName = "chart";
    await t.member(1).until("Namespace", ns);
    await t.member(1).kubectl(["create", "--field-manager=helm", "-f", "-"], JSON.stringify(old));
    const before = await t.member(1).get("Deployment", `${ns}/web`);

    const { stdout } = await run([web, policyFor(web, { ...onClusters("member1"), conflictResolution: "Overwrite" })]);
    const removed = stdout.match(/^- .*/gm)?.map((line) => line.replace(/^[- ]+/, ""));
    expect(removed?.join(" ")).toMatch(/name: FROM_HELM.*serviceAccount: chart serviceAccountName: chart$/);
    expect(stdout).not.toMatch(/^- .*(imagePullPolicy|strategy|dnsPolicy)/m);
    expect(await t.member(1).get("Deployment", `${ns}/web`)).toEqual(before);
  });

  test("edits of a template and of policies show what would change, go or be refused", async () => {
    const ns = await t.namespace();
    const web = deployment(ns, "web");
    const [container] = web.spec.template.spec.containers;
    container.envFrom = [{ secretRef: { name: "keys" } }];
    container.env = [
      { name: "KEPT", value: "1" },
      { name: "DROPPED", value: "2" },
    ];
    const policy = policyFor(web, { ...onClusters("member1", "member2"), propagateDeps: true });
    const applied = [secret(ns, "first-password"), web, policy];
    // Without the first line, kubectl 1.30 takes the whole stream for JSON.
    await t.hub.kubectl(["apply", "-f", "-"], `---\n${yaml(applied)}`);
    await t.hub.untilCondition("ResourceBinding", `${ns}/keys-secret`, { type: "FullyApplied", status: "True" });
    await t.hub.untilCondition("ResourceBinding", `${ns}/web-deployment`, { type: "FullyApplied", status: "True" });
    const version = async () => (await t.member(1).get("Deployment", `${ns}/web`)).metadata.resourceVersion;
    const before = await version();
    expect(await run(applied)).toMatchObject({ code: 0, stdout: "" });

    container.image = "web:2";
    container.env.pop();
    const edited = await run([web, secret(ns, "second-password")]);
    expect(edited.code).toBe(1);
    for (const line of [/^-.*image: web:1/m, /^\+.*image: web:2/m, /^-.*DROPPED/m, /^\+.*password: /m]) {
      expect(edited.stdout).toMatch(line);
    }
    expect(edited.stdout).not.toMatch(/^[-+].*KEPT/m);

    const narrowed = await run([policyFor(web, { ...onClusters("member1"), propagateDeps: true })]);
    expect(narrowed.stdout).toMatch(/^-kind: Deployment/m);
    expect(narrowed.stdout).toMatch(/^-kind: Secret/m);
    expect(narrowed.stdout).not.toContain("member1");
    for (const value of ["first-password", "second-password"]) {
      expect(edited.stdout + narrowed.stdout).not.toContain(secret(ns, value).data.password);
    }

    const plaintext = [{ path: "/spec/nowhere/x", operator: "replace", value: 1 }];
    const broken = await run([override(ns, "broken", { overrideRules: [{ overriders: { plaintext } }] })]);
    expect(broken.code).toBeGreaterThan(1);
    expect(broken.stdout + broken.stderr).toContain("/spec/nowhere/x");
    const invalid = await run([{ ...web, spec: { ...web.spec, replicas: -1 } }]);
    expect(invalid.code).toBeGreaterThan(1);
    expect(invalid.stdout + invalid.stderr).toContain("spec.replicas");
    expect(await version()).toBe(before);
  });

  test("a member's quota shows, and a cluster that does not answer is named", async () => {
    const ns = await t.namespace();
    const hard = { configmaps: "0" };
    await t
      .member(1)
      .create({ apiVersion: "v1", kind: "ResourceQuota", metadata: { namespace: ns, name: "none" }, spec: { hard } });
    await t.member(1).patch("ResourceQuota", `${ns}/none`, { status: { hard, used: hard } }, "status");
    const agent = t.fleet.agents.get("member2");
    await agent?.stop();
    try {
      const { code, stdout, stderr } = await run([configMap(ns, "c"), policyFor(configMap(ns, "c"))]);
      expect(stdout + stderr).toMatch(/member1.*exceeded quota/s);
      expect(stdout + stderr).toMatch(/member2/);
      expect(code).toBeGreaterThan(1);
    } finally {
      await agent?.start();
    }
  });

  test("it needs the right to make the change, and shows nothing that the caller may not read", async () => {
    const ns = await t.namespace();
    const keys = await t.hub.create(secret(ns, "x"));
    const kubeconfig = await kubeconfigWith(ns, [
      { apiGroups: ["policy.karmada.io"], resources: ["propagationpolicies"], verbs: ["get", "create"] },
      { apiGroups: [""], resources: ["configmaps"], verbs: ["get"] },
    ]);
    const denied = await run([configMap(ns, "c")], kubeconfig);
    expect(denied.stderr).toMatch(/permission denied.*create/);
    const hidden = await run([policyFor(keys)], kubeconfig);
    expect(hidden.stdout + hidden.stderr).toContain("1 object that you may not read");
    expect(hidden.stdout).not.toContain("password");
    expect((await towline(["explain", "secret/keys", "-n", ns], kubeconfig)).stderr).toContain("permission denied");
  });

  test("explain names the policies, each cluster's reason, the overrides and what blocks", async () => {
    const ns = await t.namespace();
    const web = deployment(ns, "web");
    await t.hub.create(web, policyFor(deployment(ns, "wbe"), {}, "typo"));
    expect(await explain(ns, "deploy/web")).toMatchObject({
      policies: [{ policy: { name: "typo" }, why: "it selects the name wbe" }],
      blockers: ["No policy selects it, and no workload needs it."],
    });

    const labelsOverrider = [{ operator: "add", value: { tier: "edge" } }];
    await t.member(1).create(web);
    await t.hub.create(
      override(ns, "edge", { overrideRules: [{ overriders: { labelsOverrider } }] }),
      policyFor(web, { ...onClusters("member1"), priority: 2 }, "high"),
      policyFor(web, {}, "low"),
    );
    await t.hub.untilCondition("ResourceBinding", `${ns}/web-deployment`, { message: expect.stringMatching(/exists/) });
    expect(await explain(ns, "deploy/web")).toMatchObject({
      policies: [
        { policy: { name: "high" }, chosen: true },
        { policy: { name: "low" }, why: "its priority 0 is below the 2 of high" },
      ],
      clusters: [
        { cluster: "member1", chosen: true, replicas: 2, overrides: [{ name: "edge" }] },
        { cluster: "member2", why: "it is not in clusterNames" },
      ],
      blockers: [expect.stringMatching(/^member1: .*exists already/)],
    });
  });

  test("explain names an override that changed nothing, a selector for nothing, and the cause of ill health", async () => {
    const ns = await t.namespace();
    const [web, conf] = [deployment(ns, "web"), configMap(ns, "conf")];
    const overriders = { imageOverrider: [{ component: "Tag", operator: "replace", value: "next" }] };
    const targetCluster = { labelSelector: { matchLabels: { tier: "edgy" } } };
    await t.hub.create(
      override(ns, "tag", { overrideRules: [{ overriders }, { targetCluster, overriders }] }),
      ...[web, conf].flatMap((each) => [each, policyFor(each, onClusters("member1"), each.metadata.name)]),
    );
    // An override that the hub sees late makes a new generation, which a report on the first would not cover.
    const overridden = { spec: { template: { spec: { containers: [{ image: "web:next" }] } } } };
    const live = await t.member(1).until("Deployment", `${ns}/web`, overridden);
    await t.member(1).until("ConfigMap", `${ns}/conf`);
    const { stdout } = await towline(["explain", "cm/conf", "-n", ns]);
    expect(stdout).toContain("spec.overrideRules[0].overriders.imageOverrider[0] changed nothing in member1.");
    expect(stdout).toContain("spec.overrideRules[1].targetCluster matches no cluster.");
    expect(stdout).not.toContain("overridden by");

    const conditions = [{ type: "ReplicaFailure", status: "True", message: "exceeded quota: pods" }];
    const status = { observedGeneration: live.metadata.generation, conditions };
    await t.member(1).patch("Deployment", `${ns}/web`, { status }, "status");
    await expect
      .poll(() => explain(ns, "deploy/web"))
      .toMatchObject({
        clusters: [{ overrides: [{ name: "tag" }] }, {}],
        blockers: [expect.stringMatching(/^member1: .*exceeded quota: pods/)],
      });
  });
}
