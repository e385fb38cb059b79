import { expect, test } from "vitest";
import { policyFor } from "../../support/manifests.ts";
import { pods, readyPods } from "../support/pods.ts";
import { east, hub, towline, west } from "../support/stage.ts";
import { webDeployment, webPods } from "../support/web.ts";

const PILOT = webPods("pilot");
const careful = {
  apiVersion: "towline.dev/v1alpha1",
  kind: "RolloutPolicy",
  metadata: { name: "pilot", namespace: "default" },
  spec: {
    resourceSelectors: [{ apiVersion: "apps/v1", kind: "Deployment", name: "pilot" }],
    stages: [{ name: "canary", clusters: { clusterNames: ["east"] } }],
    onFailure: "Rollback",
  },
};

export function rollouts() {
  test("a crashing container stops at the canary and is rolled back, and the other cluster never sees it", async () => {
    const good = webDeployment("pilot", 1);
    await hub.apply(careful, good, policyFor(good, {}, "pilot"));
    const before = { east: await readyPods(east, PILOT), west: await readyPods(west, PILOT) };
    expect(await towline("rollout", "status", "deploy/pilot", "--timeout=1m")).toContain("Revision 1 is rolled out.");

    // It keeps its readiness probe: without one, a container that exits is Ready for a moment.
    const bad = webDeployment("pilot", 1);
    for (const { command } of bad.spec.template.spec.containers) command[2] = "exit 1";
    await hub.apply(bad);

    const hasCrashed = async () => (await pods(east, PILOT)).some(({ restarts }) => restarts?.[0] > 0);
    await expect.poll(hasCrashed).toBe(true);
    // A deadline that ran from the start could pass, and take the pod away, before a slow kubelet had restarted it.
    await hub.apply({ ...careful, spec: { ...careful.spec, progressDeadlineSeconds: 12 } });
    await expect(towline("rollout", "status", "deploy/pilot", "--timeout=1m")).rejects.toThrow(
      /failed \(4\).*Rolled back to revision 1.*Stage canary was waiting for east/s,
    );

    expect(await readyPods(east, PILOT)).toEqual(before.east);
    expect(await pods(west, PILOT)).toEqual(before.west);
    expect(await west.get("deployment", "default/pilot")).toMatchObject({ metadata: { generation: 1 } });
    expect(await hub.get("deployment", "default/pilot")).toMatchObject({ spec: bad.spec });

    await hub.kubectl("delete", "--namespace=default", "deployment,propagationpolicy,rolloutpolicy", "pilot");
    for (const member of [east, west]) await member.untilGone("deployment", "default/pilot");
  });
}
