import { expect, test } from "vitest";
import { policyFor } from "../../support/manifests.ts";
import { readyPods } from "../support/pods.ts";
import { east, hub, towline, west } from "../support/stage.ts";
import { webDeployment, webPods } from "../support/web.ts";

export function logs() {
  test("towline logs prints what real pods wrote, by cluster and pod", async () => {
    const deployment = webDeployment("crier", 1);
    for (const { command } of deployment.spec.template.spec.containers) {
      command[2] = `echo first; echo "from $(hostname)"; ${command[2]}`;
    }
    await hub.apply(deployment, policyFor(deployment, {}, "crier"));
    const [inEast] = await readyPods(east, webPods("crier"));
    const [inWest] = await readyPods(west, webPods("crier"));

    expect((await towline("logs", "deploy/crier", "--tail=1")).trim().split("\n").sort()).toEqual([
      `[east/${inEast.name}] from ${inEast.name}`,
      `[west/${inWest.name}] from ${inWest.name}`,
    ]);
    expect((await towline("logs", "deploy/crier", "--cluster=west")).trim().split("\n")).toEqual([
      `[west/${inWest.name}] first`,
      `[west/${inWest.name}] from ${inWest.name}`,
    ]);

    await hub.delete("deployment", "default/crier");
    await hub.delete("propagationpolicy", "default/crier");
    for (const member of [east, west]) await member.untilGone("deployment", "default/crier");
  });
}
