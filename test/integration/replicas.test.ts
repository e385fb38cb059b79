import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { CacheSync } from "../../hub/state/cache-sync.ts";
import { ContentStore } from "../../hub/state/contents.ts";
import { WorkCache } from "../../hub/state/work-cache.ts";
import { CONFIG_MAPS } from "../../kube/client/builtin.ts";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { aborted } from "../../kube/meta/timing.ts";
import { connect } from "../../kube/program/run.ts";
import { Election } from "../../kube/runtime/lease.ts";
import { createLogger } from "../../kube/telemetry/log.ts";
import { configMap, onClusters, policyFor } from "../support/manifests.ts";
import { metricOf } from "../support/programs.ts";
import { followers } from "./replicas/followers.ts";
import { cutOffReplica, deepManifest, flood, refusals } from "./replicas/limits.ts";
import {
  agentsByRole,
  cloneMember,
  closeProxies,
  cluster,
  count,
  deliver,
  eventsOf,
  hubsByRole,
  moveTo,
  portOf,
  proxyTo,
  rig,
  startReplicas,
  t,
  through,
  untilCached,
  untilServedBy,
  withdraw,
  worksCachedBy,
  writesBesideLeases,
} from "./replicas/rig.ts";

beforeAll(startReplicas);
afterAll(closeProxies);
beforeEach(({ onTestFailed }) => onTestFailed(() => t.printLogs()));

const log = createLogger("silent");
const readyz = async ({ probeUrl }) => (await fetch(`${probeUrl}/readyz`)).text();

/** It reaches the member only through the leader's controllers and a stream. */
async function propagate(name) {
  const template = configMap("default", name);
  await t.hub.create(template, policyFor(template, onClusters("member1"), name));
  await t.member(1).until("ConfigMap", `default/${name}`);
}

async function setLinkTimeout(timeoutSeconds) {
  await t.hub.patch("Cluster", "member1", { spec: { link: { timeoutSeconds } } });
  await t.hub.until("Cluster", "member1", { status: { connection: { timeoutSeconds } } });
}

test("two agent replicas enrol once, and the standby is ready without a store or a stream", async () => {
  const [leader, standby] = await agentsByRole();
  expect([count(leader, "enrolled"), count(leader, "connected")]).toEqual([1, 1]);
  expect([standby.log(), await readyz(standby)]).toEqual(["", "ok\n"]);
});

describe("two hub replicas", () => {
  test("one whose watches are stalled revives no Work, and sends no older one", async () => {
    const lagging = rig.hubs[1];
    await Promise.all([deliver("deleted"), deliver("edited")]);
    await expect.poll(() => worksCachedBy(rig.hubs[0])).toBeGreaterThan(0);
    await untilCached(lagging, 0);
    // The stall outlasts the two seconds that an agent gets by default to come back.
    await setLinkTimeout(60);
    await t.settled();
    rig.back.stallHttp2();
    await Promise.all([withdraw("deleted"), deliver("edited", { key: "new" })]);
    await deliver("fleeting").then(() => withdraw("fleeting"));

    const accepted = rig.front.accepted;
    rig.front.route(portOf(lagging.address));
    rig.front.cut();
    await expect.poll(() => rig.front.accepted).toBeGreaterThan(accepted);
    // Time in which a replica without a barrier would serve.
    await sleep(1_000);
    rig.back.resume();
    await untilServedBy(lagging);
    await t.settled();
    expect(await metricOf(lagging, "towline_work_orders_total")).toBe(0);
    expect(await t.member(1).list("ConfigMap", "default")).toMatchObject([{ data: { key: "new" } }]);
    expect(await eventsOf("ClusterNotReachable")).toHaveLength(0);
    await setLinkTimeout(5);
  });

  test("a frozen leader loses its agents and its Lease, and writes nothing when it thaws", async () => {
    const [leader, follower] = await hubsByRole();
    await moveTo(leader);
    leader.kill("SIGSTOP");
    rig.front.route(portOf(follower.address));
    // The frozen leader has all of this waiting in its sockets.
    await propagate("missed");
    await withdraw("edited");
    await t.hub.delete("ConfigMap", "default/missed");
    await t.hub.untilGone("ResourceBinding", "default/missed-configmap");
    // The binding does not wait for its Work, whose finalizer the hub removes only once the agent has answered.
    const templates = async () =>
      (await t.hub.list("Work", "karmada-es-member1")).map(
        ({ metadata }) => metadata.annotations?.["towline.dev/template"],
      );
    await expect.poll(templates).not.toContain("ConfigMap/default/missed");
    await t.settled([follower, ...rig.agents]);
    const [before, lost] = [await writesBesideLeases(t.hub), count(leader, "no longer leading")];

    leader.kill("SIGCONT");
    await expect.poll(() => count(leader, "no longer leading")).toBeGreaterThan(lost);
    await t.settled();
    expect(await writesBesideLeases(t.hub)).toEqual(before);
    expect(await t.member(1).list("ConfigMap", "default")).toEqual([]);
  });

  test.each(["leader", "follower"])("the %s is killed: agents move over, and the controllers run", async (role) => {
    const [victim, survivor] = role === "leader" ? await hubsByRole() : (await hubsByRole()).toReversed();
    await moveTo(victim);
    rig.front.route(portOf(victim.address), portOf(survivor.address));
    await victim.stop("SIGKILL");
    await propagate(`without-${role}`);
    await untilServedBy(survivor);
    await victim.start();
  });
});

describe("a follower", followers);

describe("two agent replicas", () => {
  test("a leader that is killed and restarted resumes without waiting for its Lease", async () => {
    const [leader] = await agentsByRole();
    leader.kill("SIGSTOP");
    await t.member(1).patch("Lease", "towline-agent/towline-agent", { spec: { leaseDurationSeconds: 3_600 } });
    await leader.restart({ signal: "SIGKILL" });
    await deliver("resumed");
    expect((await agentsByRole())[0]).toBe(leader);
  });

  test("a frozen leader's standby takes over at another hub replica, and the loser applies nothing", async () => {
    const [leader, standby] = await agentsByRole();
    const { connection } = (await cluster()).status;
    const other = rig.hubs.find(({ address }) => address !== connection.address);
    const unreachable = await eventsOf("ClusterNotReachable");
    // The timeout outlasts the Lease, and the standby does not have to wait for it.
    await setLinkTimeout(300);
    leader.kill("SIGSTOP");
    rig.front.route(portOf(other.address));
    // To the frozen leader, this is drift that it has yet to hear of.
    await deliver("resumed", { key: "new" });
    await untilServedBy(other);
    await t.settled([...rig.hubs, standby]);
    // The standby puts some writes off. While it is frozen and keeps its Lease, any write is the loser's.
    standby.kill("SIGSTOP");
    await t.member(1).patch("Lease", "towline-agent/towline-agent", { spec: { leaseDurationSeconds: 3_600 } });
    await t.settled(rig.hubs);
    const before = await writesBesideLeases(t.member(1));

    leader.kill("SIGCONT");
    await expect.poll(() => count(leader, "no longer leading")).toBeGreaterThan(0);
    await expect.poll(() => readyz(leader)).toBe("ok\n");
    const after = await writesBesideLeases(t.member(1));
    standby.kill("SIGCONT");
    expect(after).toEqual(before);
    // A clone copies this Lease, and would wait for it to lapse.
    await t.member(1).until("Lease", "towline-agent/towline-agent", { spec: { leaseDurationSeconds: 6 } });
    await deliver("resumed", { key: "newer" });
    await t.hub.patch("Cluster", "member1", { spec: { link: null } });
    expect(count(standby, "enrolled") + count(leader, "enrolled")).toBe(1);
    expect(await eventsOf("DuplicateAgent")).toEqual([]);
    expect(await eventsOf("ClusterNotReachable")).toEqual(unreachable);
  });
});

/** It is called a duplicate and served nothing, at either replica, until it stops. The incumbent never reconnects. */
async function clonedMember() {
  const [[incumbent], { status: before }] = await Promise.all([agentsByRole(), cluster(), cloneMember()]);
  const [own, other] = rig.hubs.toSorted((hub) => (hub.address === before.connection.address ? -1 : 1));
  const connections = count(incumbent, "connected");
  const door = await proxyTo(other.address);
  const token = { ...rig.token, token: "", address: `127.0.0.1:${door.port}` };
  // A term that lapsed on a busy machine would give the clone a new name, and start its trial afresh.
  const flags = ["--lease-duration", "30s"];
  const clone = await t.fleet.startAgent(t.member(2).cluster, { token, wait: false, flags });
  const status = async () => (await cluster()).status;
  const duplicate = expect.objectContaining({ type: "Duplicate", status: "True", reason: "DuplicateAgent" });

  await expect.poll(async () => (await status()).conditions).toContainEqual(duplicate);
  await expect.poll(() => readyz(clone)).toContain("this agent is a duplicate");
  await deliver("original-only");
  door.route(portOf(own.address));
  door.cut();
  await expect.poll(async () => (await status()).contender.replica).toBe(before.connection.replica);
  await deliver("original-only", { key: "new" });
  expect((await status()).conditions).toContainEqual(duplicate);
  expect(await t.member(2).get("ConfigMap", "default/original-only")).toBeUndefined();

  // Its next process will know.
  await t.member(2).until("Secret", "towline-agent/towline-agent-credentials", { data: { duplicate: btoa("true") } });
  await clone.stop();
  await expect.poll(async () => (await status()).contender).toBeUndefined();
  expect(await status()).toMatchObject({ conditions: before.conditions, connection: before.connection });
  expect(await eventsOf("DuplicateAgent")).toMatchObject([{ type: "Warning" }]);
  expect([count(incumbent, "connected"), count(clone, "connected")]).toEqual([connections, 0]);
}

/** An agent's term goes on while its API server is away, and a write waits until the Lease is renewed. */
async function outage() {
  const { proxy, kubeconfig } = await through(t.member(2));
  const client = await connect({ kubeconfig }, "test");
  const lease = { namespace: "default", name: "outage" };
  const election = new Election(client, { lease, identity: "a", log, durationMs: 2_000, patienceMs: Infinity });
  const [stop, terms] = [new AbortController(), []];
  const running = election.run((term, fence) => {
    terms.push(fence(client));
    return aborted(term);
  }, stop.signal);
  await expect.poll(() => terms).toHaveLength(1);
  proxy.refuse();
  await sleep(2_000);
  const held = terms[0].create(CONFIG_MAPS, { metadata: lease });
  await sleep(200);
  proxy.resume();
  expect([(await held).metadata.name, terms.length]).toEqual(["outage", 1]);
  stop.abort();
  await running;
}

// Each of these spends its time waiting, so they wait together.
test("a clone, unruly streams and outages leave a healthy stream alone", async () => {
  await Promise.all([clonedMember(), refusals(), deepManifest(), cutOffReplica(), outage()]);
  // Alone, since it takes the cores that the short Leases need.
  await flood();
});

/** A whole cache of Works, as a leader has. */
async function cacheOf(kubeconfig) {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const client = (await connect({ kubeconfig }, "test")).until(stop.signal);
  const works = new WorkCache({
    client,
    log,
    interpreter: new Interpreter(),
    contents: new ContentStore({ client, log }),
  });
  await works.synced();
  return { client, works, caches: new CacheSync({ client, works }) };
}

test("a whole cache whose watch is stalled serves a stream only once it has caught up", async () => {
  const { proxy, kubeconfig } = await through(t.hub);
  const { client, works, caches } = await cacheOf(kubeconfig);
  const key = "karmada-es-member1/behind";
  await deliver("behind");
  await expect.poll(() => works.get(key)?.metadata.generation).toBe(1);
  proxy.stallHttp2();
  await deliver("behind", { key: "new" });
  const served = caches.hold(client.signal, "karmada-es-member1").then(() => works.get(key).metadata.generation);
  // Time in which a replica without a barrier would serve.
  await sleep(500);
  proxy.resume();
  expect(await served).toBe(2);
});

test("a thousand streams that wait for the cache share their lists", async () => {
  const { client, caches } = await cacheOf(t.hub.cluster.kubeconfig);
  const lists = vi.spyOn(client, "pages");
  const clusters = [...Array(998).keys(), "busy", "member1"];
  await Promise.all(clusters.map((name) => caches.catchUp(client.signal, `karmada-es-${name}`)));
  expect(lists).toHaveBeenCalledTimes(2);
});

test("a leader of either program that is stopped hands its Lease back", async () => {
  const [[hub], [agent]] = await Promise.all([hubsByRole(), agentsByRole()]);
  expect(await Promise.all([hub.stop(), agent.stop()])).toEqual([0, 0]);
  const holder = async (server, key) => (await server.get("Lease", key)).spec.holderIdentity ?? "";
  expect(await holder(t.hub, "towline-system/towline-hub")).not.toContain(hub.address);
  expect(await holder(t.member(1), "towline-agent/towline-agent")).not.toContain(new URL(agent.probeUrl).host);
});
