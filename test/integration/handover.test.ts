import { setMaxListeners } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { simulatedAgent } from "../../hack/bench/swarm/agent.ts";
import { memoryMember } from "../../hack/bench/swarm/member.ts";
import { MOVING_AT_ONCE } from "../../hub/gateway/handover.ts";
import { createToken } from "../../kube/api/join.ts";
import { forEachOrThrow } from "../../kube/meta/timing.ts";
import { parseDialAddress } from "../../kube/program/flags.ts";
import { connect } from "../../kube/program/run.ts";
import { createLogger } from "../../kube/telemetry/log.ts";
import { TcpProxy } from "../support/tcp-proxy.ts";
import { TestFleet } from "../support/test-fleet.ts";

const t = new TestFleet({ members: 0 });
const log = createLogger("silent");
const AGENTS = 2 * MOVING_AT_ONCE + 5;

test("a replica that stops hands its agents to the other, and no cluster turns unready", async () => {
  const [old] = t.fleet.hubs;
  const [next, { caFingerprint }] = await Promise.all([t.fleet.startHub(), t.fleet.createToken("unused")]);
  const front = await TcpProxy.start(parseDialAddress(old.address).port);
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  onTestFinished(async () => {
    stop.abort();
    await front.close();
  });
  const client = (await connect({ kubeconfig: t.hub.cluster.kubeconfig }, "test")).until(stop.signal);
  const clusters = Array.from({ length: AGENTS }, (_, index) => `sim-${index}`);
  const tokens = await Promise.all(clusters.map((cluster) => createToken(client, cluster, 600_000)));
  await forEachOrThrow([...clusters.entries()], 8, ([index, cluster]) => {
    const { token } = tokens[index];
    const invitation = { hub: { host: "127.0.0.1", port: front.port }, caFingerprint, cluster, token };
    const member = memoryMember({}, () => {});
    return new Promise<void>((resolve, reject) => {
      simulatedAgent(invitation, member, resolve, log).run(stop.signal).catch(reject);
    });
  });

  front.route(parseDialAddress(next.address).port);
  old.kill("SIGTERM");
  const holders = async () => (await t.hub.list("Cluster")).map(({ status }) => status.connection?.address);
  await expect.poll(holders).toEqual(Array(AGENTS).fill(next.address));
  await expect.poll(() => old.log()).toContain("hub stopped");

  const moved = Number(/"clusters":(\d+),"msg":"agents handed over"/.exec(old.log())?.[1]);
  expect(moved).toBeGreaterThanOrEqual(AGENTS - MOVING_AT_ONCE);
  expect(old.log() + next.log()).not.toContain("ClusterNotReachable");
});
