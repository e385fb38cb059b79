import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { expect } from "vitest";
import type { AgentProcess, HubProcess, JoinToken } from "../../../hack/fleet/fleet.ts";
import { readKubeconfig, writeKubeconfig } from "../../../hack/fleet/kubeconfig.ts";
import { configMap, work } from "../../support/manifests.ts";
import type { Json, Server } from "../../support/server.ts";
import { TcpProxy } from "../../support/tcp-proxy.ts";
import { TestFleet } from "../../support/test-fleet.ts";

const LEASE_FLAGS = ["--lease-duration", "6s"];

export const t = new TestFleet({ members: 0, hubFlags: LEASE_FLAGS, agentFlags: LEASE_FLAGS });

/** Two hub replicas behind `front`, the second with `back` before its API server, and two agent replicas in member1. */
export const rig = {} as {
  hubs: HubProcess[];
  agents: AgentProcess[];
  token: JoinToken;
  front: TcpProxy;
  back: TcpProxy;
};

const proxies: TcpProxy[] = [];

export const portOf = (address: string) => Number(address.split(":").at(-1));
export const count = (process: { log(): string }, message: string) =>
  process.log().split(`"msg":"${message}"`).length - 1;
export const cluster = () => t.hub.get("Cluster", "member1");

export async function proxyTo(address: string) {
  const proxy = await TcpProxy.start(portOf(address));
  proxies.push(proxy);
  return proxy;
}

export const closeProxies = () => Promise.all(proxies.map((proxy) => proxy.close()));

/** A kubeconfig that reaches the server through a proxy. */
export async function through({ cluster }: Server) {
  const access = readKubeconfig(cluster.kubeconfig);
  const proxy = await proxyTo(access.server);
  const kubeconfig = `${t.dir}/${proxy.port}.kubeconfig`;
  writeKubeconfig(kubeconfig, cluster.name, { ...access, server: `https://127.0.0.1:${proxy.port}` });
  return { proxy, kubeconfig };
}

export async function startReplicas() {
  const { fleet } = t;
  const { proxy: back, kubeconfig } = await through(t.hub);
  const [member, , , token] = await Promise.all([
    fleet.plane.addMember(),
    fleet.plane.addMember(),
    fleet.startHub({ flags: ["--kubeconfig", kubeconfig] }),
    fleet.createToken("member1"),
  ]);
  const front = await proxyTo(token.address);
  const options = { token: { ...token, address: `127.0.0.1:${front.port}` } };
  const agents = await Promise.all([fleet.startAgent(member, options), fleet.startAgent(member, options)]);
  Object.assign(rig, { hubs: [...fleet.hubs], agents, token, front, back });
}

/** The leader and the other replica. A replica's identity ends with an address that it listens on. */
async function byLease<P>(server: Server, key: string, replicas: P[], addressOf: (replica: P) => string) {
  let leader: P | undefined;
  const find = async () => {
    const holder = (await server.get("Lease", key)).spec.holderIdentity;
    leader = replicas.find((replica) => holder?.endsWith(`/${addressOf(replica)}`));
    return leader !== undefined;
  };
  await expect.poll(find).toBe(true);
  return [leader, replicas.find((replica) => replica !== leader)] as [P, P];
}

export const hubsByRole = () => byLease(t.hub, "towline-system/towline-hub", rig.hubs, ({ address }) => address);
export const agentsByRole = () =>
  byLease(t.member(1), "towline-agent/towline-agent", rig.agents, ({ probeUrl }) => new URL(probeUrl).host);

export const untilServedBy = ({ address }: HubProcess) =>
  t.hub.until("Cluster", "member1", { status: { connection: { address } } });

export async function worksCachedBy({ probeUrl }: HubProcess) {
  const page = await (await fetch(`${probeUrl}/metrics`)).text();
  return [...page.matchAll(/^towline_works\{.*\} (\d+)$/gm)].reduce((sum, [, works]) => sum + Number(works), 0);
}

export const untilCached = (hub: HubProcess, works: number) => expect.poll(() => worksCachedBy(hub)).toBe(works);

export async function moveTo(hub: HubProcess) {
  rig.front.route(portOf(hub.address));
  if ((await cluster()).status.connection?.address !== hub.address) rig.front.cut();
  await untilServedBy(hub);
}

/** Makes or changes a Work with one ConfigMap of the same name, and waits for its report. */
export async function deliver(name: string, data: Json = { key: "value" }) {
  const [key, wanted] = [`karmada-es-member1/${name}`, work("member1", name, [configMap("default", name, data)])];
  const { metadata } = await ((await t.hub.get("Work", key))
    ? t.hub.patch("Work", key, { spec: wanted.spec })
    : t.hub.create(wanted));
  await t.hub.untilCondition("Work", key, { type: "Applied", status: "True", observedGeneration: metadata.generation });
}

export async function withdraw(name: string) {
  await t.hub.delete("Work", `karmada-es-member1/${name}`);
  await t.hub.untilGone("Work", `karmada-es-member1/${name}`);
}

export async function writesBesideLeases(server: Server) {
  const { leases: _, ...writes } = await server.writes();
  return writes;
}

export async function eventsOf(reason: string) {
  return (await t.hub.list("Event", "default")).filter(
    (e) => e.involvedObject.name === "member1" && e.reason === reason,
  );
}

/** Copies member1's identity and its agent's state to member2, in etcd, as a restored backup would. */
export async function cloneMember() {
  const call = async (verb: string, body: Json): Promise<Json> => {
    const sent = request({ socketPath: t.fleet.plane.etcd.socket, method: "POST", path: `/v3/kv/${verb}` });
    const [reply] = await once(sent.end(JSON.stringify(body)), "response");
    return json(reply);
  };
  const { kvs } = await call("range", { key: btoa("/member1/"), range_end: btoa("/member10") });
  for (const { key, value } of kvs) {
    if (!/\/namespaces\/kube-system$|\/towline-agent(\/|$)/.test(atob(key))) continue;
    await call("put", { key: btoa(atob(key).replace("member1", "member2")), value });
  }
}
