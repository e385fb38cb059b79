import { expect, test } from "vitest";
import { configMap, work } from "../../support/manifests.ts";
import { uninstall } from "../support/charts.ts";
import { HARBOUR, harbourPods } from "../support/harbour.ts";
import { AGENT_PODS, HUB_PODS, pods, readyPods } from "../support/pods.ts";
import { AGENT, HUB } from "../support/releases.ts";
import { east, hub, west } from "../support/stage.ts";

export function leave() {
  test("uninstalling an agent leaves its workloads running", async () => {
    const before = await harbourPods();

    await uninstall(west, AGENT);

    await readyPods(west, AGENT_PODS, 0);
    await hub.untilCondition("cluster", "west", "Ready", "Unknown");
    expect(await harbourPods()).toEqual(before);
  });

  const guest = `${HUB.namespace}/guest`;

  test("an unjoin keeps a workload running while its replacement cannot arrive", async () => {
    const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: HUB.namespace } };
    await hub.apply(work("east", "guest", [namespace, configMap(HUB.namespace, "guest")]));
    await east.until("configmap", guest);
    const before = await harbourPods();

    await hub.kubectl("delete", "cluster", "east", "--wait=false");

    await expect.poll(() => east.get("configmap", guest)).toBeUndefined();
    await expect.poll(() => hub.kubectl("get", "events", "-n", "default")).toContain("WaitingForReplacement");
    expect(await harbourPods()).toEqual(before);
  });

  test("a forced unjoin finishes without the agent, and leaves the workloads", async () => {
    await hub.kubectl("annotate", "cluster", "west", "towline.dev/force-removal=true");

    await hub.delete("cluster", "west");

    expect(await pods(west, HARBOUR)).toMatchObject([{ ready: true }]);
  });

  test("unjoining the hub's host removes its workloads, but not the hub's namespace", async () => {
    const hubPods = await readyPods(east, HUB_PODS);

    await expect.poll(() => hub.get("cluster", "east"), { timeout: 90_000 }).toBeUndefined();

    expect(await east.get("deployment", "default/harbour")).toBeUndefined();
    expect(await hub.get("namespace", "karmada-es-east")).toBeUndefined();
    await readyPods(east, HARBOUR, 0);
    expect(await east.get("namespace", HUB.namespace)).toMatchObject({ status: { phase: "Active" } });
    expect(await readyPods(east, HUB_PODS)).toEqual(hubPods);
  });

  test("uninstalling the hub keeps etcd's volume and the key that opens it", async () => {
    await Promise.all([uninstall(east, HUB), uninstall(east, AGENT)]);

    await expect.poll(() => east.list("deployments,statefulsets", HUB.namespace)).toEqual([]);
    const [claim] = await east.list("persistentvolumeclaims", HUB.namespace);
    expect(claim.status.phase).toBe("Bound");
    expect(claim.metadata.deletionTimestamp).toBeUndefined();
    expect(await east.get("secret", `${HUB.namespace}/${HUB.name}-keys`)).toBeDefined();
  });
}
