// How the agent applies a Bundle's Work. The member runs no controllers, so each test ends its own Jobs.
import { describe, expect, test } from "vitest";
import { configMap, crd, deployment } from "../support/manifests.ts";
import { appliedOf, change, core, keyOf, member, rig, send, withdraw } from "./agent/rig.ts";
import { applied, finish, hook, install, job, refused, serveWebhook, webhook, writeAs } from "./bundle-apply/charts.ts";
import { describeHooks } from "./bundle-apply/hooks.ts";

const config = (name) => configMap(undefined, name);
const custom = (kind, name, rest = {}) => ({ apiVersion: "example.test/v1", kind, metadata: { name }, ...rest });
const base64 = (text) => Buffer.from(text).toString("base64");
const HOOKS = "ValidatingWebhookConfiguration";

describe("order", () => {
  test("objects are made phase by phase, and deleted in reverse", async () => {
    const widget = { ...custom("Widget", "w"), metadata: { name: "w", finalizers: ["example.test/operator"] } };
    const account = core("ServiceAccount", undefined, "sa");
    const chart = [webhook("order", "Fail"), widget, deployment(undefined, "web"), config("c"), account, crd("Widget")];
    await install("order", chart);
    const made = await Promise.all([
      member().get("CustomResourceDefinition", "widgets.example.test"),
      member().get("ServiceAccount", "order/sa"),
      member().get("ConfigMap", "order/c"),
      member().get("Deployment", "order/web"),
      member().get("Widget", "order/w"),
      member().get(HOOKS, "order"),
    ]);
    const versions = made.map(({ metadata }) => Number(metadata.resourceVersion));
    expect(versions).toEqual(versions.toSorted((a, b) => a - b));

    await rig.hub.delete("Work", keyOf("order"));
    await rig.hub.untilCondition("Work", keyOf("order"), {
      reason: "Deleting",
      message: expect.stringContaining("Widget"),
    });
    expect(await member().get(HOOKS, "order")).toBeUndefined();
    expect(await member().get("Deployment", "order/web")).toBeDefined();
    await member().patch("Widget", "order/w", { metadata: { finalizers: null } });
    await rig.hub.untilGone("Work", keyOf("order"));
    expect(await member().get("CustomResourceDefinition", "widgets.example.test")).toBeUndefined();
  });

  test("an object that waits for its own webhook says so, and nothing is pruned meanwhile", async () => {
    await install("waits", [webhook("waits", "Fail"), config("old")]);
    const checked = { ...config("new"), metadata: { name: "new", labels: { checked: "waits" } } };
    const dryRun = `${await member().path("ConfigMap", "waits/")}?dryRun=All`;
    await expect.poll(() => member().cluster.api.create(dryRun, checked).catch(String)).toContain("failed calling");
    const expected = { status: "Unknown", reason: "WaitingForWebhook" };
    await change("waits", [webhook("waits", "Fail"), checked], { expected });
    expect(await member().get("ConfigMap", "waits/old")).toBeDefined();

    await change("waits", [webhook("waits", "Ignore"), checked]);
    await member().untilGone("ConfigMap", "waits/old");
  });

  test("a post hook that brings the webhook's caBundle does not wait for what the webhook refuses", async () => {
    const { url, caBundle } = await serveWebhook();
    const untrusted = webhook("trust", "Fail", { url });
    const hooks = [hook(job("patch"), "post-install")];
    const checked = (name) => ({ ...config(name), metadata: { name, labels: { checked: "trust" } } });
    // The typing error keeps the post hook back, and so the webhook is there before the mended object.
    await install("trust", [untrusted, checked("TYPO"), config("old"), ...hooks], refused("InvalidManifest"));
    const dryRun = `${await member().path("ConfigMap", "trust/")}?dryRun=All`;
    await expect.poll(() => member().cluster.api.create(dryRun, checked("try")).catch(String)).toContain("x509");
    expect(await member().get("Job", "trust/patch")).toBeUndefined();

    await change("trust", [untrusted, checked("mended"), ...hooks], { expected: { status: "Unknown" } });
    await member().until("Job", "trust/patch");
    expect(await member().get("ConfigMap", "trust/old")).toBeDefined();
    await writeAs("certgen", HOOKS, "trust", [
      { op: "add", path: "/webhooks/0/clientConfig/caBundle", value: caBundle },
    ]);
    await finish("trust/patch");
    await applied("trust");
    await member().untilGone("ConfigMap", "trust/old");
  });

  test("an object that cannot be deleted keeps the earlier phases, and with them its operator", async () => {
    const guard = webhook("guard", "Fail");
    guard.webhooks[0].rules = [
      { apiGroups: [""], apiVersions: ["v1"], operations: ["DELETE"], resources: ["configmaps"] },
    ];
    await member().create(guard);
    const guarded = { ...config("c"), metadata: { name: "c", labels: { checked: "guard" } } };
    await install("guarded", [guarded, core("ServiceAccount", undefined, "sa")]);
    const rehearsal = () =>
      member()
        .delete("ConfigMap", "guarded/c", { dryRun: ["All"] })
        .catch(String);
    await expect.poll(rehearsal).toContain("failed calling");

    await rig.hub.delete("Work", keyOf("guarded"));
    await rig.hub.untilCondition("Work", keyOf("guarded"), refused("DeleteFailed"));
    expect(await member().get("ServiceAccount", "guarded/sa")).toBeDefined();
    await member().delete(HOOKS, "guard");
    await rig.hub.untilGone("Work", keyOf("guarded"));
  });

  test("a large Bundle has a small report", async () => {
    const many = Array.from({ length: 300 }, (_, at) => config(`c${at}`));
    const bad = Array.from({ length: 10 }, (_, at) => config(`BAD${at}`));
    const result = await install("large", [...many, ...bad, deployment(undefined, "web")], refused("InvalidManifest"));
    expect(result.status.tally).toEqual({ healthy: 300, progressing: 1, unhealthy: 10, unknown: 0 });
    expect(result.status.manifestStatuses).toMatchObject([{ identifier: { ordinal: 310, name: "web" } }]);
    expect(appliedOf(result).message).toMatch(/^ConfigMap large\/BAD0: .*; and 6 more$/);
  });
});

describe("namespaces", () => {
  test("the default namespace is shared, and goes with its last user", async () => {
    const bundle = { defaultNamespace: "shared" };
    await install("one", [config("one")], undefined, { bundle });
    await install("two", [config("two")], undefined, { bundle });
    await withdraw("one");
    await send("declares", [{ apiVersion: "v1", kind: "Namespace", metadata: { name: "shared", labels: { a: "b" } } }]);
    expect((await member().get("Namespace", "shared")).metadata.labels.a).toBe("b");
    await withdraw("declares");
    await rig.settled();
    expect((await member().get("Namespace", "shared")).metadata.deletionTimestamp).toBeUndefined();
    await withdraw("two");
    expect((await member().get("Namespace", "shared")).metadata.deletionTimestamp).toBeDefined();
  });

  test("a confined Bundle stays in its namespace, and any Bundle out of the agent's", async () => {
    const role = {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata: { name: "r", namespace: "confined" },
    };
    const manifests = [role, configMap("default", "out"), config("in")];
    const result = await install("confined", manifests, refused("OutsideNamespace"), { bundle: { confined: true } });
    expect(result.status.tally).toMatchObject({ healthy: 1, unhealthy: 2 });
    const outside = hook(configMap("default", "out"), "pre-install");
    await change("confined", [outside, hook(outside, "pre-upgrade")], { expected: refused("OutsideNamespace") });
    expect([await member().get("ClusterRole", "r"), await member().get("ConfigMap", "default/out")]).toEqual([
      undefined,
      undefined,
    ]);

    await install("free", [role]);
    await member().until("ClusterRole", "r");
    const bundle = { defaultNamespace: "towline-agent" };
    await install("home", [hook(job("in"), "pre-install")], refused("ReservedNamespace"), { bundle });
  });
});

describe("raw manifests", () => {
  test("nulls, repeats and blanks mean what they do to Helm", async () => {
    const web = deployment(undefined, "web");
    Object.assign(web.metadata, { annotations: null, creationTimestamp: null, labels: { blank: null } });
    web.spec.template.metadata.creationTimestamp = null;
    Object.assign(web.spec.template.spec, { volumes: null, affinity: {}, nodeSelector: {} });
    const env = ["1", "2"].map((value) => ({ name: "A", value }));
    Object.assign(web.spec.template.spec.containers[0], { env, args: null, resources: { limits: null } });
    const fields = { size: { type: "string" }, note: { type: "string", nullable: true } };
    const schema = {
      openAPIV3Schema: { type: "object", properties: { spec: { type: "object", properties: fields } } },
    };
    const secret = core("Secret", undefined, "s", { data: null, stringData: { a: "b", c: null } });
    const gadget = custom("Gadget", "g", { spec: { size: null, note: null } });
    await install("raw", [web, secret, crd("Gadget", { schema }), gadget]);

    const live = await member().get("Deployment", "raw/web");
    expect([live.metadata.labels.blank, live.spec.template.spec.containers[0].env]).toEqual(["", [env[1]]]);
    expect((await member().get("Secret", "raw/s")).data).toEqual({ a: base64("b"), c: "" });
    expect((await member().get("Gadget", "raw/g")).spec).toEqual({ note: null });
  });

  test("what the chart's own controllers fill in stays, through a repair and an upgrade", async () => {
    const chart = (size) => [
      webhook("filled", "Ignore"),
      core("Secret", undefined, "tls", { data: { crt: "", size } }),
    ];
    await install("filled", chart(base64("1")));
    await writeAs("certgen", HOOKS, "filled", [
      { op: "add", path: "/webhooks/0/clientConfig/caBundle", value: base64("ca") },
      { op: "replace", path: "/webhooks/0/failurePolicy", value: "Fail" },
    ]);
    await writeAs("certgen", "Secret", "filled/tls", { data: { crt: base64("crt") } });
    await writeAs("kubectl-edit", HOOKS, "filled", [
      { op: "replace", path: "/webhooks/0/sideEffects", value: "NoneOnDryRun" },
    ]);
    const filled = { sideEffects: "None", failurePolicy: "Fail", clientConfig: { caBundle: base64("ca") } };
    await member().until(HOOKS, "filled", { webhooks: [filled] });
    await change("filled", chart(base64("2")));
    await rig.settled();
    const before = await member().writes();
    await rig.settled();
    expect((await member().writes()).validatingwebhookconfigurations).toBe(before.validatingwebhookconfigurations);
    expect((await member().get(HOOKS, "filled")).webhooks).toMatchObject([filled]);
    expect((await member().get("Secret", "filled/tls")).data).toEqual({ crt: base64("crt"), size: base64("2") });
  });

  test("a ServiceMonitor is healthy without a status", async () => {
    const definition = crd("ServiceMonitor");
    definition.metadata.name = "servicemonitors.monitoring.coreos.com";
    definition.spec.group = "monitoring.coreos.com";
    await install("silent", [definition, { ...custom("ServiceMonitor", "m"), apiVersion: "monitoring.coreos.com/v1" }]);
    expect((await applied("silent")).status.tally).toMatchObject({ healthy: 2, progressing: 0 });
  });
});

describeHooks();
