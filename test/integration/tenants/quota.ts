import { expect, test } from "vitest";
import { deployment, onClusters, policyFor } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import { t, team } from "./rig.ts";

const KIND = "FederatedResourceQuota";

function quotaIn(namespace: string, spec: Json): Json {
  return { apiVersion: "policy.karmada.io/v1alpha1", kind: KIND, metadata: { namespace, name: "limits" }, spec };
}

function app(namespace: string, name: string, replicas: number): Json {
  const workload = deployment(namespace, name, replicas);
  workload.spec.template.spec.containers[0].resources = { requests: { cpu: "500m" } };
  return workload;
}

export function quota() {
  test("an editor may read a quota but not write it, and a wrong one is refused", async () => {
    const ns = await t.namespace();
    const editor = await team(ns, "admin");
    const create = (spec: Json) => t.hub.create(quotaIn(ns, spec));
    await expect(create({ overall: { cpu: 1, services: 3 } })).rejects.toThrow(
      /services is not a resource that the hub counts/,
    );
    await expect(create({ overall: { "count/jobs.batch": 3 } })).rejects.toThrow(/count\/jobs.batch is not a resource/);
    for (const cpu of ["1 core", "-1", -1])
      await expect(create({ overall: { cpu } })).rejects.toThrow(/spec.overall.cpu/);
    await create({ overall: { "limits.memory": "1.5Gi", "requests.nvidia.com/gpu": 1, "count/pods": "1e2" } });
    await editor.until(KIND, `${ns}/limits`, { status: { overallUsed: { "count/pods": "0" } } });
    await expect(editor.patch(KIND, `${ns}/limits`, { spec: { overall: { cpu: 9 } } })).rejects.toThrow(/forbidden/);
    await expect(editor.delete(KIND, `${ns}/limits`)).rejects.toThrow(/forbidden/);
  });

  test("of workloads that arrive together only those that fit are sent, and the rest follow when room is made", async () => {
    const ns = await t.namespace();
    const [editor, key] = [await team(ns), `${ns}/limits`];
    await t.hub.create(quotaIn(ns, { overall: { cpu: "2500m" } }));
    await t.hub.until(KIND, key, { status: { waiting: 0 } });
    const apps = ["one", "two", "three"].map((name) => app(ns, name, 1));
    const resourceSelectors = [{ apiVersion: "apps/v1", kind: "Deployment" }];
    await editor.create(...apps, policyFor(apps[0], { ...onClusters("member1", "member2"), resourceSelectors }));
    await editor.until(KIND, key, { status: { overall: { cpu: "2500m" }, overallUsed: { cpu: "2" }, waiting: 1 } });
    const running = async () => (await t.member(2).list("Deployment", ns)).map(({ metadata }) => metadata.name);
    await expect.poll(running).toHaveLength(2);
    const [first, second] = await running();
    const late = apps.map(({ metadata }) => metadata.name).find((name) => name !== first && name !== second);

    const figures = "has no room for cpu: requested 1 more, used 2, limited to 2500m";
    const waits = { type: "Scheduled", reason: "QuotaExceeded", message: expect.stringContaining(figures) };
    await editor.untilCondition("ResourceBinding", `${ns}/${late}-deployment`, waits);
    const [explained, diffed] = await Promise.all([
      editor.towline("explain", `deploy/${late}`),
      editor.towline("diff", "-f", t.fileOf(app(ns, first, 2))),
    ]);
    expect(explained.stdout).toContain(figures);
    expect(diffed.stdout + diffed.stderr).toContain(figures);
    const metrics = await (await fetch(`${t.fleet.hubs[0].probeUrl}/metrics`)).text();
    expect(metrics).toContain(`towline_quota_used{quota_namespace="${ns}",quota="limits",resource="cpu"} 2`);

    await editor.patch("Deployment", `${ns}/${first}`, { spec: { replicas: 3 } });
    await editor.until(KIND, key, { status: { waiting: 2 } });
    await editor.delete("Deployment", `${ns}/${second}`);
    await t.member(2).until("Deployment", `${ns}/${late}`);
    expect((await t.member(2).get("Deployment", `${ns}/${first}`)).spec.replicas).toBe(1);
    await t.hub.delete(KIND, key);
    await t.member(2).until("Deployment", `${ns}/${first}`, { spec: { replicas: 3 } });
  });

  test("static assignments become ResourceQuotas, whose use is summed", async () => {
    const ns = await t.namespace();
    const key = `${ns}/limits`;
    const assigned = (...names: string[]) =>
      names.map((clusterName) => ({ clusterName, hard: { cpu: "2", services: 5 } }));
    await t.hub.create(quotaIn(ns, { overall: { cpu: 4 }, staticAssignments: assigned("member1", "member2", "typo") }));
    for (const number of [1, 2]) {
      const { spec } = await t
        .member(number)
        .until("ResourceQuota", key, { spec: { hard: { cpu: "2", services: "5" } } });
      const status = { hard: spec.hard, used: { cpu: "750m", services: String(number) } };
      await t.member(number).patch("ResourceQuota", key, { status }, "status");
    }
    const { status } = await t.hub.until(KIND, key, { status: { overallUsed: { cpu: "1500m", services: "3" } } });
    expect(status.aggregatedStatus[1]).toMatchObject({
      clusterName: "member2",
      hard: { cpu: "2" },
      used: { services: "2" },
    });
    expect(status.conditions).toMatchObject([
      { reason: "ApplyFailed", message: "typo: the cluster is not in the fleet" },
    ]);

    await t.hub.patch(KIND, key, { spec: { staticAssignments: assigned("member1") } });
    await t.member(2).untilGone("ResourceQuota", key);
    await t.hub.untilCondition(KIND, key, { type: "Applied", status: "True" });
    await t.hub.delete(KIND, key);
    await t.member(1).untilGone("ResourceQuota", key);
  });
}
