import { expect, test } from "vitest";
import { configMap, deployment, onClusters, policyFor } from "../../support/manifests.ts";
import { t, towline } from "./rig.ts";

const term = { groupByLabelKey: "group" };
const PACKED = { replicaDivisionPreference: "Aggregated" };
const near = { affinityName: "near", clusterNames: ["member2"] };
const own = { affinityName: "own", clusterNames: ["member1"], overflowAffinities: [near] };

/** The clusters of each binding in the namespace that has some, in order. */
async function placements(ns: string): Promise<string[]> {
  const bindings = await t.hub.list("ResourceBinding", ns);
  return bindings.flatMap(({ spec }) => spec.clusters?.map(({ name }) => name).join() ?? []).sort();
}

/** Six ConfigMaps of one group, and then a policy that has them all planned at the same moment. */
async function burst(workloadAffinity): Promise<string> {
  const ns = await t.namespace();
  const maps = [..."abcdef"].map((name) => configMap(ns, name));
  for (const { metadata } of maps) metadata.labels = { group: "x" };
  const resourceSelectors = [{ apiVersion: "v1", kind: "ConfigMap", labelSelector: { matchLabels: { group: "x" } } }];
  const placement = { workloadAffinity, spreadConstraints: [{ maxGroups: 1 }] };
  await t.hub.create(...maps);
  await t.hub.create(policyFor(maps[0], { resourceSelectors, placement }));
  await expect.poll(async () => (await t.hub.list("ResourceBinding", ns)).length).toBe(6);
  return ns;
}

export function policy(): void {
  test("a group that is planned at once lands together", async () => {
    expect((await placements(await burst({ affinity: term }))).join(" ")).toMatch(/^(member\d)( \1){5}$/);
  });

  test("or apart, and one that waits takes the cluster that another leaves", async () => {
    const ns = await burst({ antiAffinity: term });
    expect(await placements(ns)).toEqual(["member1", "member2"]);
    const { spec } = (await t.hub.list("ResourceBinding", ns)).find((each) => each.spec.clusters);
    await t.hub.delete("ConfigMap", `${ns}/${spec.resource.name}`);
    await t.hub.untilGone("ResourceBinding", `${ns}/${spec.resource.name}-configmap`);
    await expect.poll(() => placements(ns)).toEqual(["member1", "member2"]);
  });

  test("replicas overflow, and leave the overflow first", async () => {
    const ns = await t.namespace();
    const [web, key] = [deployment(ns, "web", 7), `${ns}/web`];
    web.spec.template.spec.containers[0].resources = { requests: { cpu: "7" } };
    await t.hub.create(web, policyFor(web, { placement: { clusterAffinities: [own], replicaScheduling: PACKED } }));
    await t.member(1).until("Deployment", key, { spec: { replicas: 6 } });
    await t.member(2).until("Deployment", key, { spec: { replicas: 1 } });
    const { stdout } = await towline("explain", "deploy/web", "-n", ns);
    expect(stdout).toContain("it fits near, an overflow of the affinity group own");
    await t.hub.patch("Deployment", key, { spec: { replicas: 2 } });
    await t.member(2).untilGone("Deployment", key);
    await t.hub.delete("Deployment", key);
    for (const n of [1, 2]) await expect.poll(() => t.member(n).list("Pod", ns)).toEqual([]);
  });

  test("workloads wait for their PriorityClass, and the highest gets the only room", async () => {
    const ns = await t.namespace();
    const quota = { apiVersion: "policy.karmada.io/v1alpha1", kind: "FederatedResourceQuota" };
    await t.hub.create({ ...quota, metadata: { namespace: ns, name: "quota" }, spec: { overall: { cpu: "0" } } });
    for (const [value, name] of ["low", "middle", "high"].entries()) {
      const app = deployment(ns, name, 1);
      app.spec.template.spec.containers[0].resources = { requests: { cpu: "10m" } };
      const schedulePriority = { priorityClassSource: "KubePriorityClass", priorityClassName: name };
      await t.hub.create(app, policyFor(app, { ...onClusters("member1"), schedulePriority }, name));
      const until = (reason: string) =>
        t.hub.untilCondition("ResourceBinding", `${ns}/${name}-deployment`, { type: "Scheduled", reason });
      await until("MissingPriorityClass");
      await t.hub.create({ apiVersion: "scheduling.k8s.io/v1", kind: "PriorityClass", metadata: { name }, value });
      await until("QuotaExceeded");
    }
    await t.hub.patch("FederatedResourceQuota", `${ns}/quota`, { spec: { overall: { cpu: "10m" } } });
    await t.member(1).until("Deployment", `${ns}/high`);
    expect(await t.member(1).list("Deployment", ns)).toHaveLength(1);
    expect((await towline("explain", "deploy/high", "-n", ns)).stdout).toContain("with the schedule priority 2");
  });

  const packed = (group) => ({ placement: { clusterAffinities: [group], replicaScheduling: PACKED } });
  test.each([
    ["the same groupByLabelKey", { placement: { workloadAffinity: { affinity: term, antiAffinity: term } } }],
    ["groupByLabelKey", { placement: { workloadAffinity: { affinity: { groupByLabelKey: "a b" } } } }],
    ["divided by dynamicWeight or Aggregated", { placement: { clusterAffinities: [own], replicaScheduling: {} } }],
    ["some clusters of its own", packed({ ...own, clusterNames: undefined })],
    ["must be unique", packed({ ...own, overflowAffinities: [near, near] })],
    ["priorityClassSource", { schedulePriority: { priorityClassSource: "PodPriorityClass", priorityClassName: "a" } }],
  ])("a policy is refused: %s", async (words, spec) => {
    const refused = t.hub.create(policyFor(configMap("default", "a"), spec));
    await expect(refused).rejects.toThrow(new RegExp(`HTTP 422.*${words}`));
  });
}
