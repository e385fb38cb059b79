// The roles turn: west is the hub, and east, which has left another hub, is its member.
import { expect, test } from "vitest";
import { work } from "../../support/manifests.ts";
import { installHub, join } from "../support/charts.ts";
import { readyPods } from "../support/pods.ts";
import { HUB } from "../support/releases.ts";
import { east, west } from "../support/stage.ts";
import { webDeployment, webPods } from "../support/web.ts";

export function hostMode() {
  test("the hub serves Works on its host's own API server, but no policies", async () => {
    await installHub(west, "--set=mode=host");

    expect(await west.list("statefulsets", HUB.namespace)).toEqual([]);
    expect(await west.get("crd", "works.work.karmada.io")).toBeDefined();
    expect(await west.get("crd", "propagationpolicies.policy.karmada.io")).toBeUndefined();
  });

  test("a hand-written Work runs pods in a member, reports on them, and takes them when it goes", async () => {
    await join(west, east);

    await west.apply(work("east", "pier", [webDeployment("pier", 1)]));

    await readyPods(east, webPods("pier"));
    await west.until("work", "karmada-es-east/pier", {
      status: { manifestStatuses: [{ health: "Healthy", status: { readyReplicas: 1 } }] },
    });
    expect(await west.get("deployment", "default/pier")).toBeUndefined();

    await west.delete("work", "karmada-es-east/pier");
    await readyPods(east, webPods("pier"), 0);
  });
}
