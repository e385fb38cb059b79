import { afterAll, beforeAll, expect, test } from "vitest";
import { configMap, crd, work } from "../../support/manifests.ts";
import { answered, change, core, keyOf, member, rig, send, withdraw } from "./rig.ts";

/** Waits until the member's admission refuses this object. */
async function untilRefused(object) {
  const path = `${await member().path(object.kind, `${object.metadata.namespace}/`)}?dryRun=All`;
  await expect
    .poll(() =>
      member()
        .cluster.api.create(path, object)
        .then(() => "", String),
    )
    .toMatch(/forbidden/);
}

export function describeLimits() {
  // A fight takes a while to be called one, so it goes on beside the other tests, which it must not disturb.
  const fight = { over: false, edits: 0, rival: undefined };
  beforeAll(async () => {
    const contested = work("member1", "contested", [configMap("default", "contested")]);
    await rig.hub.cluster.api.create(await rig.hub.path("Work", keyOf("")), contested);
    const [{ api }, path] = [member().cluster, await member().path("ConfigMap", "default/contested")];
    const undo = async () => {
      for (; !fight.over; await new Promise((done) => setTimeout(done, 50))) {
        if ((await api.get(path))?.data.key !== "value") continue;
        await api.patch(`${path}?fieldManager=rival`, { data: { key: "theirs" } });
        fight.edits++;
      }
    };
    fight.rival = undo();
  });
  afterAll(() => {
    fight.over = true;
    return fight.rival;
  });

  test("a Service that a quota keeps from coming back is reported, and returns when the quota goes", async () => {
    const ns = await rig.namespace();
    const service = (name) => core("Service", ns, name, { spec: { ports: [{ port: 80 }] } });
    const sent = await send("rationed", [service("web")]);
    const none = { services: "0" };
    await member().create(core("ResourceQuota", ns, "none", { spec: { hard: none } }));
    await member().patch("ResourceQuota", `${ns}/none`, { status: { hard: none, used: none } }, "status");
    await untilRefused(service("probe"));

    await member().delete("Service", `${ns}/web`);
    await answered(sent, { status: "False", reason: "Forbidden", message: expect.stringContaining("exceeded quota") });
    await member().delete("ResourceQuota", `${ns}/none`);
    await answered(sent);
    expect(await member().get("Service", `${ns}/web`)).toBeDefined();
  });

  test("a Work that the member will not store fails alone, until it will", async () => {
    const ns = await rig.namespace();
    const grown = await send("grown", [configMap(ns, "grown")]);
    const apiVersion = "admissionregistration.k8s.io/v1";
    const metadata = { name: "small-secrets" };
    const resourceRules = [
      { apiGroups: [""], apiVersions: ["v1"], resources: ["secrets"], operations: ["CREATE", "UPDATE"] },
    ];
    const expression = "!has(object.data) || object.data.all(key, size(object.data[key]) < 30000)";
    const validations = [{ expression, reason: "Forbidden", message: "too big for us" }];
    const binding = { policyName: metadata.name, validationActions: ["Deny"] };
    await member().create(
      {
        apiVersion,
        kind: "ValidatingAdmissionPolicy",
        metadata,
        spec: { matchConstraints: { resourceRules }, validations },
      },
      { apiVersion, kind: "ValidatingAdmissionPolicyBinding", metadata, spec: binding },
    );
    const big = { key: "x".repeat(35_000) };
    await untilRefused(core("Secret", ns, "probe", { stringData: big }));

    const [large, small] = await Promise.all([
      rig.hub.create(work("member1", "large", [configMap(ns, "large", big)])),
      rig.hub.create(work("member1", "small", [configMap(ns, "small")])),
    ]);
    const expected = { status: "False", message: expect.stringMatching(/cannot store the Work.*small-secrets/) };
    await Promise.all([
      answered(small),
      answered(large, expected),
      change(grown.metadata.name, [configMap(ns, "grown", big)], { expected }),
    ]);
    expect(await member().get("ConfigMap", `${ns}/large`)).toBeUndefined();

    await member().delete("ValidatingAdmissionPolicyBinding", metadata.name);
    await answered(large);
    await rig.hub.untilCondition("Work", keyOf("grown"), { type: "Applied", status: "True" });
  });

  test("a Work near etcd's limit keeps the counters of a status that no longer fits", async () => {
    const ns = await rig.namespace();
    const ballast = ["a", "b"].map((name) => configMap(ns, name, { key: "x".repeat(730 * 1024) }));
    await send("brimful", [{ ...core("Log", ns, "one"), apiVersion: "example.test/v1" }, crd("Log"), ...ballast]);
    await member().patch("Log", `${ns}/one`, { status: { lines: 3, text: "x".repeat(200 * 1024) } }, "status");
    const manifestStatuses = [{ truncated: true, status: { lines: 3 } }, {}, {}, {}];
    await rig.hub.until("Work", keyOf("brimful"), { status: { manifestStatuses } });
    await withdraw("brimful");
  });

  test("an endless fight over a field is reported, and a new manifest still goes at once", async () => {
    const contested = { reason: "Contested", message: expect.stringContaining("rival keeps undoing") };
    await rig.hub.untilCondition("Work", keyOf("contested"), { type: "Applied", status: "False", ...contested });
    expect(fight.edits).toBeGreaterThan(60);
    expect(fight.edits).toBeLessThan(85);
    await change("contested", [configMap("default", "contested", { other: "field" })]);
  });
}
