import { expect, test } from "vitest";
import { configMap, deployment, deploymentStatus } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import { explain, object, t, towline } from "./rig.ts";

const foo = (key: string, ...manifests: Json[]) =>
  object("toolkit.firefly.io/v1alpha1", "Foo", key, { spec: { manifests } });

export function foos() {
  test("a Foo is Ready once every object is healthy, and until then names those that are not", async () => {
    const ns = await t.namespace();
    const [key, web] = [`${ns}/kit`, `${ns}/web`];
    const kit = foo(key, configMap(ns, "settings"), deployment(ns, "web"));
    const report = async (member: number, status: (live: Json) => Json) =>
      t.member(member).patch("Deployment", web, status(await t.member(member).until("Deployment", web)), "status");
    const stuck = { type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded", message: "it timed out" };
    await t.hub.create(kit);
    await t.hub.untilCondition("Foo", key, { type: "Reconciling", status: "True", reason: "Progressing" });

    await report(1, deploymentStatus);
    await report(2, (live) => ({ status: { ...deploymentStatus(live, false).status, conditions: [stuck] } }));
    const message = `member2: Deployment ${web} is unhealthy`;
    await t.hub.untilCondition("Foo", key, { type: "Ready", status: "False", reason: "Unhealthy", message });
    expect((await explain("foo/kit", "-n", ns)).blockers).toEqual([`${message}: it timed out`]);
    expect(await towline("status", "foo/kit", "-n", ns, "--timeout", "1s")).toMatchObject({
      code: 2,
      stdout: expect.stringContaining("is unhealthy: it timed out"),
    });

    const waiting = towline("status", "-f", t.fileOf(kit), "--wait");
    await report(2, (live) => ({ status: { ...deploymentStatus(live).status, conditions: null } }));
    expect(await waiting).toMatchObject({ code: 0, stdout: expect.stringMatching(/Foo \S+kit +Ready/) });
    const { status } = await t.hub.untilCondition("Foo", key, { type: "Ready", status: "True" });
    expect(status.conditions.map(({ type }: Json) => type)).toEqual(["Applied", "Ready"]);

    await t.hub.patch("Foo", key, { spec: { manifests: [...kit.spec.manifests, { kind: "ConfigMap" }] } });
    expect(await towline("status", "foo/kit", "-n", ns, "--wait")).toMatchObject({
      code: 4,
      stderr: expect.stringContaining("manifest 2: apiVersion is missing"),
    });
    await t.hub.untilCondition("Foo", key, { type: "Stalled", status: "True", reason: "InvalidManifest" });
  });

  test("diff shows what an edit of a Foo would do to each object, and no Secret's data", async () => {
    const ns = await t.namespace();
    const key = `${ns}/kit`;
    const secret = object("v1", "Secret", `${ns}/keys`, { stringData: { password: "hunter2" } });
    const before = foo(key, configMap(ns, "same"), configMap(ns, "changed"), secret);
    await t.hub.create(before);
    await t.hub.untilCondition("Foo", key, { type: "Ready", status: "True" });
    expect(await towline("diff", "-f", t.fileOf(before))).toMatchObject({ code: 0, stdout: "" });

    const after = foo(key, configMap(ns, "same"), configMap(ns, "changed", { key: "other" }), configMap(ns, "new"));
    const { code, stdout } = await towline("diff", "-f", t.fileOf(after));
    expect([code, stdout.match(/(?<=^# cluster member2, )[^:\n]+/gm)?.sort()]).toEqual([
      1,
      [`ConfigMap ${ns}/changed`, `ConfigMap ${ns}/new`, `Secret ${ns}/keys`],
    ]);
    expect(stdout).toMatch(/^\+ +key: other$/m);
    expect(stdout).not.toContain("hunter2");
    expect(await t.member(1).get("ConfigMap", `${ns}/new`)).toBeUndefined();
  });
}
