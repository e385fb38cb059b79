import { createHash, randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { configMap, work } from "../../support/manifests.ts";
import { upgrade } from "../support/charts.ts";
import { harbourPods } from "../support/harbour.ts";
import { AGENT_PODS, CONTROL_PLANE_PODS, HUB_PODS, type PodSet, readyPods } from "../support/pods.ts";
import { AGENT, HUB } from "../support/releases.ts";
import { type Cluster, east, hub, west } from "../support/stage.ts";

/** A change reaches both members and is reported back, which takes a hub and two agents that are fully at work. */
export async function expectRoundTrip() {
  const data = { nonce: randomUUID() };
  await hub.apply(...[east, west].map(({ name }) => work(name, "probe", [configMap("default", "probe", data)])));
  for (const member of [east, west]) {
    await member.until("configmap", "default/probe", { data });
    const key = `karmada-es-${member.name}/probe`;
    const applied = {
      type: "Applied",
      status: "True",
      observedGeneration: (await hub.get("work", key)).metadata.generation,
    };
    await hub.until("work", key, {
      status: { conditions: expect.arrayContaining([expect.objectContaining(applied)]) },
    });
    await hub.untilCondition("cluster", member.name, "Ready");
  }
  await hub.until("deployment", "default/harbour", { status: { readyReplicas: 3 } });
}

/** A hash of every key and certificate, by Secret, so that a failure prints none of them. */
async function credentials() {
  const secrets = {
    ...Object.fromEntries(
      (await east.list("secrets", HUB.namespace, "owner!=helm")).map((secret) => [secret.metadata.name, secret]),
    ),
    "the agents' CA": await hub.get("secret", "towline-system/towline-ca"),
    "east's agent": await east.get("secret", `${AGENT.namespace}/towline-agent-credentials`),
    "west's agent": await west.get("secret", `${AGENT.namespace}/towline-agent-credentials`),
  };
  const hash = (data: object) => createHash("sha256").update(JSON.stringify(data)).digest("hex");
  return Object.fromEntries(Object.entries(secrets).map(([name, { data }]) => [name, hash(data)]));
}

async function deletePod(cluster: Cluster, set: PodSet) {
  const [{ name }] = await readyPods(cluster, set);
  await cluster.delete("pod", `${set.namespace}/${name}`);
  await readyPods(cluster, set);
}

export function restarts() {
  test.each([
    { whose: "an agent's", remove: () => deletePod(west, AGENT_PODS) },
    { whose: "the hub's", remove: () => deletePod(east, HUB_PODS) },
  ])("deleting $whose pod disturbs no workload", async ({ remove }) => {
    const before = await harbourPods();

    await remove();

    await expectRoundTrip();
    expect(await harbourPods()).toEqual(before);
  });

  test("upgrading both charts replaces their pods, but no workload and no certificate", async () => {
    const ownPods = async () => [
      ...(await readyPods(east, CONTROL_PLANE_PODS)),
      ...(await readyPods(east, HUB_PODS)),
      ...(await readyPods(east, AGENT_PODS)),
      ...(await readyPods(west, AGENT_PODS)),
    ];
    const before = { own: await ownPods(), workloads: await harbourPods(), credentials: await credentials() };
    expect(before.credentials).toHaveProperty([`${HUB.name}-keys`]);

    // The annotation also makes the Job that writes the certificates run again.
    const roll = "--set-string=podAnnotations.upgraded=yes";
    await upgrade(east, HUB, roll, "--set-string=bundled.podAnnotations.upgraded=yes", "--wait-for-jobs");
    await Promise.all([upgrade(east, AGENT, roll), upgrade(west, AGENT, roll)]);

    const survivors = (await ownPods()).filter(({ uid }) => before.own.some((pod) => pod.uid === uid));
    expect(survivors).toEqual([]);
    await expectRoundTrip();
    expect(await harbourPods()).toEqual(before.workloads);
    expect(await credentials()).toEqual(before.credentials);
  });
}
