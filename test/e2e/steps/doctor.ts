import { expect, test } from "vitest";
import { upgrade } from "../support/charts.ts";
import { AGENT_PODS, pods, readyPods } from "../support/pods.ts";
import { AGENT } from "../support/releases.ts";
import { hub, towline, west } from "../support/stage.ts";

const inAgents = (...args: string[]) => west.kubectl(`--namespace=${AGENT.namespace}`, ...args);

export function doctor() {
  test("a new fleet passes the doctor, and the check in an agent's pod", async () => {
    const check = ["node", "/opt/towline/towline-agent.js", "--check"];

    await expect
      .poll(() => towline("doctor").catch(String))
      .toMatch(/ok +etcd +.* of its quota .*ok +rights +.* 2 agents/s);
    expect(await inAgents("exec", `deployment/${AGENT.name}`, "--", ...check)).toContain("accepts the certificate");
  });

  test("an upgrade of the agent with wrong hub settings fails, and the old agent keeps running", async () => {
    const [old] = await readyPods(west, AGENT_PODS);
    const connection = async () => (await hub.get("cluster", "west")).status.connection;
    const before = await connection();

    const wrong = `--set-string=hub.caFingerprint=sha256:${"ab".repeat(32)}`;
    await expect(upgrade(west, AGENT, wrong, "--timeout=20s")).rejects.toThrow("UPGRADE FAILED");

    const added = (await pods(west, AGENT_PODS)).find(({ uid }) => uid !== old?.uid);
    await expect.poll(() => inAgents("logs", added?.name).catch(String)).toContain("does not have the fingerprint");
    expect(await pods(west, AGENT_PODS)).toEqual(
      expect.arrayContaining([old, expect.objectContaining({ ready: false })]),
    );

    await west.helm("rollback", AGENT.name, `--namespace=${AGENT.namespace}`, "--wait");
    expect(await readyPods(west, AGENT_PODS)).toEqual([old]);
    expect(await connection()).toEqual(before);
  });
}
