import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { configMap, deployment, deploymentStatus, onClusters, override, policyFor } from "../support/manifests.ts";
import { runToEnd } from "../support/programs.ts";
import type { Json } from "../support/server.ts";
import { TestFleet } from "../support/test-fleet.ts";

const t = new TestFleet({ members: 3, hubFlags: ["--reconnect-grace", "1s"] });
const only = (...clusterNames: string[]) => ({ clusterNames });
const CANARY = { name: "canary", clusters: only("member1") };

function rolloutPolicy({ apiVersion, kind, metadata }: Json, spec: Json) {
  const resourceSelectors = [{ apiVersion, kind, name: metadata.name }];
  return {
    apiVersion: "towline.dev/v1alpha1",
    kind: "RolloutPolicy",
    metadata: { namespace: metadata.namespace, name: "staged" },
    spec: { resourceSelectors, stages: [CANARY], ...spec },
  };
}

const withImage = (image: string) => ({ spec: { template: { spec: { containers: [{ name: "web", image }] } } } });

/** A Deployment under a RolloutPolicy, in member1 and member2. No member reports until the test says so. */
async function staged(spec: Json = {}) {
  const ns = await t.namespace();
  const [web, key] = [deployment(ns, "web"), `${ns}/web`];
  const kubeconfig = t.fleet.plane.hub.kubeconfig;
  const it = {
    ns,
    key,
    towline: (...args: string[]) => runToEnd(t.fleet.plane.programs, "towline", { kubeconfig, namespace: ns }, ...args),
    async command(verb: string, ...args: string[]) {
      const result = await it.towline("rollout", verb, "deploy/web", ...args);
      expect(result).toMatchObject({ code: 0 });
      return result.stdout;
    },
    set: (image: string) => t.hub.patch("Deployment", key, withImage(image)),
    has: (member: number, image: string) => t.member(member).until("Deployment", key, withImage(image)),
    async report(member: number, image: string, healthy = true) {
      await t.member(member).patch("Deployment", key, deploymentStatus(await it.has(member, image), healthy), "status");
    },
    until: (status: Json) => t.hub.until("WorkloadRollout", `${key}-deployment`, { status }),
    /** What each member runs, once nothing more is on its way. */
    async images(...members: number[]) {
      await t.settled();
      const copies = await Promise.all(members.map((member) => t.member(member).get("Deployment", key)));
      return copies.map((copy) => copy.spec.template.spec.containers[0].image);
    },
  };
  await t.hub.create(rolloutPolicy(web, spec), policyFor(web, onClusters("member1", "member2")), web);
  // The first placement is not held back.
  await Promise.all([it.has(1, "web:1"), it.has(2, "web:1")]);
  await Promise.all([it.report(1, "web:1"), it.report(2, "web:1"), it.until({ phase: "Complete", revision: 1 })]);
  return it;
}

test("a change goes stage by stage, through a crash of the hub, while scaling, repair and newcomers go on", async () => {
  const it = await staged({
    stages: [
      { ...CANARY, soakSeconds: 1 },
      { name: "prod", approval: "Manual", maxConcurrent: 1 },
    ],
  });
  await it.set("web:2");
  const waiting = it.towline("rollout", "status", "deploy/web");
  await it.has(1, "web:2");
  // member1's status still says healthy, of the last generation.
  await it.until({ phase: "Progressing", stage: "canary" });

  await t.hub.patch("Deployment", it.key, { spec: { replicas: 5 } });
  await t.member(2).until("Deployment", it.key, { spec: { replicas: 5 } });
  await t.member(2).patch("Deployment", it.key, withImage("drifted"));
  await it.has(2, "web:1");
  await t.hub.patch("PropagationPolicy", `${it.ns}/policy`, { spec: onClusters("member1", "member2", "member3") });
  await it.has(3, "web:1");
  await t.fleet.hubs[0].restart({ signal: "SIGKILL" });
  expect(await it.images(1, 2, 3)).toEqual(["web:2", "web:1", "web:1"]);

  await it.report(1, "web:2");
  await it.until({ phase: "AwaitingApproval", stage: "prod" });
  expect((await it.towline("explain", "deploy/web")).stdout).toContain("Stage prod waits for approval");
  const listed = JSON.parse((await it.towline("status", "deploy/web", "-o", "json")).stdout);
  expect(listed).toMatchObject({ ready: false, rollout: { stage: "prod" } });
  const kubectl = (timeout: string) =>
    t.hub.kubectl(["rollout", "status", "deploy/web", "-n", it.ns, "--timeout", timeout]);
  await expect(kubectl("500ms")).rejects.toThrow(/timed out/);

  await it.command("approve");
  await it.has(2, "web:2");
  await it.command("pause");
  // The command only stores the pause. A report that reached the hub before it would admit member3.
  await it.until({ phase: "Paused" });
  await it.report(2, "web:2");
  await it.until({ phase: "Paused", stages: [{ state: "Passed" }, { healthy: 1 }] });
  expect(await it.images(3)).toEqual(["web:1"]);
  await it.command("resume");
  await it.report(3, "web:2");
  expect(await waiting).toMatchObject({ code: 0 });
  expect(await kubectl("20s")).toContain("successfully rolled out");

  await it.command("undo");
  await Promise.all([1, 2, 3].map((member) => it.has(member, "web:1")));
  expect((await t.member(3).get("Deployment", it.key)).spec.replicas).toBe(5);
  expect(await it.command("history")).toMatch(/1 .*Complete.*\n.*2 .*RolledBack/);
});

test("a bad override stops at the canary and is rolled back, and the next change starts afresh", async () => {
  const it = await staged({ onFailure: "Rollback" });
  const untouched = async () => [
    (await t.hub.get("Deployment", it.key)).metadata.generation,
    (await t.member(2).get("Deployment", it.key)).metadata.generation,
  ];
  const before = await untouched();
  const imageOverrider = [{ component: "Tag", operator: "replace", value: "bad" }];
  await t.hub.create(override(it.ns, "tag", { overrideRules: [{ overriders: { imageOverrider } }] }));
  // A deadline that ran from the start could pass before a slow canary had the change at all.
  await it.has(1, "web:bad");
  await t.hub.patch("RolloutPolicy", `${it.ns}/staged`, { spec: { progressDeadlineSeconds: 2 } });
  await it.until({ phase: "RolledBack", revision: 2, stableRevision: 1, stage: "canary" });
  await t.member(1).until("Deployment", it.key, { metadata: { generation: 3 }, ...withImage("web:1") });
  expect(await untouched()).toEqual(before);
  expect(await it.towline("rollout", "status", "deploy/web")).toMatchObject({ code: 4 });

  const spec = { onFailure: "Pause" };
  await t.hub.patch("RolloutPolicy", `${it.ns}/staged`, { spec });
  await t.hub.patch("OverridePolicy", `${it.ns}/tag`, [
    { op: "replace", path: "/spec/overrideRules/0/overriders/imageOverrider/0/value", value: "slow" },
  ]);
  await it.until({ phase: "Paused", revision: 3, expired: true });
  await it.report(1, "web:slow");
  await it.until({ stages: [{ healthy: 1 }, { updated: 0 }] });
  await it.command("resume");
  await it.has(2, "web:slow");
});

test("a cluster that is not Ready blocks its stage until it is skipped, and catches up when it returns", async () => {
  const it = await staged();
  const agent = t.fleet.agents.get("member1");
  await agent.stop();
  await t.hub.untilCondition("Cluster", "member1", { type: "Ready", status: "Unknown" });
  await it.set("web:2");
  await it.until({ phase: "Blocked", blockedBy: ["member1"] });
  await t.hub.untilCondition("ResourceBinding", `${it.key}-deployment`, { type: "RolledOut", reason: "Blocked" });
  expect(await it.images(2)).toEqual(["web:1"]);
  await it.command("skip");
  await it.report(2, "web:2");
  await it.until({ phase: "Complete" });
  await agent.start();
  await it.has(1, "web:2");
});

test("a drain in mid-rollout is not held back, and brings the revision of the new cluster's stage", async () => {
  const it = await staged();
  const clusterAffinities = [
    { affinityName: "first", ...only("member1", "member2") },
    { affinityName: "spare", ...only("member3") },
  ];
  const placement = { clusterAffinity: null, clusterAffinities, spreadConstraints: [{ minGroups: 1 }] };
  await t.hub.patch("PropagationPolicy", `${it.ns}/policy`, { spec: { placement } });
  await it.set("web:2");
  await it.has(1, "web:2");
  const taint = (taints: Json) =>
    Promise.all(["member1", "member2"].map((name) => t.hub.patch("Cluster", name, { spec: { taints } })));
  await it.command("pause");
  await taint([{ key: "towline.dev/drain", effect: "NoExecute" }]);
  try {
    await it.has(3, "web:1");
  } finally {
    await taint(null);
  }
});

test("a Secret's history lies only in the hub's own Secrets, is bounded, and goes with it", async () => {
  const ns = await t.namespace();
  const data = (value: number) => ({ data: { password: btoa(`password-${value}`) } });
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { namespace: ns, name: "keys" }, ...data(0) };
  const revisions = async () =>
    (await t.hub.list("Secret", "towline-system")).filter(({ type }) => type === "towline.dev/revision").length;
  const others = await revisions();
  await t.hub.create(secret, policyFor(secret, onClusters("member1", "member2")));
  await t.member(2).until("Secret", `${ns}/keys`);
  // A policy that arrives together with a change still holds that change back.
  await t.fleet.hubs[0].stop();
  await t.hub.create(rolloutPolicy(secret, { stages: [CANARY, { name: "prod", approval: "Manual" }] }));
  await t.hub.patch("Secret", `${ns}/keys`, data(1));
  await t.fleet.hubs[0].start();
  for (let value = 1; value <= 11; value++) {
    await t.hub.patch("Secret", `${ns}/keys`, data(value));
    await t.member(1).until("Secret", `${ns}/keys`, data(value));
  }
  const rollout = await t.hub.until("WorkloadRollout", `${ns}/keys-secret`, { status: { phase: "AwaitingApproval" } });
  expect(await t.member(2).get("Secret", `${ns}/keys`)).toMatchObject(data(0));
  expect(rollout.status.history.map(({ revision }: Json) => revision)).toEqual([1, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
  await expect.poll(revisions).toBe(others + 11);
  const visible = [rollout, await t.hub.list("ResourceBinding", ns), await t.hub.list("Event"), t.fleet.hubs[0].log()];
  expect(JSON.stringify(visible)).not.toMatch(new RegExp(`password-|${btoa("password-")}`));

  await t.hub.delete("RolloutPolicy", `${ns}/staged`);
  await t.hub.until("WorkloadRollout", `${ns}/keys-secret`, { status: { policyGone: true } });
  await t.fleet.towline(["confirm", "secret/keys", "-n", ns, "--yes"]);
  await t.member(2).until("Secret", `${ns}/keys`, data(11));
  await t.hub.untilGone("WorkloadRollout", `${ns}/keys-secret`);
  await expect.poll(revisions).toBe(others);
});

test.each([
  [{ stages: [] }, "spec.stages"],
  [{ stages: [CANARY, CANARY] }, "spec.stages[1]: Duplicate"],
  [{ stages: [{ name: "Not A Name" }] }, "spec.stages[0].name"],
  [{ stages: [{ ...CANARY, maxConcurrent: 0 }] }, "spec.stages[0].maxConcurrent"],
  [{ stages: [{ ...CANARY, maxConcurrent: "150%" }] }, "spec.stages[0].maxConcurrent"],
  [{ stages: [{ ...CANARY, soakSeconds: -1 }] }, "spec.stages[0].soakSeconds"],
  [{ stages: [{ ...CANARY, approval: "Maybe" }] }, "spec.stages[0].approval"],
  [{ progressDeadlineSeconds: 0 }, "spec.progressDeadlineSeconds"],
  [{ onFailure: "Ignore" }, "spec.onFailure"],
])("the policy %j is refused by field", async (spec, field) => {
  await expect(t.hub.create(rolloutPolicy(deployment("default", "web"), spec))).rejects.toThrow(field);
});

describe("configuration", () => {
  const value = (key: string) => ({ data: { key } });
  const STAGES = [CANARY, { name: "prod", approval: "Manual" }];

  async function stagedWithConfig(spec: Json) {
    const it = await staged(spec);
    const conf = `${it.ns}/conf`;
    await t.hub.create(configMap(it.ns, "conf", { key: "good" }));
    await t.hub.patch("PropagationPolicy", `${it.ns}/policy`, { spec: { propagateDeps: true } });
    const mounts = { spec: { template: { spec: { volumes: [{ name: "conf", configMap: { name: "conf" } }] } } } };
    await t.hub.patch("Deployment", it.key, mounts);
    await t.member(1).until("Deployment", it.key, mounts);
    await it.report(1, "web:1");
    if (spec.stages) await it.until({ phase: "AwaitingApproval" }).then(() => it.command("approve"));
    await t.member(2).until("Deployment", it.key, mounts);
    await it.report(2, "web:1");
    await it.until({ phase: "Complete", revision: 2 });
    const values = async () => {
      await t.settled();
      return Promise.all([1, 2].map(async (member) => (await t.member(member).until("ConfigMap", conf)).data.key));
    };
    expect(await values()).toEqual(["good", "good"]);
    return { ...it, conf, values };
  }

  test("that changes with its workload stops at a failing canary, and is rolled back with it", async () => {
    const it = await stagedWithConfig({});
    await t.hub.patch("ConfigMap", it.conf, value("bad"));
    await t.member(1).until("ConfigMap", it.conf, value("bad"));
    await it.until({ phase: "Soaking", stage: "canary", revision: 3 });
    await it.set("web:2");
    await it.report(1, "web:2", false);
    expect(await it.values()).toEqual(["bad", "good"]);

    await it.command("undo");
    await t.member(1).until("ConfigMap", it.conf, value("good"));
    await t.fleet.hubs[0].restart();
    expect(await it.values()).toEqual(["good", "good"]);
    expect((await t.hub.get("ConfigMap", it.conf)).data.key).toBe("bad");
    expect(await it.towline("status", "cm/conf", "--wait")).toMatchObject({
      code: 4,
      stderr: expect.stringContaining(
        `member1, member2, and waits for the rollout of Deployment ${it.key} (RolledBack)`,
      ),
    });
  });

  test("that is shared says whose approval it waits for, and the other workload's deadline does not run", async () => {
    const it = await stagedWithConfig({});
    const [api, key] = [deployment(it.ns, "api"), `${it.ns}/api`] as [Json, string];
    api.spec.template.spec.volumes = [{ name: "conf", configMap: { name: "conf" } }];
    const metadata = { namespace: it.ns, name: "api" };
    const placement = policyFor(api, { ...onClusters("member2"), propagateDeps: true });
    const careful = rolloutPolicy(api, { stages: [{ name: "prod", approval: "Manual" }] });
    await t.hub.create({ ...careful, metadata }, { ...placement, metadata }, api);
    await t
      .member(2)
      .patch("Deployment", key, deploymentStatus(await t.member(2).until("Deployment", key), true), "status");
    await t.settled();

    await t.hub.patch("ConfigMap", it.conf, value("new"));
    await it.set("web:2");
    await t.member(1).until("ConfigMap", it.conf, value("new"));
    await it.report(1, "web:2");
    const waits = `waits for the rollout of Deployment ${key}`;
    const blocked = await it.until({ phase: "Blocked", blockedBy: ["member2"] });
    expect(blocked.status.message).toContain(`ConfigMap ${it.conf} ${waits}`);
    expect(blocked.status.waitingSince).toBeUndefined();
    expect([await it.values(), await it.images(2)]).toEqual([["new", "good"], ["web:1"]]);

    const held = expect.stringContaining(`held at an older version in member2, and ${waits} (AwaitingApproval)`);
    expect(await it.towline("status", "cm/conf", "--timeout", "1s")).toMatchObject({ code: 2, stdout: held });
    expect(await it.towline("explain", "cm/conf")).toMatchObject({ stdout: held });
    const file = join(t.dir, "conf.json");
    await writeFile(file, JSON.stringify(configMap(it.ns, "conf", { key: "new" })));
    expect((await it.towline("diff", "-f", file)).stdout).toContain(`update: it is staged, and ${waits}`);

    expect(await it.towline("rollout", "approve", "deploy/api")).toMatchObject({ code: 0 });
    await it.has(2, "web:2");
    expect(await it.towline("status", "cm/conf", "--wait")).toMatchObject({ code: 0 });
    expect(await it.values()).toEqual(["new", "new"]);
  });

  test("waits for approval, also when it is deleted and made again, unless it says that it is not staged", async () => {
    const it = await stagedWithConfig({ stages: STAGES });
    await t.hub.delete("ConfigMap", it.conf);
    await t.hub.create(configMap(it.ns, "conf", { key: "new" }));
    await it.set("web:2");
    await t.member(1).until("ConfigMap", it.conf, value("new"));
    await it.report(1, "web:2");
    await it.until({ phase: "AwaitingApproval" });
    expect(await it.values()).toEqual(["new", "good"]);
    await it.command("approve");
    await it.report(2, "web:2");
    await it.until({ phase: "Complete" });
    expect(await it.values()).toEqual(["new", "new"]);

    await t.hub.patch("ConfigMap", it.conf, {
      metadata: { annotations: { "towline.dev/staged": "false" } },
      ...value("revoked"),
    });
    await t.member(2).until("ConfigMap", it.conf, value("revoked"));
    await it.command("undo");
    await it.has(2, "web:1");
    expect(await it.values()).toEqual(["revoked", "revoked"]);
  });
});
