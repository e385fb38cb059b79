import { describe, expect, test } from "vitest";
import { configMap, crd, deployment, work } from "../support/manifests.ts";
import { describeDeclared } from "./agent/declared.ts";
import { describeFoo } from "./agent/foo.ts";
import { describeHistories } from "./agent/histories.ts";
import { describeLimits } from "./agent/limits.ts";
import { describeRetention } from "./agent/retention.ts";
import { agent, answered, appliedOf, change, core, keyOf, member, rig, send, withdraw } from "./agent/rig.ts";

const base64 = (text) => Buffer.from(text).toString("base64");

async function workloadWrites() {
  const { configmaps, deployments, namespaces, services } = await member().writes();
  return { configmaps, deployments, namespaces, services };
}

async function watchesOf(resource) {
  const lines = (await member().cluster.api.text("GET", "/metrics")).split("\n");
  return lines
    .filter((line) => line.startsWith("apiserver_longrunning_requests{") && line.includes(`,resource="${resource}"`))
    .reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

describe("applying", () => {
  test("each manifest gets its own status, which follows the member", async () => {
    const ns = await rig.namespace();
    const role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name: "many" } };
    const { status } = await send("many", [deployment(ns, "web"), configMap(ns, "web"), role]);

    expect(status.manifestStatuses.map(({ identifier }) => identifier)).toEqual(
      [
        { ordinal: 0, group: "apps", kind: "Deployment", resource: "deployments", namespace: ns, name: "web" },
        { ordinal: 1, kind: "ConfigMap", resource: "configmaps", namespace: ns, name: "web" },
        { ordinal: 2, group: "rbac.authorization.k8s.io", kind: "ClusterRole", resource: "clusterroles", name: "many" },
      ].map((identifier) => ({ ...identifier, version: "v1" })),
    );
    expect(status.manifestStatuses.map(({ health }) => health)).toEqual(["Unhealthy", "Healthy", "Healthy"]);

    const ready = { observedGeneration: 1, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2 };
    await member().patch("Deployment", `${ns}/web`, { status: ready }, "status");
    const manifestStatuses = [{ health: "Healthy", observed: true, status: ready }, {}, {}];
    await rig.hub.until("Work", keyOf("many"), { status: { manifestStatuses } });
  });

  test("a field or a manifest that leaves the Work leaves the member, and an unused kind's watch stops", async () => {
    const ns = await rig.namespace();
    const template = core("PodTemplate", ns, "gone", { template: deployment(ns, "web").spec.template });
    await send("shrinks", [configMap(ns, "kept", { a: "1", b: "2" }), template]);
    await expect.poll(() => watchesOf("podtemplates")).toBe(1);

    await change("shrinks", [configMap(ns, "kept", { a: "1" })]);
    expect((await member().get("ConfigMap", `${ns}/kept`)).data).toEqual({ a: "1" });
    await member().untilGone("PodTemplate", `${ns}/gone`);
    await expect.poll(() => watchesOf("podtemplates")).toBe(0);

    await withdraw("shrinks");
    expect(await member().get("ConfigMap", `${ns}/kept`)).toBeUndefined();
  });

  test("an invalid manifest fails alone, with the server's message, and is not offered again", async () => {
    const ns = await rig.namespace();
    const expected = { status: "False", reason: "InvalidManifest" };
    const failed = await send("invalid", [deployment(ns, "bad", -1), configMap(ns, "good")], { expected });
    expect(appliedOf(failed).message).toMatch(/^manifest 0 .*spec\.replicas: Invalid value: -1/);
    expect(failed.status.manifestStatuses).toMatchObject([{ identifier: { ordinal: 1 } }]);

    const before = await workloadWrites();
    await change("invalid", [deployment(ns, "bad", -1), configMap(ns, "good", { key: "new" })], { expected });
    await rig.settled();
    expect(await workloadWrites()).toEqual({ ...before, configmaps: before.configmaps + 1 });
    await change("invalid", [deployment(ns, "bad", 1)]);
  });

  test("a refused Secret's values reach neither the status nor the log", async () => {
    const ns = await rig.namespace();
    const secrets = [
      { data: { key: 73317331 } },
      { data: { key: "hunter2 is no base64" } },
      { data: { key: { nested: "hunter2" } } },
      { data: ["hunter2"] },
      { stringData: "hunter2" },
      { stringData: { key: 73317331 } },
      { stringData: { "bad key": "hunter2" } },
      { stringdata: { key: "hunter2" } },
      { stringData: { ".dockerconfigjson": "hunter2" }, type: "kubernetes.io/dockerconfigjson" },
    ].map((rest, index) => core("Secret", ns, `s${index}`, rest));
    const failed = await send("secrets", secrets, { expected: { status: "False" } });

    expect(appliedOf(failed).message.match(/manifest \d/g)).toHaveLength(secrets.length);
    expect(JSON.stringify(failed.status) + agent().log()).not.toMatch(/hunter2|aHVudGVy|73317331/);
    await withdraw("secrets");
  });

  test("a resource, its CRD and its Namespace come, change and go in one Work, in any order", async () => {
    const definition = (properties) => crd("Widget", { schema: { openAPIV3Schema: { type: "object", properties } } });
    const widget = (rest) => ({ ...core("Widget", "widgets", "one", rest), apiVersion: "example.test/v1" });
    const namespace = core("Namespace", undefined, "widgets");
    const text = { type: "string" };
    await send("widgets", [widget({ size: "s" }), definition({ size: text }), namespace]);
    await member().until("Widget", "widgets/one", { size: "s" });

    // The schema follows the resource that needs it, as it may when they are in different Works.
    const painted = widget({ size: "s", colour: "red" });
    const expected = { status: "False", reason: "InvalidManifest" };
    await change("widgets", [painted, definition({ size: text }), namespace], { expected });
    await change("widgets", [painted, definition({ size: text, colour: text }), namespace]);
    await member().until("Widget", "widgets/one", { colour: "red" });

    await withdraw("widgets");
    expect(await member().get("CustomResourceDefinition", "widgets.example.test")).toBeUndefined();
    expect((await member().get("Namespace", "widgets")).status.phase).toBe("Terminating");
  });

  test("a suspended Work changes nothing until it is resumed", async () => {
    const ns = await rig.namespace();
    await send("paused", [configMap(ns, "a"), configMap(ns, "b")]);
    const suspension = { spec: { suspendDispatching: true }, expected: { status: "False", reason: "Suspended" } };
    await change("paused", [configMap(ns, "a", { key: "new" }), configMap(ns, "c")], suspension);
    await rig.hub.untilCondition("Work", keyOf("paused"), { type: "Dispatching", status: "False" });
    await member().patch("ConfigMap", `${ns}/a`, { data: { key: "edited" } });
    await rig.settled();
    const contents = async () =>
      (await member().list("ConfigMap", ns)).map(({ metadata, data }) => `${metadata.name}=${data.key}`);
    expect(await contents()).toEqual(["a=edited", "b=value"]);

    await rig.hub.patch("Work", keyOf("paused"), { spec: { suspendDispatching: false } });
    await expect.poll(contents).toEqual(["a=new", "c=value"]);
  });
});

describe("drift", () => {
  test.each([
    { kind: "ConfigMap", body: { data: { key: "good" } }, stored: "good" },
    { kind: "Secret", body: { stringData: { key: "good" } }, stored: base64("good") },
  ])("a $kind is put back when edited, stripped of our marks or deleted", async ({ kind, body, stored }) => {
    const ns = await rig.namespace();
    const key = `${ns}/drifts`;
    const whole = { metadata: { labels: { "karmada.io/managed": "true" } }, data: { key: stored } };
    await send(ns, [core(kind, ns, "drifts", body)]);
    const { uid } = (await member().until(kind, key, whole)).metadata;

    const data = { key: base64("bad") };
    for (const edit of [{ data }, { data: null }, { data, metadata: { labels: null, annotations: null } }]) {
      await member().patch(kind, key, edit);
      expect((await member().until(kind, key, whole)).metadata.uid).toBe(uid);
    }
    await member().delete(kind, key);
    expect((await member().until(kind, key, whole)).metadata.uid).not.toBe(uid);
  });

  test("nothing is put back while the Work is being deleted", async () => {
    const ns = await rig.namespace();
    await send("leaving", [configMap(ns, "slow"), configMap(ns, "quick")]);
    await member().patch("ConfigMap", `${ns}/slow`, { metadata: { finalizers: ["example.test/hold"] } });
    await rig.hub.delete("Work", keyOf("leaving"));
    await member().untilGone("ConfigMap", `${ns}/quick`);
    await member().patch("ConfigMap", `${ns}/slow`, { data: { key: "edited" } });
    await rig.hub.untilCondition("Work", keyOf("leaving"), { type: "Applied", status: "False", reason: "Deleting" });
    expect(await member().list("ConfigMap", ns)).toMatchObject([{ data: { key: "edited" } }]);

    await member().patch("ConfigMap", `${ns}/slow`, { metadata: { finalizers: null } });
    await rig.hub.untilGone("Work", keyOf("leaving"));
    expect(await member().list("ConfigMap", ns)).toEqual([]);
  });
});

describe("ownership", () => {
  test("someone else's object is neither overwritten nor deleted, and the Work recovers once it goes", async () => {
    const ns = await rig.namespace();
    const theirs = await member().create(configMap(ns, "taken", { key: "theirs" }));
    const expected = { status: "False", message: expect.stringMatching(/taken.*exists already and is not ours/) };
    await send("intruder", [configMap(ns, "taken")], { expected });
    await withdraw("intruder");
    const waiting = await send("patient", [configMap(ns, "taken")], { expected });
    expect(await member().get("ConfigMap", `${ns}/taken`)).toEqual(theirs);

    await member().delete("ConfigMap", `${ns}/taken`);
    await answered(waiting);
    expect((await member().get("ConfigMap", `${ns}/taken`)).data).toEqual({ key: "value" });
  });

  test("Overwrite adopts; adoption and repair take over hand edits and leave a controller's fields", async () => {
    const ns = await rig.namespace();
    const patchAs = (manager, data) =>
      member().kubectl(["patch", "cm", "old", "-n", ns, `--field-manager=${manager}`, "-p", JSON.stringify({ data })]);
    const data = async () => (await member().get("ConfigMap", `${ns}/old`)).data;
    await member().kubectl(["apply", "-f", "-"], JSON.stringify(configMap(ns, "old", { key: "old", byHand: "1" })));
    await patchAs("some-operator", { operator: "1" });

    const adopter = work("member1", "adopter", [configMap(ns, "old")]);
    adopter.metadata.annotations = { "work.karmada.io/conflict-resolution": "Overwrite" };
    await answered(await rig.hub.create(adopter));
    expect(await data()).toEqual({ key: "value", operator: "1" });

    await patchAs("kubectl-edit", { key: "edited", byHand: "2" });
    await expect.poll(data).toEqual({ key: "value", operator: "1" });

    await rig.settled();
    const before = await workloadWrites();
    await patchAs("some-operator", { operator: "2" });
    await rig.settled();
    expect(await workloadWrites()).toEqual({ ...before, configmaps: before.configmaps + 1 });
  });

  test("a second Work that claims an object is refused, and inherits it when the first goes", async () => {
    const ns = await rig.namespace();
    await send("first", [configMap(ns, "shared", { first: "1" })]);
    const expected = { status: "False", reason: "OwnedByAnotherWork", message: expect.stringContaining("Work first") };
    const second = await send("second", [configMap(ns, "shared", { second: "2" })], { expected });
    const before = await member().get("ConfigMap", `${ns}/shared`);
    expect(before.data).toEqual({ first: "1" });

    await withdraw("first");
    await answered(second);
    const after = await member().get("ConfigMap", `${ns}/shared`);
    expect([after.metadata.uid, after.data]).toEqual([before.metadata.uid, { second: "2" }]);
    await withdraw("second");
    expect(await member().get("ConfigMap", `${ns}/shared`)).toBeUndefined();
  });

  test("a Namespace that exists already counts as applied, and outlasts the Work untouched", async () => {
    const theirs = await member().create(core("Namespace", undefined, "theirs"));
    await send("tenant", [core("Namespace", undefined, "theirs"), configMap("theirs", "ours")]);
    await withdraw("tenant");

    expect(await member().get("Namespace", "theirs")).toEqual(theirs);
    expect(await member().get("ConfigMap", "theirs/ours")).toBeUndefined();
  });

  test("preserveResourcesOnDeletion leaves the objects, without our marks", async () => {
    const spec = { preserveResourcesOnDeletion: true };
    await send("preserved", [core("Namespace", undefined, "kept"), configMap("kept", "kept")], { spec });
    await withdraw("preserved");

    const { metadata, data } = await member().get("ConfigMap", "kept/kept");
    expect([metadata.labels, metadata.annotations, data]).toEqual([undefined, undefined, { key: "value" }]);
    const namespace = await member().get("Namespace", "kept");
    expect([namespace.status.phase, namespace.metadata.annotations]).toEqual(["Active", undefined]);
  });
});

describe("the store", () => {
  test("a restart writes no workload", async () => {
    const ns = await rig.namespace();
    const service = core("Service", ns, "web", { spec: { ports: [{ port: 80 }] } });
    const manifests = [deployment(ns, "web"), configMap(ns, "web"), service];
    await send("steady", manifests);
    await rig.settled();
    const before = await workloadWrites();

    await agent().restart();
    await change("steady", manifests.toReversed());
    await rig.settled();
    expect(await workloadWrites()).toEqual(before);
  });

  test("after kill -9, with the hub stopped, the agent repairs from its store, even a 900 KiB object", async () => {
    const ns = await rig.namespace();
    const big = 'é"0123456'.repeat(90 * 1024);
    await send("offline", [configMap(ns, "big", { big }), configMap(ns, "small")]);
    await rig.settled();
    const [hub] = rig.fleet.hubs;
    await hub.stop();
    await agent().stop("SIGKILL");
    await member().delete("ConfigMap", `${ns}/big`);
    await member().patch("ConfigMap", `${ns}/small`, { data: { key: "edited" } });

    await agent().start({ wait: false });
    await member().until("ConfigMap", `${ns}/small`, { data: { key: "value" } });
    expect((await member().until("ConfigMap", `${ns}/big`)).data.big === big).toBe(true);

    await hub.start();
    await withdraw("offline");
    const stored = await member().list("Secret", "towline-agent");
    expect(stored.map(({ metadata }) => metadata.name).filter((name) => name.startsWith("towline-part-"))).toEqual([]);
  });
});

describe("as declared", describeDeclared);
describe("what stays the member's", describeRetention);
describe("one bad item", describeLimits);
describe("Foo", describeFoo);
describe("histories", describeHistories);
