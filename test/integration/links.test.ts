import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, test } from "vitest";
import { connect } from "../../client/index.ts";
import { type Shape, SlowLink } from "../../hack/fleet/slow-link.ts";
import { Annotation } from "../../kube/api/keys.ts";
import { isTrue } from "../../kube/meta/conditions.ts";
import { configMap, work } from "../support/manifests.ts";
import { type Json, Server } from "../support/server.ts";
import { TestFleet } from "../support/test-fleet.ts";

const MIB = 2 ** 20;
const THIN: Shape = { bitsPerSecond: 100_000, roundTripMs: 600 };
const FAST: Shape = { bitsPerSecond: 100_000_000, roundTripMs: 20 };

const t = new TestFleet({ members: 0 });
const links: SlowLink[] = [];
afterAll(() => Promise.all(links.map((link) => link.close())));

/** Not `expect.poll`, which loses track of its test when a concurrent one ends. */
async function until(holds: () => unknown) {
  for (const endMs = Date.now() + 150_000; !(await holds()); await sleep(250)) {
    if (Date.now() > endMs) throw new Error(`it never came true: ${holds}`);
  }
}

async function metric(process: Json, name: string) {
  const page = await (await fetch(`${process.probeUrl}/metrics`)).text();
  return Number(new RegExp(`^${name} (\\S+)`, "m").exec(page)?.[1]);
}

function noisy(name: string, bytes: number) {
  return { ...configMap("default", name, {}), binaryData: { noise: randomBytes(bytes).toString("base64") } };
}

/** A member whose agent enrols, and then stays connected, over a link of its own. */
async function site(shape: Shape, flags: string[] = []) {
  const cluster = await t.fleet.plane.addMember();
  const { name } = cluster;
  const token = await t.fleet.createToken(name);
  const link = await SlowLink.start(token.address, shape);
  links.push(link);
  const options = { token: { ...token, address: link.address }, flags };
  const agent = await t.fleet.startAgent(cluster, options);
  return {
    name,
    link,
    agent,
    member: new Server(cluster),
    startAnother: () => t.fleet.startAgent(cluster, { ...options, wait: false }),
    connections: () => agent.log().split('"msg":"connected"').length - 1,
    applied: (key: string) =>
      until(async () => isTrue((await t.hub.get("Work", `karmada-es-${name}/${key}`)).status?.conditions, "Applied")),
  };
}

describe.concurrent("an agent on a slow link", { timeout: 400_000 }, () => {
  const thinSite = Promise.withResolvers<void>();

  test("gets 1 MiB of random data at 100 kbit/s and 600 ms, cut twice, and is Ready while the link is up", async ({
    expect,
  }) => {
    const { name, link, agent, member, connections, applied } = await site(THIN).finally(thinSite.resolve);
    const [large, start, dialled] = [noisy("large", MIB), link.down.bytes, link.accepted];
    const hasArrived = async () => (await member.get("ConfigMap", "default/large")) !== undefined;
    const readiness: boolean[] = [];
    const watchUntil = (holds: () => unknown) =>
      until(async () => readiness.push(await t.fleet.isReady(name)) && holds());
    await t.hub.create(work(name, "large", [large]));

    await watchUntil(() => link.down.bytes > start + 0.1 * MIB);
    await t.hub.create(work(name, "small", [configMap("default", "small")]));
    await t.hub.create(work(name, "medium", [noisy("medium", 20_000)]));
    await Promise.all([applied("small"), applied("medium")]);
    expect(await hasArrived()).toBe(false);

    await watchUntil(() => link.down.bytes > start + 0.4 * MIB);
    link.cut();
    await until(() => connections() === 2);
    await watchUntil(() => link.down.bytes > start + 0.7 * MIB);
    link.blackhole();
    await until(() => connections() === 3);
    await watchUntil(hasArrived);

    expect((await member.get("ConfigMap", "default/large")).binaryData.noise === large.binaryData.noise).toBe(true);
    await applied("large");
    expect(new Set(readiness)).toEqual(new Set([true]));
    expect(link.accepted - dialled).toBe(2);
    // As base64 it is 1.33 MiB, and starting again at each cut would have taken over 2.
    expect(link.down.bytes - start).toBeLessThan(1.25 * MIB);
    expect(await metric(agent, "towline_link_timeouts_total")).toBe(1);
    expect(await metric(t.fleet.hubs[0], "towline_link_resumed_bytes_total")).toBeGreaterThan(MIB);
    expect(await metric(agent, 'towline_link_bytes_total{direction="received"}')).toBeGreaterThan(MIB);
  });

  test("resumes a Bundle, lives on single packets, and keeps to its cluster's timings", async ({ expect }) => {
    await thinSite.promise;
    const { name, link, agent, member, connections, applied, startAnother } = await site(FAST, [
      "--heartbeat-seconds=10",
    ]);
    const inForce = (heartbeatSeconds: number, timeoutSeconds: number) =>
      until(async () => {
        const { connection } = (await t.hub.get("Cluster", name)).status;
        return connection?.heartbeatSeconds === heartbeatSeconds && connection.timeoutSeconds === timeoutSeconds;
      });
    const setLink = (link: Json) => t.hub.patch("Cluster", name, { spec: { link } });

    // The agent's wish holds until the Cluster has timings of its own.
    await inForce(10, 25);
    await expect(setLink({ heartbeatSeconds: 10, timeoutSeconds: 15 })).rejects.toThrow("at least twice");
    await setLink({});
    await inForce(2, 5);

    // This Work is one TLS record, which takes twice the timeout to arrive.
    link.shape = { bitsPerSecond: 5_000, roundTripMs: 100 };
    await t.hub.create(work(name, "trickled", [noisy("trickled", 5_000)]));
    await until(() => member.get("ConfigMap", "default/trickled"));
    link.shape = FAST;
    await applied("trickled");
    expect(connections()).toBe(1);

    // One blob of a Bundle goes on where it was cut.
    const { data } = await t.hub.get("ConfigMap", "towline-system/hub-info");
    const admin = connect({ address: data.address, ca: data["ca.crt"], ...t.hub.admin });
    const { hash } = await admin.uploadBundle({ name: "blob", manifests: [noisy("blob", 600_000)] });
    admin.close();
    const bundle = work(name, "blob", [], { workload: { content: { hash } }, bundle: {} });
    bundle.metadata.annotations = { [Annotation.contentOwner]: "ClusterBundle.towline.dev/blob" };
    link.shape = { bitsPerSecond: 600_000, roundTripMs: 100 };
    const start = link.down.bytes;
    await t.hub.create(bundle);
    await until(() => link.down.bytes > start + 350_000);
    link.cut();
    await applied("blob");
    expect(link.down.bytes - start).toBeLessThan(850_000);
    link.shape = FAST;

    // Just after a heartbeat is the worst moment to fall silent.
    await sleep(2_000);
    const beat = link.up.bytes;
    while (link.up.bytes === beat) await sleep(10);
    const frozenMs = performance.now();
    agent.kill("SIGSTOP");
    await until(async () => !(await t.fleet.isReady(name))).finally(() => agent.kill("SIGCONT"));
    console.log(`A silent agent's cluster was not Ready after ${Math.round(performance.now() - frozenMs)} ms.`);
    await until(() => connections() === 3);

    // A long timeout outlasts a silence that the default would not.
    await setLink({ heartbeatSeconds: 120 });
    await inForce(120, 300);
    await t.hub.create(work(name, "told", [configMap("default", "told")]));
    await applied("told");
    const before = connections();
    agent.kill("SIGSTOP");
    await sleep(8_000);
    const wasReady = await t.fleet.isReady(name);
    agent.kill("SIGCONT");
    await t.hub.create(work(name, "thawed", [configMap("default", "thawed")]));
    await applied("thawed");
    expect([wasReady, connections()]).toEqual([true, before]);

    // A successor does not wait for that timeout, and is not taken for a clone of an agent that has died unseen.
    link.blackhole();
    await agent.stop();
    const successor = await startAnother();
    await until(() => successor.log().includes('"msg":"connected"'));
    expect(t.fleet.hubs[0]?.log()).not.toContain("duplicate agent");
  });
});
