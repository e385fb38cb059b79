import { expect, test } from "vitest";
import { deployment, onClusters, policyFor } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import { t, towline } from "./rig.ts";

const KIND = "CronFederatedHPA";
const apiVersion = "autoscaling.karmada.io/v1alpha1";
const WEB = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
const AUTOSCALER = { apiVersion, kind: "FederatedHPA", name: "web" };

function cronOf(namespace: string, scaleTargetRef: Json, ...rules: Json[]): Json {
  return { apiVersion, kind: KIND, metadata: { namespace, name: "hours" }, spec: { scaleTargetRef, rules } };
}

/** A daily schedule that last fired about that long ago, and so does not fire during the test. */
const hoursAgo = (hours: number) => `0 ${new Date(Date.now() - hours * 3_600_000).getUTCHours()} * * *`;

/** Leaves the status as a hub would find it that was last running then. */
async function awaitSince(key: string, atMs: number) {
  const { status } = await t.hub.until(KIND, key, { status: {} });
  const nextExecutionTime = new Date(atMs).toISOString();
  const executionHistories = status.executionHistories.map((each: Json) => ({ ...each, nextExecutionTime }));
  await t.hub.patch(KIND, key, { status: { executionHistories } }, "status");
}

export function cron() {
  test("is refused where it makes no sense", async () => {
    const rule = { name: "up", schedule: "*/5 8-17 ? JAN,jul mon-fri", targetReplicas: 1 };
    for (const [target, bad, message] of [
      [WEB, { schedule: "0 24 * * *" }, "must be five fields"],
      [WEB, { schedule: "0 0 8 * * *" }, "must be five fields"],
      [WEB, { timeZone: "Mars/Olympus" }, "Mars/Olympus"],
      [WEB, { targetMinReplicas: 1 }, "a rule for a workload"],
      [AUTOSCALER, {}, "a rule for a FederatedHPA"],
      [AUTOSCALER, { targetReplicas: undefined, targetMinReplicas: 3, targetMaxReplicas: 2 }, "must not be less"],
      [{ ...WEB, kind: "FederatedHPA" }, {}, "has the apiVersion"],
    ] as const) {
      await expect(t.hub.create(cronOf("default", target, { ...rule, ...bad }))).rejects.toThrow(message);
    }
    await expect(t.hub.create(cronOf("default", WEB, rule, rule))).rejects.toThrow("Duplicate");
    const good = JSON.stringify(cronOf("default", WEB, { ...rule, timeZone: "Asia/Shanghai" }));
    expect(await t.hub.kubectl(["create", "--dry-run=server", "-f", "-"], good)).toContain("created");
  });

  test("may be written by an editor, but only for a kind that editors may write", async () => {
    const namespace = await t.namespace();
    await t.hub.kubectl(["create", "rolebinding", "team", "-n", namespace, "--clusterrole=edit", "--user=editor"]);
    const create = (target: Json, counts: Json) => {
      const object = cronOf(namespace, target, { name: "up", schedule: "@daily", ...counts });
      return t.hub
        .kubectl(["create", "--as=editor", "--dry-run=server", "-f", "-"], JSON.stringify(object))
        .catch(String);
    };
    await expect.poll(() => create(WEB, { targetReplicas: 1 })).toContain("hours created");
    await expect.poll(() => create(AUTOSCALER, { targetMinReplicas: 1 })).toContain("hours created");
    const guarded = { apiVersion: "v1", kind: "ResourceQuota", name: "web" };
    expect(await create(guarded, { targetReplicas: 1 })).toContain("needs the right to update resourcequotas");
  });

  test("makes up for the last missed firing, once, and fires when the next time comes", async () => {
    const namespace = await t.namespace();
    const [web, key] = [deployment(namespace, "web", 1), `${namespace}/hours`];
    const up = { name: "up", schedule: hoursAgo(2), targetReplicas: 3 };
    const down = { name: "down", schedule: hoursAgo(5), targetReplicas: 0 };
    await t.hub.create(web, policyFor(web, onClusters("member1")), cronOf(namespace, WEB, up, down));
    await awaitSince(key, Date.now() - 72 * 3_600_000);
    const overtaken = { failedExecutions: [{ message: expect.stringContaining("the rule up of hours") }] };
    const histories = [{ successfulExecutions: [{ appliedReplicas: 3 }] }, overtaken];
    await t.hub.until(KIND, key, { status: { executionHistories: histories } });
    await t.member(1).until("Deployment", `${namespace}/web`, { spec: { replicas: 3 } });
    const { stdout } = await towline("explain", "deploy/web", "-n", namespace);
    expect(stdout).toMatch(/the rule up sets replicas to 3 .* it last acted at/);

    // An edit of the rules makes a pass, which must not fire `up` again.
    await t.hub.patch("Deployment", `${namespace}/web`, { spec: { replicas: 2 } });
    await t.hub.patch(KIND, key, { spec: { rules: [{ ...up, targetReplicas: 1 }] } });
    await t.hub.untilCondition(KIND, key, { status: "True", observedGeneration: 2 });
    const twice = { metadata: { generation: 3 }, spec: { replicas: 2 } };
    expect(await t.hub.get("Deployment", `${namespace}/web`)).toMatchObject(twice);

    await awaitSince(key, Date.now() + 500);
    await t.hub.until("Deployment", `${namespace}/web`, { spec: { replicas: 1 } });
    const reasons = async () => (await t.hub.list("Event", namespace)).map(({ reason }) => reason);
    await expect.poll(reasons).toEqual(expect.arrayContaining(["Scaled", "ScaleSkipped"]));
  });

  test("moves a FederatedHPA's bounds, and says why it cannot", async () => {
    const namespace = await t.namespace();
    const key = `${namespace}/hours`;
    await t.hub.create(cronOf(namespace, AUTOSCALER, { name: "up", schedule: hoursAgo(2), targetMinReplicas: 5 }));
    await t.hub.untilCondition(KIND, key, { reason: "CannotScale", message: "FederatedHPA web does not exist" });
    const failsWith = async (cause: string) => {
      await awaitSince(key, Date.now());
      const last = async () => (await t.hub.get(KIND, key)).status.executionHistories[0].failedExecutions?.[0].message;
      await expect.poll(last).toEqual(expect.stringContaining(cause));
    };
    const guarded = { apiVersion: "v1", kind: "ResourceQuota", name: "web" };
    const metadata = { namespace, name: "web" };
    await t.hub.create({
      apiVersion,
      kind: "FederatedHPA",
      metadata,
      spec: { scaleTargetRef: guarded, maxReplicas: 4 },
    });
    await failsWith("which the edit role cannot write");
    await t.hub.patch("FederatedHPA", `${namespace}/web`, { spec: { scaleTargetRef: WEB } });
    await failsWith("maxReplicas must not be less than minReplicas");

    await t.hub.patch("FederatedHPA", `${namespace}/web`, { spec: { maxReplicas: 9 } });
    await awaitSince(key, Date.now());
    await t.hub.until("FederatedHPA", `${namespace}/web`, { spec: { minReplicas: 5, maxReplicas: 9 } });
    await t.hub.untilCondition(KIND, key, { type: "Ready", status: "True" });
  });

  test("is not needed for a template with retain-replicas to show the members' total", async () => {
    const namespace = await t.namespace();
    const [web, key] = [deployment(namespace, "web", 1), `${namespace}/web`];
    web.metadata.labels = {
      "resourcetemplate.karmada.io/retain-replicas": "true",
      "app.kubernetes.io/managed-by": "Helm",
    };
    await t.hub.create(web, policyFor(web, onClusters("member1", "member2")));
    await t.member(2).until("Deployment", key);
    await t.member(2).patch("Deployment", key, { spec: { replicas: 3 } }, "scale");
    await t.hub.until("Deployment", key, { spec: { replicas: 1 }, status: { replicas: 4, readyReplicas: 4 } });
  });
}
