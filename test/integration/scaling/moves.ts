import { expect, test } from "vitest";
import { deployment, policyFor } from "../../support/manifests.ts";
import { t, towline } from "./rig.ts";

const POLICY = "policy.karmada.io/v1alpha1";
const inOrder = (...names: string[]) => ({
  clusterAffinities: names.map((name) => ({ affinityName: name, clusterNames: [name] })),
});

export function moves() {
  test("replicas that the member's scheduler cannot place go where they fit, and the running ones stay", async () => {
    const ns = await t.namespace();
    const [web, key] = [deployment(ns, "web", 4), `${ns}/web`];
    // One pod to a node, of which a member has three. No estimate knows of that.
    const apart = { topologyKey: "kubernetes.io/hostname", labelSelector: web.spec.selector };
    web.spec.template.spec.affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } };
    const replicaScheduling = { replicaSchedulingType: "Divided", replicaDivisionPreference: "Aggregated" };
    const policy = policyFor(web, { placement: { replicaScheduling } });
    policy.metadata.annotations = { "towline.dev/unschedulable-seconds": "600" };
    await t.hub.create(web, policy);

    const waiting = { type: "Evicted", reason: "Unschedulable" };
    const { spec } = await t.hub.untilCondition("ResourceBinding", `${key}-deployment`, waiting);
    expect(spec.clusters).toMatchObject([{ replicas: 4 }]);
    const [first, second] = (spec.clusters[0].name === "member1" ? [1, 2] : [2, 1]).map((each) => t.member(each));
    const podsIn = async (hasNode: boolean) =>
      (await first.list("Pod", ns)).flatMap((pod) => (Boolean(pod.spec.nodeName) === hasNode ? pod.metadata.uid : []));
    const running = await podsIn(true);
    expect(running).toHaveLength(3);

    const annotations = { "towline.dev/unschedulable-seconds": "1" };
    await t.hub.patch("PropagationPolicy", `${ns}/policy`, { metadata: { annotations } });
    await second.until("Deployment", key, { status: { readyReplicas: 1 } });
    await t.hub.until("Deployment", key, { status: { replicas: 4, readyReplicas: 4 } });
    expect([await podsIn(true), await podsIn(false)]).toEqual([running, []]);
    expect((await towline("explain", "deploy/web", "-n", ns)).stdout).toContain("1 of its replicas could not be");
    await expect
      .poll(async () => (await t.hub.list("Event", ns)).map(({ reason }) => reason))
      .toContain("ReplicasMoved");
    await t.hub.delete("Deployment", key);
  });

  test("a taint policy fails a workload over with its state, and a rebalancer brings it back", async ({
    onTestFinished,
  }) => {
    const ns = await t.namespace();
    const [web, key] = [deployment(ns, "web", 2), `${ns}/web`];
    const statePreservation = { rules: [{ aliasLabelName: "example.test/had", jsonPath: "{ .readyReplicas }" }] };
    const failover = { cluster: { purgeMode: "Directly", statePreservation } };
    await t.hub.create(web, policyFor(web, { placement: inOrder("member1", "member2"), failover }));
    await t.hub.until("Deployment", key, { status: { readyReplicas: 2 } });

    const ready = [{ conditionType: "Ready", operator: "In", statusValues: ["True"] }];
    const taints = [{ key: "example.test/bad", effect: "NoExecute" }];
    const policy = { apiVersion: POLICY, kind: "ClusterTaintPolicy", metadata: { name: "bad" } };
    const draining = { taints: [{ key: "towline.dev/drain", effect: "NoExecute" }] };
    await expect(t.hub.create({ ...policy, spec: draining })).rejects.toThrow("a policy cannot drain");
    await t.hub.create({ ...policy, spec: { addOnConditions: ready, taints } });
    onTestFinished(async () => {
      await t.hub.delete("ClusterTaintPolicy", "bad");
      await t.hub.patch("Cluster", "member1", { spec: { taints: null } });
    });
    await t.hub.untilCondition("ClusterTaintPolicy", "bad", { status: "False", reason: "TooManyClusters" });
    expect((await t.hub.list("Cluster")).flatMap(({ spec }) => spec.taints ?? [])).toEqual([]);

    await t.hub.patch("ClusterTaintPolicy", "bad", { spec: { targetClusters: { clusterNames: ["member1"] } } });
    await t.member(2).until("Deployment", key, { metadata: { labels: { "example.test/had": "2" } } });
    await t.member(1).untilGone("Deployment", key);
    await t.hub.patch("ClusterTaintPolicy", "bad", { spec: { addOnConditions: null, removeOnConditions: ready } });
    await expect.poll(async () => (await t.hub.get("Cluster", "member1")).spec.taints).toBeUndefined();

    const workloads = ["absent", "web"].map((name) => ({
      apiVersion: "apps/v1",
      kind: "Deployment",
      namespace: ns,
      name,
    }));
    const kind = "WorkloadRebalancer";
    await t.hub.create({
      apiVersion: "apps.karmada.io/v1alpha1",
      kind,
      metadata: { name: "back" },
      spec: { workloads },
    });
    const observedWorkloads = [{ result: "Failed", reason: "ReferencedBindingNotFound" }, { result: "Successful" }];
    await t.hub.until(kind, "back", { status: { observedWorkloads, finishTime: expect.any(String) } });
    expect((await t.member(1).until("Deployment", key)).metadata.labels).not.toHaveProperty(["example.test/had"]);
    await t.hub.patch(kind, "back", { spec: { ttlSecondsAfterFinished: 1 } });
    await t.hub.untilGone(kind, "back");
    await t.hub.delete("Deployment", key);
  });
}
