import { describe, expect, test } from "vitest";
import { configMap, deployment } from "../../support/manifests.ts";
import { agent, answered, appliedOf, change, keyOf, member, rig, withdraw } from "../agent/rig.ts";
import { annotated, applied, finish, hook, install, job, refused, uidOf, WAITING } from "./charts.ts";

const config = (name, value = "1") => configMap(undefined, name, { value });
const names = async (kind, namespace) => (await member().list(kind, namespace)).map(({ metadata }) => metadata.name);

export function describeHooks() {
  describe("hooks", () => {
    test("they run in order around the objects, once for each revision, and go with the Bundle", async () => {
      const chart = (value) => [
        config("app", value),
        hook(job("migrate", { ttlSecondsAfterFinished: 0 }), "pre-install,pre-upgrade"),
        hook(config("setup"), "pre-install,pre-upgrade", { weight: "-1", policy: "hook-succeeded" }),
        hook(config("late"), "pre-install", { weight: "1" }),
        hook(job("seed"), "post-install", { policy: "hook-succeeded" }),
        hook(job("probe"), "test"),
        hook(job("cleanup"), "pre-delete"),
      ];
      const first = await install("life", chart("1"), WAITING);
      expect(appliedOf(first).message).toBe("the pre-install hook Job life/migrate: it has not finished yet");
      expect(first.status.conditions).toContainEqual(
        expect.objectContaining({
          type: "HooksSkipped",
          message: "These hooks are not run: Job cleanup (pre-delete).",
        }),
      );
      expect(await names("ConfigMap", "life")).toEqual(["setup"]);

      const migration = await uidOf("Job", "life/migrate");
      await agent().restart({ signal: "SIGKILL" });
      expect(await finish("life/migrate")).toBe(migration);
      await rig.hub.untilCondition("Work", keyOf("life"), { ...WAITING, message: expect.stringContaining("seed") });
      expect(await names("ConfigMap", "life")).toEqual(["app", "late"]);
      expect((await member().get("Job", "life/migrate")).spec.ttlSecondsAfterFinished).toBe(0);
      await finish("life/seed");
      expect((await applied("life")).status.tally).toEqual({ healthy: 1, progressing: 0, unhealthy: 0, unknown: 0 });

      // Neither a crash, a repair nor a suspension is a revision.
      await agent().restart({ signal: "SIGKILL" });
      for (const suspendDispatching of [true, false])
        await answered(await rig.hub.patch("Work", keyOf("life"), { spec: { suspendDispatching } }));
      await member().delete("ConfigMap", "life/app");
      await member().until("ConfigMap", "life/app");
      await rig.settled();
      expect((await member().list("Job", "life")).map(({ metadata }) => metadata.uid)).toEqual([migration]);

      await change("life", chart("2"), { expected: WAITING });
      await finish("life/migrate", { after: migration });
      await applied("life");
      expect((await member().get("ConfigMap", "life/app")).data.value).toBe("2");
      expect(await names("Job", "life")).toEqual(["migrate"]);

      await withdraw("life");
      expect([await names("Job", "life"), await names("ConfigMap", "life")]).toEqual([[], []]);
      expect((await member().get("Namespace", "life")).metadata.deletionTimestamp).toBeDefined();
    });

    test("a failed pre hook leaves the last revision running, and is not run again", async () => {
      const migrate = hook(job("migrate"), "pre-upgrade", { policy: "hook-failed" });
      await install("fails", [config("same"), config("app"), config("old"), migrate]);
      const next = [config("same"), config("app", "2"), config("new"), migrate];
      await change("fails", next, { expected: WAITING });
      await finish("fails/migrate", { fails: true });
      const failed = await rig.hub.untilCondition("Work", keyOf("fails"), refused("HookFailed"));
      expect(appliedOf(failed).message).toContain("hook Job fails/migrate: it failed (BackoffLimitExceeded)");
      expect(failed.status.tally).toMatchObject({ healthy: 1, progressing: 2, unhealthy: 1 });
      expect(await (await fetch(`${agent().probeUrl}/metrics`)).text()).toContain(
        'towline_hooks_total{event="pre-upgrade",result="failed"} 1',
      );

      await agent().restart({ signal: "SIGKILL" });
      await member().delete("ConfigMap", "fails/same");
      await member().until("ConfigMap", "fails/same");
      await rig.settled();
      expect([await names("Job", "fails"), await names("ConfigMap", "fails")]).toEqual([[], ["app", "old", "same"]]);
      expect((await member().get("ConfigMap", "fails/app")).data.value).toBe("1");

      await change("fails", [...next, config("fix")], { expected: WAITING });
      await finish("fails/migrate");
      await applied("fails");
      await member().untilGone("ConfigMap", "fails/old");
    });

    test("a new revision lets a running hook finish, but not one whose pod cannot start", async () => {
      const chart = (value) => [config("app", value), hook(job("migrate"), "pre-install")];
      await install("overtaken", chart("1"), WAITING);
      const stuck = await uidOf("Job", "overtaken/migrate");
      await change("overtaken", chart("2"), { expected: WAITING });
      await expect.poll(() => uidOf("Job", "overtaken/migrate")).not.toBe(stuck);

      const status = { startTime: new Date().toISOString(), active: 1, ready: 1 };
      const { uid } = (await member().patch("Job", "overtaken/migrate", { status }, "status")).metadata;
      await rig.settled();
      const third = await change("overtaken", chart("3"), { expected: WAITING });
      expect(appliedOf(third).message).toBe("the hook Job overtaken/migrate: it still runs for the last revision");
      await member().patch("Job", "overtaken/migrate", { status: { active: 0, ready: 0 } }, "status");
      await finish("overtaken/migrate", { after: uid });
      await applied("overtaken");
      expect((await member().get("ConfigMap", "overtaken/app")).data.value).toBe("3");
    });

    test("a failed post hook leaves the objects applied, and the Bundle unhealthy", async () => {
      await install("late", [config("app"), hook(job("check"), "post-install")], WAITING);
      await finish("late/check", { fails: true });
      const { status } = await rig.hub.untilCondition("Work", keyOf("late"), refused("HookFailed"));
      expect(status.tally).toEqual({ healthy: 1, progressing: 0, unhealthy: 1, unknown: 0 });
      expect(await names("Job", "late")).toEqual(["check"]);
    });

    test("a release that Helm runs is left alone, or with Overwrite upgraded with no new pod", async () => {
      await member().create({ apiVersion: "v1", kind: "Namespace", metadata: { name: "adopted" } });
      const web = annotated(deployment("adopted", "web"), { "meta.helm.sh/release-name": "web" });
      const path = await member().path("Deployment", "adopted/");
      const before = await member().cluster.api.create(`${path}?fieldManager=helm`, web);
      const left = await member().create({ ...job("up"), metadata: { name: "up", namespace: "adopted" } });
      const chart = [deployment(undefined, "web"), hook(job("new"), "pre-install"), hook(job("up"), "pre-upgrade")];
      await install("adopted", chart, refused("AlreadyExists"));
      expect(await names("Job", "adopted")).toEqual(["up"]);

      const annotations = { "work.karmada.io/conflict-resolution": "overwrite" };
      await withdraw("adopted");
      await install("adopted", chart, WAITING, { annotations });
      await finish("adopted/up", { after: left.metadata.uid });
      await applied("adopted");
      const after = await member().get("Deployment", "adopted/web");
      expect([after.metadata.uid, after.spec]).toEqual([before.metadata.uid, before.spec]);
      expect(await names("Job", "adopted")).toEqual(["up"]);
    });

    test("what asks to be kept outlives a prune and an uninstall, and is taken up again", async () => {
      const kept = (name) => annotated(config(name), { "helm.sh/resource-policy": "keep" });
      await install("keeps", [kept("a"), kept("b"), config("c")]);
      const uid = await uidOf("ConfigMap", "keeps/a");
      await change("keeps", [kept("b"), config("c")]);
      await withdraw("keeps");
      expect(await names("ConfigMap", "keeps")).toEqual(["a", "b"]);
      await install("keeps", [kept("a"), kept("b")]);
      expect(await uidOf("ConfigMap", "keeps/a")).toBe(uid);
    });
  });
}
