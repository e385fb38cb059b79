import { expect, onTestFinished, test } from "vitest";
import { deployment, policyFor } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import { t, towline } from "./rig.ts";

const DYNAMIC = { replicaScheduling: { weightPreference: { dynamicWeight: "AvailableReplicas" } } };

function sized(namespace: string, name: string, replicas: number, cpu: string, rest: Json = {}): Json {
  const web = deployment(namespace, name, replicas);
  Object.assign(web.spec.template.spec, rest).containers[0].resources = { requests: { cpu } };
  return web;
}

/** Deletes the object's pods with it, so that the next case finds the nodes empty. */
function removeAfterwards(server: typeof t.hub, ns: string, name: string): void {
  onTestFinished(async () => {
    await server.delete("Deployment", `${ns}/${name}`);
    for (const member of [t.member(1), t.member(2)])
      await expect
        .poll(async () => (await member.list("Pod", ns)).filter((pod) => pod.metadata.labels.app === name), {
          timeout: 30_000,
        })
        .toEqual([]);
  });
}

const explain = async (ns: string, name: string): Promise<string> =>
  (await towline("explain", `deployment/${name}`, "-n", ns)).stdout;

export function fit() {
  test("a fragmented cluster is passed over, though its sum has room", async () => {
    const ns = await t.namespace();
    await t.member(1).until("Namespace", ns);
    // Each of the three nodes has 16 cores. This leaves 21 in all, and 7 on any one.
    await t.member(1).create(sized(ns, "filler", 3, "9"));
    removeAfterwards(t.member(1), ns, "filler");
    await t.member(1).until("Deployment", `${ns}/filler`, { status: { readyReplicas: 3 } });
    // The agent follows pods through a watch of its own, and a placement is not made twice.
    await t.hub.until("Cluster", "member1", { status: { resourceSummary: { allocated: { cpu: "27" } } } });

    const web = sized(ns, "web", 4, "8");
    await t.hub.create(web, policyFor(web, { placement: DYNAMIC }));
    removeAfterwards(t.hub, ns, "web");
    await t.hub.until("Deployment", `${ns}/web`, { status: { readyReplicas: 4 } });
    const { spec } = await t.hub.get("ResourceBinding", `${ns}/web-deployment`);
    expect(spec.clusters).toEqual([{ name: "member2", replicas: 4 }]);
    // That watch may also be behind the one that told of the Deployment's status.
    await expect.poll(() => explain(ns, "web")).toMatch(/member2.*it has room for 2 more replicas \(cpu ran out\)/);
    expect(await explain(ns, "web")).toMatch(/member1.*it has room for no more replicas \(cpu ran out\)/);
  });

  test("a member's ResourceQuota and a node selector count, and the binding says what ran out", async () => {
    const ns = await t.namespace();
    await t.member(2).until("Namespace", ns);
    const metadata = { namespace: ns, name: "none" };
    await t.member(2).create({ apiVersion: "v1", kind: "ResourceQuota", metadata, spec: { hard: { pods: "0" } } });
    const [{ metadata: node }] = await t.member(2).list("Node");
    await t.member(2).patch("Node", node.name, { metadata: { labels: { disk: "fast" } } });
    onTestFinished(() => t.member(2).patch("Node", node.name, { metadata: { labels: { disk: null } } }));

    const web = sized(ns, "web", 1, "1", { nodeSelector: { disk: "fast" } });
    await t.hub.create(web, policyFor(web, { placement: DYNAMIC }));
    removeAfterwards(t.hub, ns, "web");
    await t.hub.untilCondition("ResourceBinding", `${ns}/web-deployment`, {
      type: "Scheduled",
      reason: "NoClusterFit",
      message: expect.stringMatching(/member1: .*no node matches.*member2: .*pods ran out in the ResourceQuota none/),
    });
  });
}
