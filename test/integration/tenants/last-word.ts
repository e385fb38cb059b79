// Enforced policies and the right to approve. The planner's unit tests hold the other routes.
import { expect, test } from "vitest";
import { configMap, onClusters, override, policyFor } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import { t, team, towline } from "./rig.ts";

const NEEDS_RIGHT = "needs the right to approve workloadrollouts.towline.dev";
const annotated = (object: Json, annotations: Json) => ({ ...object, metadata: { ...object.metadata, annotations } });
const enforced = (object: Json, said = "true") => annotated(object, { "towline.dev/enforce": said });

export function lastWord() {
  test("an enforced policy and override beat a namespace's own", async () => {
    const ns = await t.namespace();
    const [editor, conf, key] = [await team(ns), configMap(ns, "conf"), `${ns}/conf`];
    const resourceSelectors = [{ apiVersion: "v1", kind: "ConfigMap", namespace: ns }];
    const setting = (namespace: string | undefined, value: string) =>
      override(namespace, ns, {
        resourceSelectors,
        overrideRules: [{ overriders: { plaintext: [{ path: "/data/key", operator: "replace", value }] } }],
      });
    const own = policyFor(conf, { ...onClusters("member1"), priority: 9, preemption: "Always" });
    await editor.create(conf, own, setting(ns, "team"));
    await t.member(1).until("ConfigMap", key, { data: { key: "team" } });

    const platform = { ...own, kind: "ClusterPropagationPolicy", metadata: { name: ns } };
    platform.spec = { resourceSelectors, ...onClusters("member2") };
    await expect(editor.create(enforced(policyFor(conf, {}, "mine")))).rejects.toThrow("only on these cluster-wide");
    await expect(t.hub.create(enforced(platform, "yes"))).rejects.toThrow("towline.dev/enforce must be");
    await t.hub.create(enforced(platform), enforced(setting(undefined, "platform")));
    await t.member(2).until("ConfigMap", key, { data: { key: "platform" } });
    await expect.poll(() => t.member(1).get("ConfigMap", key)).toBeUndefined();
    const { stdout } = await editor.towline("explain", "cm/conf");
    expect(stdout).toContain(`${ns} is enforced, which outranks`);
    expect(stdout).toContain("applied after the namespace's own overrides");
    await t.hub.delete("ClusterPropagationPolicy", ns);
    await t.hub.delete("ClusterOverridePolicy", ns);
  });

  test("an enforced Manual stage holds what comes under a new name", async () => {
    const ns = await t.namespace();
    const spec = {
      resourceSelectors: [{ apiVersion: "v1", kind: "ConfigMap", namespace: ns }],
      stages: [
        { name: "test", clusters: { clusterNames: ["member1"] } },
        { name: "prod", approval: "Manual" },
      ],
    };
    await t.hub.create(
      enforced({ apiVersion: "towline.dev/v1alpha1", kind: "ClusterRolloutPolicy", metadata: { name: ns }, spec }),
    );
    const [editor, conf] = [await team(ns), configMap(ns, "conf-2")];
    await editor.create(policyFor(conf, onClusters("member1", "member2")), conf);
    await t.hub.until("WorkloadRollout", `${ns}/conf-2-configmap`, { status: { phase: "AwaitingApproval" } });
    await t.member(1).until("ConfigMap", `${ns}/conf-2`);
    expect(await t.member(2).get("ConfigMap", `${ns}/conf-2`)).toBeUndefined();

    expect(await towline("rollout", "approve", "cm/conf-2", "-n", ns)).toMatchObject({ code: 0 });
    await t.member(2).until("ConfigMap", `${ns}/conf-2`);
    await t.hub.delete("ClusterRolloutPolicy", ns);
  });

  test("only an approver opens a Manual stage, and the history names them", async () => {
    const ns = await t.namespace();
    const [editor, approver] = await Promise.all([team(ns), team(ns, "towline-approver")]);
    const [conf, key, record] = [configMap(ns, "conf", { key: "1" }), `${ns}/conf`, `${ns}/conf-configmap`];
    const has = (member: number, value: string) => t.member(member).until("ConfigMap", key, { data: { key: value } });
    const until = (status: Json) => t.hub.until("WorkloadRollout", record, { status });
    const stages = [{ name: "prod", clusters: { clusterNames: ["member2"] }, approval: "Manual" }];
    await t.hub.create({
      ...policyFor(conf, { stages }, "guard"),
      apiVersion: "towline.dev/v1alpha1",
      kind: "RolloutPolicy",
    });
    await editor.create(policyFor(conf, onClusters("member2")), conf);
    await has(2, "1");
    await editor.patch("ConfigMap", key, { data: { key: "2" } });
    await until({ phase: "AwaitingApproval", revision: 2 });

    const steer = (user: typeof editor, spec: Json) => user.patch("WorkloadRollout", record, { spec });
    const approval = (by?: string) => ({ revision: 2, approved: ["prod"], approvedBy: { prod: by } });
    const owned = { metadata: { ownerReferences: [{ apiVersion: "v1", kind: "ConfigMap", name: "gone", uid: "0" }] } };
    const routes = [
      () => steer(editor, approval(editor.username)),
      () => steer(editor, { revision: 2, skipped: ["member2"] }),
      () => editor.patch("WorkloadRollout", record, owned),
      () => editor.patch("RolloutPolicy", `${ns}/guard`, { spec: { stages: [{ name: "prod" }] } }),
      () => editor.patch("RolloutPolicy", `${ns}/guard`, owned),
      () => editor.delete("RolloutPolicy", `${ns}/guard`),
      () => editor.create(annotated(configMap(ns, "quick"), { "towline.dev/staged": "false" })),
    ];
    for (const route of routes) await expect(route()).rejects.toThrow(NEEDS_RIGHT);
    for (const name of [editor.username, undefined])
      await expect(steer(approver, approval(name))).rejects.toThrow(`your own name, ${approver.username}`);
    expect(await editor.towline("rollout", "approve", "cm/conf")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(NEEDS_RIGHT),
    });
    expect((await t.member(2).get("ConfigMap", key)).data).toEqual({ key: "1" });

    expect(await approver.towline("rollout", "approve", "cm/conf")).toMatchObject({ code: 0 });
    await Promise.all([has(2, "2"), until({ phase: "Complete" })]);
    expect((await editor.towline("rollout", "history", "cm/conf")).stdout).toContain(
      `Revision 2: stage prod was approved by ${approver.username} at`,
    );
    await expect(steer(editor, { revision: 3 })).rejects.toThrow(NEEDS_RIGHT);
    await expect(steer(editor, approval(editor.username))).rejects.toThrow(NEEDS_RIGHT);
    await steer(editor, { paused: false });

    // What is deleted and made again is no first placement.
    await editor.delete("ConfigMap", key);
    await until({ stableRevision: 0 });
    await expect.poll(() => t.member(2).get("ConfigMap", key)).toBeUndefined();
    await editor.create(configMap(ns, "conf", { key: "3" }));
    await until({ phase: "AwaitingApproval", revision: 3 });
    expect(await t.member(2).get("ConfigMap", key)).toBeUndefined();
    expect(await approver.towline("rollout", "approve", "cm/conf")).toMatchObject({ code: 0 });
    await has(2, "3");

    await approver.grant("edit");
    await approver.delete("RolloutPolicy", `${ns}/guard`);
  });
}
