import { describe, expect, test } from "vitest";
import { toContent } from "../../kube/api/content.ts";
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
import type { Json } from "../support/server.ts";
import { TestFleet } from "../support/test-fleet.ts";
import { claim, keyOf, pin, retained, untilDeleted } from "./loss/rig.ts";

const t = new TestFleet();
const RBAC = "rbac.authorization.k8s.io";
const OK = "allowed";

const saying = (object: Json, type: string, reason: string, message = "") =>
  t.hub.untilCondition(object.kind, keyOf(object), {
    type,
    status: "True",
    reason,
    message: expect.stringContaining(message),
  });
const ready = (object: Json) => saying(object, "Ready", "Healthy");
const holding = (object: Json, manifests: Json[]) => t.hub.patch(object.kind, keyOf(object), { spec: { manifests } });
const moving = (ns: string, ...clusters: string[]) =>
  t.hub.patch("PropagationPolicy", `${ns}/policy`, { spec: onClusters(...clusters) });

async function runs(number: number, key: string, healthy = true) {
  const live = await t.member(number).until("Deployment", key);
  await t.member(number).patch("Deployment", key, deploymentStatus(live, healthy), "status");
}

describe("who may write what", () => {
  const run = (user: string, args: string[], object?: Json): Promise<string> =>
    t.hub.kubectl([`--as=${user}`, ...args], object && JSON.stringify(object)).then(
      () => OK,
      ({ message }) => message,
    );
  const create = (user: string, object: Json) => run(user, ["create", "--dry-run=server", "-f", "-"], object);

  test("editors write Bundles, and naming a further kind needs the right to it", async () => {
    const ns = await t.namespace();
    for (const role of ["view", "edit", "admin"]) {
      await t.hub.kubectl(["create", "rolebinding", role, `--clusterrole=${role}`, `--user=${role}`, "-n", ns]);
    }
    await t.hub.kubectl(["create", "clusterrolebinding", "admins", "--clusterrole=admin", "--user=everywhere"]);
    const naming = (kind: string, group?: string) => bundle(ns, "app", [], { kinds: [{ group, kind }] });
    for (const user of ["edit", "admin"]) await expect.poll(() => create(user, naming("Secret"))).toBe(OK);
    await t.hub.create({ ...naming("ResourceQuota"), metadata: { namespace: ns, name: "quota" } });

    const answers = await Promise.all([
      create("edit", policyFor(naming("Secret"))),
      run("view", ["get", "bundles", "-n", ns]),
      create("everywhere", bundle(undefined, "app", [])),
      create("edit", naming("ResourceQuota")),
      run("edit", ["patch", "bundle", "quota", "-n", ns, "--type=merge", "-p", '{"spec":{"kinds":null}}']),
      create("edit", naming("Role", RBAC)),
      create("admin", naming("RoleBinding", RBAC)),
      create("admin", naming("Widget", "example.test")),
    ]);
    expect(answers).toEqual([
      OK,
      expect.stringContaining('cannot list resource "bundles"'),
      expect.stringContaining('cannot create resource "clusterbundles"'),
      expect.stringContaining("needs the right to update resourcequotas"),
      expect.stringContaining("needs the right to update resourcequotas"),
      expect.stringMatching(/needs the right to (update|escalate) roles/),
      expect.stringContaining("needs the right to bind all roles"),
      expect.stringContaining("which the hub does not serve"),
    ]);
  });

  test("a Bundle stays in its namespace, and holds a further kind once it names that", async () => {
    const ns = await t.namespace();
    const quota = { apiVersion: "v1", kind: "ResourceQuota", metadata: { name: "quota" } };
    const app = bundle(ns, "app", [quota, configMap("kube-system", "conf")]);
    const created = await t.hub.create(policyFor(app, onClusters("member1")), app);
    expect(created.status).toEqual({ observedGeneration: -1 });
    await saying(app, "Stalled", "NotPermitted", `ConfigMap kube-system/conf is not in ${ns}`);
    await holding(app, [quota]);
    await saying(app, "Stalled", "NotPermitted", `because ResourceQuota ${ns}/quota is of a kind that the edit role`);
    expect(await t.member(1).get("ResourceQuota", `${ns}/quota`)).toBeUndefined();

    await t.hub.patch("Bundle", keyOf(app), { spec: { kinds: [{ kind: "ResourceQuota" }] } });
    await t.member(1).until("ResourceQuota", `${ns}/quota`);
  });
});

test("a Bundle reaches its clusters with their own values, and is Ready once all is healthy there", async () => {
  const ns = await t.namespace();
  const conf = configMap("", "conf", { cluster: "$" + "{cluster.name}" });
  const app = bundle(ns, "app", [conf, deployment("", "web")]);
  app.metadata.annotations = { "towline.dev/substitute": "true" };
  await t.hub.create(app);
  await saying(app, "Reconciling", "NoPolicy");

  await t.hub.create(policyFor(app, onClusters("member1", "member2")));
  for (const number of [1, 2])
    await t.member(number).until("ConfigMap", `${ns}/conf`, { data: { cluster: `member${number}` } });
  expect(await t.hub.get("Deployment", `${ns}/web`)).toBeUndefined();
  await runs(1, `${ns}/web`);
  await saying(app, "Reconciling", "Progressing", `1 of 2 clusters. member2: Deployment ${ns}/web is Progressing`);
  await runs(2, `${ns}/web`);
  expect((await ready(app)).status).toMatchObject({ observedGeneration: 1, objects: 2, readyClusters: 2 });

  const overriders = { imageOverrider: [{ component: "Tag", operator: "replace", value: "2" }] };
  await t.hub.create(
    override(ns, "newer", {
      resourceSelectors: [{ apiVersion: "apps/v1", kind: "Deployment", name: "web" }],
      overrideRules: [{ targetCluster: { clusterNames: ["member2"] }, overriders }],
    }),
  );
  const newer = { spec: { template: { spec: { containers: [{ image: "web:2" }] } } } };
  await t.member(2).until("Deployment", `${ns}/web`, newer);
  await saying(app, "Reconciling", "Progressing", "member2");
});

test("a typo or a missing content removes nothing, and taking a manifest out is an order", async () => {
  const ns = await t.namespace();
  const [conf, data] = [configMap(ns, "conf"), claim(ns, "data")];
  const app = bundle(ns, "app", [conf, data]);
  await t.hub.create(app, policyFor(app, onClusters("member1")));
  const isUntouched = await pin(t.member(1), conf, data);

  await holding(app, [conf, { ...data, metadata: { nmae: "data" } }]);
  await saying(app, "Stalled", "InvalidBundle", "manifests[1] has no metadata.name");
  await t.hub.patch("Bundle", keyOf(app), { spec: { manifests: null, content: toContent([]).hash } });
  await saying(app, "Reconciling", "ContentMissing");
  await moving(ns, "member2");
  await t.settled();
  await isUntouched();

  await moving(ns, "member1");
  // If the hub saw the mended Bundle before this policy, it would move it, and a move retains the claim.
  await t.settled();
  await t.hub.patch("Bundle", keyOf(app), { spec: { manifests: [conf], content: null } });
  await untilDeleted(t.member(1), data);
});

test("a withdrawal counts each object, and retains the claims", async () => {
  const ns = await t.namespace();
  const maps = Array.from({ length: 20 }, (_, index) => configMap("", `conf-${index}`));
  const app = bundle(ns, "app", [...maps, claim("", "data")]);
  await t.hub.create(app, policyFor(app, onClusters("member1", "member2")));
  for (const number of [1, 2]) {
    await t.member(number).until("PersistentVolumeClaim", `${ns}/data`);
    await t.member(number).patch("PersistentVolumeClaim", `${ns}/data`, { status: { phase: "Bound" } }, "status");
  }
  await ready(app);
  const isKept = await pin(t.member(2), claim(ns, "data"));

  await moving(ns, "member1");
  await t.hub.untilCondition("ResourceBinding", `${ns}/app-bundle`, { type: "WithdrawalHeld", status: "True" });
  expect(await t.member(2).list("ConfigMap", ns)).toHaveLength(20);
  await t.fleet.towline(["confirm", "-n", ns, "--all", "--yes"]);
  await expect.poll(() => t.member(2).list("ConfigMap", ns)).toEqual([]);
  await expect.poll(() => retained(t, "-n", ns)).toEqual(["member2 PersistentVolumeClaim/data"]);
  await isKept();

  const label = (value: string | null) =>
    t.hub.patch("Bundle", keyOf(app), {
      metadata: { labels: { "resourcetemplate.karmada.io/deletion-protected": value } },
    });
  await label("Always");
  await expect(t.hub.delete("Bundle", keyOf(app))).rejects.toThrow("This resource is protected");
  await label(null);
  await t.hub.delete("Bundle", keyOf(app));
  await untilDeleted(t.member(1), claim(ns, "data"));
});

test("a Bundle waits in each cluster for the ClusterBundle that it depends on", async () => {
  const ns = await t.namespace();
  const app = bundle(ns, "app", [configMap(ns, "conf")], { dependsOn: ["operator"] });
  await t.hub.create(app, policyFor(app, onClusters("member1", "member2")));
  await saying(app, "Reconciling", "DependencyNotReady", "operator, which does not exist");

  const operator = bundle(undefined, "operator", [deployment("", "operator")], { defaultNamespace: "operators" });
  await t.hub.create(operator, clusterPolicyFor(operator, onClusters("member1"), "operator"));
  await runs(1, "operators/operator");
  await t.member(1).until("ConfigMap", `${ns}/conf`);
  await saying(
    app,
    "Reconciling",
    "DependencyNotReady",
    "In member2, it waits for ClusterBundle operator, which is not placed",
  );
  expect(await t.member(2).get("ConfigMap", `${ns}/conf`)).toBeUndefined();

  await t.hub.patch("ClusterPropagationPolicy", "operator", { spec: onClusters("member1", "member2") });
  await runs(2, "operators/operator");
  await ready(app);
});

test("deleting the ClusterBundle CRD is a withdrawal, which keeps a claim", async () => {
  const ns = await t.namespace();
  const [conf, data] = [configMap(ns, "conf"), claim(ns, "data")];
  const app = bundle(undefined, "stored", [conf, data]);
  await t.hub.create(app, clusterPolicyFor(app, onClusters("member1"), "stored"));
  const isKept = await pin(t.member(1), data);

  await t.hub.delete("CustomResourceDefinition", "clusterbundles.towline.dev");
  await expect.poll(() => retained(t, "-n", ns), { timeout: 60_000 }).toEqual(["member1 PersistentVolumeClaim/data"]);
  await isKept();
});
