// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these strings are what users write
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  bundle,
  clusterPolicyFor,
  configMap,
  deployment,
  deploymentStatus,
  onClusters,
  override,
  policyFor,
} from "../support/manifests.ts";
import { runToEnd } from "../support/programs.ts";
import type { Json } from "../support/server.ts";
import { TestFleet } from "../support/test-fleet.ts";

const t = new TestFleet({ hubFlags: ["--reconnect-grace", "1s"] });
const BOTH = onClusters("member1", "member2");
const CANARY = { name: "canary", clusters: { clusterNames: ["member1"] } };
const MANUAL = { stages: [CANARY, { name: "rest", approval: "Manual" }] };

const annotated = (object: Json) => ({
  ...object,
  metadata: { ...object.metadata, annotations: { "towline.dev/substitute": "true" } },
});
const label = (member: number, labels: Json) => t.hub.patch("Cluster", `member${member}`, { metadata: { labels } });
const towline = (namespace: string, ...args: string[]) =>
  runToEnd(t.fleet.plane.programs, "towline", { kubeconfig: t.fleet.plane.hub.kubeconfig, namespace }, ...args);
const metrics = async () => (await fetch(`${t.fleet.hubs[0].probeUrl}/metrics`)).text();

function staging({ apiVersion, kind, metadata: { namespace, name } }: Json, spec: Json) {
  return {
    apiVersion: "towline.dev/v1alpha1",
    kind: namespace ? "RolloutPolicy" : "ClusterRolloutPolicy",
    metadata: { namespace, name },
    spec: { resourceSelectors: [{ apiVersion, kind, name }], ...spec },
  };
}

async function rollout(namespace: string, ...args: string[]) {
  const result = await towline(namespace, "rollout", ...args);
  expect(result).toMatchObject({ code: 0 });
  return result.stdout;
}

test("each cluster gets its own values, and one that lacks a value waits alone", async () => {
  const ns = await t.namespace();
  const key = `${ns}/db`;
  const stringData = { url: "hunter2@${cluster.labels.example.com/db}/${HOME}" };
  const secret = annotated({ apiVersion: "v1", kind: "Secret", metadata: { namespace: ns, name: "db" }, stringData });
  const labelsOverrider = [{ operator: "add", value: { in: "${cluster.name}" } }];
  const having = (host: string) => ({ data: { url: btoa(`hunter2@${host}/\${HOME}`) } });
  await label(1, { "example.com/db": "one" });
  await t.hub.create(annotated(override(ns, "in", { overrideRules: [{ overriders: { labelsOverrider } }] })));
  await t.hub.create(secret, policyFor(secret, BOTH));
  await t.member(1).until("Secret", key, { ...having("one"), metadata: { labels: { in: "member1" } } });
  const message = expect.stringMatching(/^member2: .*\$\{cluster.labels.example.com\/db\}/);
  const missing = { type: "VariablesResolved", status: "False", reason: "VariableMissing", message };
  const binding = await t.hub.untilCondition("ResourceBinding", `${key}-secret`, missing);
  const { stdout } = await towline(ns, "explain", "secret/db");
  expect(stdout).toContain("cluster.labels.example.com/db has no value");
  expect(stdout + JSON.stringify(binding)).not.toContain("hunter2");
  expect(await metrics()).toContain("towline_workloads_with_unresolved_variables 1");

  await label(2, { "example.com/db": "two" });
  await t.member(2).until("Secret", key, having("two"));
  await expect.poll(metrics).toContain("towline_workloads_with_unresolved_variables 0");
  await label(2, { "example.com/db": null });
  await t.hub.untilCondition("ResourceBinding", `${key}-secret`, missing);
  await t.settled();
  expect(await t.member(2).get("Secret", key)).toMatchObject(having("two"));
});

test("a label that nothing reads has nothing planned again", async () => {
  const plans = async () =>
    /towline_reconciles_total\{controller="propagation",result="ok"\} \d+/.exec(await metrics())[0];
  await t.settled();
  const before = await plans();
  await label(1, { unread: "yes" });
  await t.settled();
  await t.settled();
  expect(await plans()).toBe(before);
});

test("a new region is shown by diff, goes through the stages, and is undone", async () => {
  const ns = await t.namespace();
  const conf = annotated(configMap(ns, "conf", { region: "in-${cluster.region:-none}" }));
  const has = (member: number, region: string) =>
    t.member(member).until("ConfigMap", `${ns}/conf`, { data: { region } });
  const file = join(t.dir, "conf.json");
  await writeFile(file, JSON.stringify(conf));
  await t.hub.create(staging(conf, MANUAL), policyFor(conf, BOTH));
  await expect.poll(async () => (await towline(ns, "diff", "-f", file)).stdout).toContain("region: in-none");
  await t.hub.create(conf);
  await Promise.all([has(1, "in-none"), has(2, "in-none")]);

  for (const name of ["member2", "member1"]) await t.hub.patch("Cluster", name, { spec: { region: "eu" } });
  await has(1, "in-eu");
  await t.hub.until("WorkloadRollout", `${ns}/conf-configmap`, { status: { phase: "AwaitingApproval" } });
  expect((await towline(ns, "explain", "cm/conf")).stdout).toContain("variables: cluster.region=eu");
  await has(2, "in-none");
  await rollout(ns, "approve", "cm/conf");
  await has(2, "in-eu");
  await rollout(ns, "status", "cm/conf");
  await rollout(ns, "undo", "cm/conf");
  await Promise.all([has(1, "in-none"), has(2, "in-none")]);
});

test("a ClusterBundle goes out and back as one unit, and its policy's deletion releases nothing", async () => {
  const ns = await t.namespace();
  const manifests = (version: string) => [configMap(ns, "conf", { version }), deployment(ns, "web", 1, version)];
  const [app, ref] = [bundle(undefined, "app", manifests("v1")), "clusterbundle/app"];
  const release = (version: string) => t.hub.patch("ClusterBundle", "app", { spec: { manifests: manifests(version) } });
  const until = (status: Json) => t.hub.until("ClusterWorkloadRollout", "app-clusterbundle", { status });
  async function runs(member: number, image: string, healthy = true) {
    await t.member(member).until("ConfigMap", `${ns}/conf`, { data: { version: image } });
    const spec = { template: { spec: { containers: [{ image }] } } };
    const live = await t.member(member).until("Deployment", `${ns}/web`, { spec });
    await t.member(member).patch("Deployment", `${ns}/web`, deploymentStatus(live, healthy), "status");
  }
  await t.hub.create(staging(app, MANUAL), clusterPolicyFor(app, BOTH, "app"), app);
  await Promise.all([runs(1, "v1"), runs(2, "v1")]);

  await release("v2");
  await runs(1, "v2", false);
  await until({ phase: "Progressing", stage: "canary" });
  expect(await rollout(ns, "status", ref, "--watch=false")).toContain("ClusterRolloutPolicy app  revision 2, stable 1");
  expect((await towline(ns, "explain", ref)).stdout).toContain("ClusterRolloutPolicy app: Progressing");
  expect(await metrics()).toContain('towline_rollouts{phase="Progressing"} 1');
  await rollout(ns, "undo", ref);
  await Promise.all([runs(1, "v1"), runs(2, "v1")]);
  expect(await towline(ns, "rollout", "status", ref)).toMatchObject({ code: 4 });

  await release("v3");
  await runs(1, "v3");
  await until({ phase: "AwaitingApproval" });
  await t.hub.delete("ClusterRolloutPolicy", "app");
  await until({ policyGone: true });
  await runs(2, "v1");
  expect(await towline(ns, "confirm", ref, "--yes")).toMatchObject({ code: 0 });
  await runs(2, "v3");
});

test("a failed hook stops a Bundle at its canary", async () => {
  const ns = await t.namespace();
  const pod = { restartPolicy: "Never", containers: [{ name: "migrate", image: "migrate" }] };
  const metadata = { name: "migrate", annotations: { "helm.sh/hook": "pre-upgrade" } };
  const hook = { apiVersion: "v1", kind: "Pod", metadata, spec: pod };
  const manifests = (version: string) => [configMap(ns, "conf", { version }), hook];
  const app = bundle(ns, "app", manifests("v1"));
  await t.member(1).create({ apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace: ns, name: "default" } });
  await t.hub.create(staging(app, { stages: [CANARY] }), policyFor(app, BOTH), app);
  await t.hub.untilCondition("Bundle", `${ns}/app`, { type: "Ready", status: "True" });

  await t.hub.patch("Bundle", `${ns}/app`, { spec: { manifests: manifests("v2") } });
  await t.member(1).until("Pod", `${ns}/migrate`);
  await t.member(1).patch("Pod", `${ns}/migrate`, { status: { phase: "Failed" } }, "status");
  await t.hub.patch("RolloutPolicy", `${ns}/app`, { spec: { progressDeadlineSeconds: 2, onFailure: "Rollback" } });
  await t.hub.until("WorkloadRollout", `${ns}/app-bundle`, { status: { phase: "RolledBack", stage: "canary" } });
  for (const member of [1, 2]) expect((await t.member(member).get("ConfigMap", `${ns}/conf`)).data.version).toBe("v1");
});

test("an editor cannot undo a Bundle to a kind that only an admin may write", async () => {
  const ns = await t.namespace();
  const quota = { apiVersion: "v1", kind: "ResourceQuota", metadata: { name: "quota" } };
  const app = bundle(ns, "app", [quota], { kinds: [{ kind: "ResourceQuota" }] });
  const key = `${ns}/app-bundle`;
  await t.hub.kubectl(["create", "rolebinding", "edit", "--clusterrole=edit", "--user=editor", "-n", ns]);
  await t.hub.create(staging(app, { stages: [CANARY] }), policyFor(app, BOTH), app);
  await t.hub.until("WorkloadRollout", key, { status: { revision: 1 } });
  await t.hub.patch("Bundle", `${ns}/app`, { spec: { kinds: null, manifests: [configMap(ns, "conf")] } });
  await t.hub.until("WorkloadRollout", key, { status: { revision: 2 } });
  const undo = JSON.stringify({ spec: { revision: 2, request: { id: "1", action: "Undo" } } });
  const patch = ["--as=editor", "patch", "workloadrollout", "app-bundle", "-n", ns, "--type=merge", "-p", undo];
  await expect(t.hub.kubectl(patch)).rejects.toThrow(/needs the right to update resourcequotas/);
});
