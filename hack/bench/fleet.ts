import type { Work } from "../../kube/api/work.ts";
import type { Lease } from "../../kube/client/builtin.ts";
import { parseDialAddress } from "../../kube/program/flags.ts";
import { listens } from "../fleet/wait.ts";
import { deployment, deploymentsIn, FIRST_IMAGE, inParallel, numbered, policiesIn, policy, withImage } from "./load.ts";
import { countCpu, countWrites, cpuSeconds, peakMiB, timeMs, totalOf, untilQuiet } from "./meters.ts";
import { type Figures, type Run, sum } from "./results.ts";
import { type Bench, idleWrites, type Rig, type Settings, withRig } from "./rig.ts";
import { type Swarm, startSwarm } from "./swarm/swarm.ts";
import { View } from "./view.ts";

/** It is in every member already, so an agent's Works are its workloads and nothing else. */
export const NAMESPACE = "default";
export const worksIn = (namespace: string | undefined): string =>
  `/apis/work.karmada.io/v1alpha1/namespaces/${namespace}/works`;
const workloadsOf = ({ workloads = 10 }: Settings): number => workloads;

export const UNREADY = /"reason":"ClusterNotReachable"/g;

/** In the logs of every replica that has run. */
export function countLogged({ fleet: { hubs } }: Rig, pattern: RegExp): number {
  return sum(hubs.map((hub) => hub.log().match(pattern)?.length ?? 0));
}

/** Gives a function that tells the longest time for which one replica has left the leader's Lease unrenewed. */
async function watchLease({ hubApi }: Rig): Promise<() => number> {
  const renewedAtMs = new Map<string, number>();
  let longestMs = 0;
  const leases = "/apis/coordination.k8s.io/v1/namespaces/towline-system/leases";
  await View.open(hubApi, leases, ({ metadata, spec }: Lease) => {
    if (metadata.name !== "towline-hub" || !spec.holderIdentity) return;
    longestMs = Math.max(longestMs, Date.now() - (renewedAtMs.get(spec.holderIdentity) ?? Date.now()));
    renewedAtMs.set(spec.holderIdentity, Date.now());
  });
  return () => longestMs / 1_000;
}

export async function place(rig: Rig, swarm: Swarm): Promise<Figures> {
  const { hubApi } = rig;
  const names = numbered("web", workloadsOf(rig));
  await hubApi.create(policiesIn(NAMESPACE), policy("everywhere"));
  const startedMs = Date.now();
  await inParallel(names, (name) => hubApi.create(deploymentsIn(NAMESPACE), deployment(name)));
  await swarm.until("delivering", names.length * rig.agents, ({ images }) => images[FIRST_IMAGE]?.count ?? 0);
  const placeS = (Date.now() - startedMs) / 1_000;
  rig.display.step("waiting for status");
  await untilQuiet(hubApi);
  return { placeS, settleS: (Date.now() - startedMs) / 1_000 };
}

async function change({ agents, hub, hubApi, servers }: Rig, swarm: Swarm): Promise<Figures & { changeS: number }> {
  const image = "nginx:changed";
  const [startedMs, cpu] = [Date.now(), countCpu([hub, ...swarm.processes, ...servers])];
  await hubApi.patch(`${deploymentsIn(NAMESPACE)}/web-0`, withImage(image), "strategic-merge");
  const { images } = await swarm.until("one change", agents, (state) => state.images[image]?.count ?? 0);
  const spent = { hubChangeCpuS: cpu([hub]), swarmChangeCpuS: cpu(swarm.processes), serversChangeCpuS: cpu(servers) };
  await untilQuiet(hubApi);
  return { changeS: ((images[image]?.lastAtMs ?? Number.NaN) - startedMs) / 1_000, ...spent };
}

/** The hub comes back under another name, as a new pod does, and so has to claim every Cluster anew. */
async function restart({ agents, display, hub, hubApi, servers, waitFor }: Rig, swarm: Swarm): Promise<Figures> {
  display.step("restarting the hub");
  const before = await swarm.state();
  const [startedMs, cpu] = [Date.now(), countCpu([...swarm.processes, ...servers])];
  await hub.stop();
  const stopS = (Date.now() - startedMs) / 1_000;
  await hub.start({ flags: ["--listen", hub.address.replace(/^[^:]+/, "localhost")], wait: false });
  await waitFor("the hub to listen", () => listens(parseDialAddress(hub.address)));
  const listenS = (Date.now() - startedMs) / 1_000;
  const { streams } = await swarm.until("agents returning", agents, (state) =>
    Math.min(state.connected, state.streams.count - before.streams.count),
  );
  const spent = {
    hubReturnCpuS: cpuSeconds(hub),
    swarmReturnCpuS: cpu(swarm.processes),
    serversReturnCpuS: cpu(servers),
  };
  await untilQuiet(hubApi);
  const resent = (await swarm.state()).orders - before.orders;
  return { returnS: (streams.lastAtMs - startedMs) / 1_000, stopS, listenS, resent, ...spent };
}

/** With the API server to itself, one client creates a copy of a real Work for each cluster. */
async function floorSeconds({ agents, display, hubApi }: Rig): Promise<number> {
  display.step("floor", agents);
  const [{ apiVersion, kind, metadata, spec }] = JSON.parse(await hubApi.text("GET", worksIn("karmada-es-sim-0")))
    .items as [Work];
  const { labels, annotations, finalizers } = metadata;
  const copy = { apiVersion, kind, metadata: { name: "floor", labels, annotations, finalizers }, spec };
  let written = 0;
  const write = async (namespace: string): Promise<void> => {
    await hubApi.text("POST", worksIn(namespace), copy);
    display.count(++written);
  };
  return (await timeMs(() => inParallel(numbered("karmada-es-sim", agents), write))) / 1_000;
}

async function measure(rig: Rig): Promise<Run> {
  const { hub, hubApi } = rig;
  const leaseGapS = await watchLease(rig);
  const swarm = await startSwarm(rig);
  const joinMs = await timeMs(() => swarm.until("enrolling", rig.agents, ({ connected }) => connected));
  await untilQuiet(hubApi);

  const writes: Record<string, Figures> = {};
  const counted = async <T>(phase: string, act: (rig: Rig, swarm: Swarm) => Promise<T>): Promise<T> => {
    const written = await countWrites([hubApi]);
    const outcome = await act(rig, swarm);
    writes[phase] = await written();
    return outcome;
  };
  const placed = await counted("place", place);
  const changed = await counted("change", change);
  const [firstMiB, earlyUnready] = [peakMiB(hub), countLogged(rig, UNREADY)];
  const returned = await counted("restart", restart);
  const cpu = countCpu([hub, ...swarm.processes]);
  const idle = await idleWrites(rig);
  const figures = {
    ...placed,
    ...changed,
    ...returned,
    joinS: joinMs / 1_000,
    hubIdleCpu: (cpu([hub]) * 100) / rig.idle,
    swarmIdleCpu: (cpu(swarm.processes) * 100) / rig.idle,
    idleWrites: totalOf(idle) - (idle.leases ?? 0),
    hubMiB: Math.max(firstMiB, peakMiB(hub)),
    firstMiB,
    secondMiB: peakMiB(hub),
    earlyUnready,
    swarmStallS: (await swarm.state()).stallMs / 1_000,
    apiServerMiB: peakMiB(rig.fleet.plane.hub.apiServer),
    leaseGapS: leaseGapS(),
    leaseLosses: countLogged(rig, /no longer leading/g),
    unready: countLogged(rig, UNREADY),
    // Each agent needs one stream for each of the hub's two lives.
    drops: (await swarm.state()).streams.count - 2 * rig.agents,
    factsKiB: swarm.factsBytes / 1024,
  };

  await Promise.all([hub, ...swarm.processes].map((process) => process.stop()));
  const floorS = await floorSeconds(rig);
  return { figures: { ...figures, floorS, changeRatio: changed.changeS / floorS }, writes: { ...writes, idle } };
}

export const fleet = {
  title: (settings: Settings): string => `${settings.agents} simulated agents, ${workloadsOf(settings)} Works each`,
  run: (bench: Bench): Promise<Run> => withRig(bench, "fleet", 0, measure),
};
