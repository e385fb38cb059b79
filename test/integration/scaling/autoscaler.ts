import { afterAll, expect, test } from "vitest";
import { byWeights, crd, deployment, onClusters, policyFor } from "../../support/manifests.ts";
import { serveApi } from "../../support/metrics-api.ts";
import type { Json, Server } from "../../support/server.ts";
import { t, towline } from "./rig.ts";

function fhpa(namespace: string, name: string, spec: Json = {}): Json {
  const scaleTargetRef = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
  return {
    apiVersion: "autoscaling.karmada.io/v1alpha1",
    kind: "FederatedHPA",
    metadata: { namespace, name },
    spec: { scaleTargetRef, maxReplicas: 10, ...spec },
  };
}

/** A Deployment whose pods each request 100m of CPU. */
function web(namespace: string, replicas: number): Json {
  const object = deployment(namespace, "web", replicas);
  object.spec.template.spec.containers[0].resources = { requests: { cpu: "100m" } };
  return object;
}

const AT_ONCE = { scaleDown: { stabilizationWindowSeconds: 0 } };
const perPod = (averageValue: number) => ({ type: "AverageValue", averageValue });

export function autoscaler() {
  /** By member, the millicores that a namespace's pods there share. Without any, the metrics API fails. */
  const cpu = new Map<string, number>();
  /** By the end of a request's path, what the custom and the external API answer. */
  const values = new Map<string, number>();
  const asked = new Set<string>();
  let apis: { stop(): Promise<void> }[] = [];

  async function answer(member: Server, { pathname, search }: URL): Promise<Json> {
    const [, group, namespace = "", rest = ""] =
      /^\/apis\/(.*?)\/.*?\/namespaces\/(.*?)\/(.*)$/.exec(decodeURIComponent(pathname)) ?? [];
    asked.add(decodeURIComponent(`${namespace}/${rest}${search}`));
    // A request may come between two cases, where the helpers that wait cannot be used.
    const list: Json = await member.cluster.api.get(`/api/v1/namespaces/${namespace}/pods`).catch(() => undefined);
    const pods: Json[] = (list?.items ?? []).filter(({ metadata }: Json) => !metadata.deletionTimestamp);
    const total = group === "metrics.k8s.io" ? cpu.get(member.cluster.name) : values.get(rest);
    if (total === undefined) return undefined;
    if (!rest.startsWith("pods")) return { items: [{ value: String(total) }] };
    const items = pods.map(({ metadata: { name } }) => ({
      metadata: { namespace, name },
      describedObject: { name },
      timestamp: new Date().toISOString(),
      window: "0s",
      value: `${Math.floor((total * 1_000) / pods.length)}m`,
      containers: [{ name: "web", usage: { cpu: `${Math.floor(total / pods.length)}m` } }],
    }));
    return { items };
  }

  async function serveMetrics() {
    if (apis.length > 0) return;
    const served = ["metrics.k8s.io/v1beta1", "custom.metrics.k8s.io/v1beta1", "external.metrics.k8s.io/v1beta1"];
    const serveIn = (member: Server) => served.map((each) => serveApi(member, each, (url) => answer(member, url)));
    apis = await Promise.all([t.member(1), t.member(2)].flatMap(serveIn));
  }
  afterAll(() => Promise.all(apis.map((api) => api.stop())));

  const untilCount = (namespace: string, replicas: number) =>
    t.hub.until("Deployment", `${namespace}/web`, { spec: { replicas } });
  const untilReason = (namespace: string, reason: string, message = "") =>
    t.hub.untilCondition("FederatedHPA", `${namespace}/web`, { reason, message: expect.stringContaining(message) });

  test("scales out and in, within a quota, and never in while a cluster's load is unknown", async () => {
    const namespace = await t.namespace();
    const key = `${namespace}/web`;
    await serveMetrics();
    cpu.set("member1", 150).set("member2", 150);
    const target = { type: "Utilization", averageUtilization: 50 };
    await t.hub.create(
      {
        apiVersion: "policy.karmada.io/v1alpha1",
        kind: "FederatedResourceQuota",
        metadata: { namespace, name: "limits" },
        spec: { overall: { cpu: "400m" } },
      },
      web(namespace, 2),
      policyFor(web(namespace, 2), byWeights({ member1: 1, member2: 1 })),
      fhpa(namespace, "web", {
        maxReplicas: 6,
        behavior: AT_ONCE,
        metrics: [{ type: "Resource", resource: { name: "cpu", target } }],
      }),
    );
    await t.hub.until("Deployment", key, { spec: { replicas: 4 }, status: { readyReplicas: 4 } });
    await untilReason(namespace, "QuotaExceeded", "FederatedResourceQuota limits has no room for more cpu");

    await t.hub.delete("FederatedResourceQuota", `${namespace}/limits`);
    for (const member of [1, 2]) await t.member(member).until("Deployment", key, { status: { readyReplicas: 3 } });
    await untilReason(namespace, "ValidMetricFound", "cpu is at 50% of requests, for a target of 50%");
    expect((await towline("explain", "deploy/web", "-n", namespace)).stdout).toMatch(
      /Scaled by\n +FederatedHPA web: from 1 to 6 replicas\n +cpu is at 50% of requests/,
    );

    cpu.delete("member2");
    await untilReason(namespace, "IncompleteMetrics", "cpu is unknown in member2");
    cpu.set("member1", 15);
    const { status } = await untilReason(namespace, "IncompleteMetrics", "cpu is at 5% of requests");
    expect(status).toMatchObject({ currentReplicas: 6, desiredReplicas: 6, lastScaleTime: expect.any(String) });

    cpu.set("member2", 15);
    await t.hub.until("Deployment", key, { spec: { replicas: 1 }, status: { replicas: 1 } });
    const events = async () => (await t.hub.list("Event", namespace)).map(({ message }) => message).join("\n");
    await expect.poll(events).toContain("Scaled from 6 to 1: cpu is at 5% of requests");
    await t.hub.delete("FederatedHPA", key);
  });

  test("follows custom and external metrics for a workload that is duplicated, and starts no rollout", async () => {
    const namespace = await t.namespace();
    const key = `${namespace}/web`;
    await serveMetrics();
    values.set("queue", 40).set("pods/*/requests", 10).set("ingresses.networking.k8s.io/door/hits", 10);
    const describedObject = { apiVersion: "networking.k8s.io/v1", kind: "Ingress", name: "door" };
    const metrics = [
      {
        type: "External",
        external: { metric: { name: "queue", selector: { matchLabels: { of: "orders" } } }, target: perPod(10) },
      },
      { type: "Pods", pods: { metric: { name: "requests" }, target: perPod(10) } },
      { type: "Object", object: { describedObject, metric: { name: "hits" }, target: perPod(10) } },
    ];
    await t.hub.create(
      {
        apiVersion: "towline.dev/v1alpha1",
        kind: "RolloutPolicy",
        metadata: { namespace, name: "staged" },
        spec: { resourceSelectors: [{ apiVersion: "apps/v1", kind: "Deployment" }], stages: [{ name: "all" }] },
      },
      web(namespace, 1),
      policyFor(web(namespace, 1), onClusters("member1", "member2")),
      fhpa(namespace, "web", { metrics, behavior: AT_ONCE }),
    );
    await untilCount(namespace, 2);
    expect(asked).toContain(`${namespace}/queue?labelSelector=of=orders`);
    const revisions = async () =>
      (await t.hub.list("WorkloadRollout", namespace)).map(({ status }) => status?.revision);
    await expect.poll(revisions).toEqual([1]);
    values.set("ingresses.networking.k8s.io/door/hits", 30);
    await t.member(2).until("Deployment", key, { status: { readyReplicas: 3 } });
    values.set("queue", 0).set("ingresses.networking.k8s.io/door/hits", 0);
    await untilReason(namespace, "ValidMetricFound", "requests is at 10 a pod");
    for (const member of [1, 2]) await t.member(member).until("Deployment", key, { spec: { replicas: 1 } });

    expect(await revisions()).toEqual([1]);

    await t.hub.create(fhpa(namespace, "rival"));
    await untilReason(namespace, "AmbiguousSelector", "rival, web");
    await t.hub.patch("FederatedHPA", key, { spec: { scaleTargetRef: { name: "wbe" } } });
    await untilReason(namespace, "FailedGetScale", "Deployment wbe does not exist");
    for (const name of ["web", "rival"]) await t.hub.delete("FederatedHPA", `${namespace}/${name}`);
  });

  test("sets a custom kind's count where its rule says", async () => {
    const namespace = await t.namespace();
    const scaleTargetRef = { apiVersion: "example.test/v1", kind: "Pool", name: "web" };
    const spec = { target: { group: "example.test", kind: "Pool" }, replicas: ".spec.size" };
    await t.hub.create(
      crd("Pool"),
      { apiVersion: "towline.dev/v1alpha1", kind: "KindRule", metadata: { name: "pool" }, spec },
      {
        apiVersion: "example.test/v1",
        kind: "Pool",
        metadata: { namespace, name: "web" },
        spec: { size: 1, rest: [] },
      },
      fhpa(namespace, "web", { scaleTargetRef, minReplicas: 3 }),
    );
    await t.hub.until("Pool", `${namespace}/web`, { spec: { size: 3, rest: [] } });
    await untilReason(namespace, "NotPlaced");
    await t.hub.delete("FederatedHPA", `${namespace}/web`);
  });

  test("an editor may write one only for a kind that it may write itself", async () => {
    const namespace = await t.namespace();
    await t.hub.kubectl(["create", "rolebinding", "edit", "-n", namespace, "--clusterrole=edit", "--user=editor"]);
    const create = (object: Json) =>
      t.hub.kubectl(["create", "--as=editor", "--dry-run=server", "-f", "-"], JSON.stringify(object));
    await expect.poll(() => create(fhpa(namespace, "web"))).toContain("created");
    const scaleTargetRef = { apiVersion: "v1", kind: "ResourceQuota", name: "web" };
    await expect(create(fhpa(namespace, "web", { scaleTargetRef }))).rejects.toThrow(
      "naming the kind ResourceQuota needs",
    );
  });

  test("is given defaults, and refused where it makes no sense", async () => {
    const namespace = await t.namespace();
    const { spec } = await t.hub.create(fhpa(namespace, "plain"));
    await t.hub.delete("FederatedHPA", `${namespace}/plain`);
    expect(spec).toMatchObject({ minReplicas: 1, metrics: [{ resource: { target: { averageUtilization: 80 } } }] });

    const onCpu = (target: Json) => ({ metrics: [{ type: "Resource", resource: { name: "cpu", target } }] });
    for (const [bad, message] of [
      [{ minReplicas: 11 }, "maxReplicas must not be less than minReplicas"],
      [{ metrics: [{ type: "Pods" }] }, "the one field that its type names"],
      [onCpu({ type: "Utilization", averageValue: "1" }), "needs the field that its type names"],
      [onCpu({ type: "AverageValue", averageValue: "0m" }), "averageValue"],
      [onCpu({ type: "Value", value: 1 }), "Unsupported value"],
    ] as const) {
      await expect(t.hub.create(fhpa(namespace, "bad", bad))).rejects.toThrow(message);
    }
  });
}
