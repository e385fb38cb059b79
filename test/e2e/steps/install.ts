import { expect, test } from "vitest";
import { byWeights, policyFor } from "../../support/manifests.ts";
import { installHub, join } from "../support/charts.ts";
import { HARBOUR, harbourPods } from "../support/harbour.ts";
import { CONTROL_PLANE_PODS, HUB_PODS, pods } from "../support/pods.ts";
import { east, hub, west } from "../support/stage.ts";
import { webDeployment } from "../support/web.ts";

export function install() {
  test("the hub serves its API as soon as helm returns", async () => {
    await installHub(east, "--set=serviceImports=automatic");

    expect(await pods(east, HUB_PODS)).toMatchObject([{ ready: true }]);
    expect(await pods(east, CONTROL_PLANE_PODS)).toMatchObject([{ ready: true }]);
    expect(await hub.list("propagationpolicies", "default")).toEqual([]);
  });

  test("the hub's host and another cluster join with the printed command", async () => {
    await Promise.all([join(hub, east), join(hub, west, "--set=cluster.region=coast,cluster.labels.tier=edge")]);

    await hub.until("cluster", "west", {
      metadata: { labels: { tier: "edge" } },
      spec: { region: "coast", id: (await west.get("namespace", "kube-system")).metadata.uid },
      status: { nodeSummary: { readyNum: 1 } },
    });
  });

  test("a Deployment is divided into real pods, and the hub shows their sum", async () => {
    const deployment = webDeployment("harbour", 3);
    await hub.apply(deployment, policyFor(deployment, byWeights({ east: 2, west: 1 }), "harbour"));

    await harbourPods();
    await hub.until("deployment", "default/harbour", { status: { observedGeneration: 1, readyReplicas: 3 } });
    expect(await hub.list("replicasets,pods", HARBOUR.namespace)).toEqual([]);
  });
}
