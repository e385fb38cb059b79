import { setTimeout as sleep } from "node:timers/promises";
import type { Work } from "../../kube/api/work.ts";
import { parseDialAddress } from "../../kube/program/flags.ts";
import { TcpProxy } from "../../test/support/tcp-proxy.ts";
import type { HubProcess } from "../fleet/fleet.ts";
import { countLogged, fleet, NAMESPACE, place, UNREADY, worksIn } from "./fleet.ts";
import { deployment, deploymentsIn, FIRST_IMAGE, policiesIn, policy, withImage } from "./load.ts";
import { countCpu, metricOf, peakMiB, presentMiB, timeMs, untilQuiet } from "./meters.ts";
import type { Figures, Run } from "./results.ts";
import { type Bench, type Rig, type Settings, withRig } from "./rig.ts";
import { type Swarm, startSwarm } from "./swarm/swarm.ts";
import { View } from "./view.ts";

/** Three replicas of the hub share a fleet. They are then replaced one by one, and at last the leader is killed. */

const PROBE = "probe";
const EXIT_POLL_MS = 10;

interface Replicated extends Rig {
  readonly swarm: Swarm;
  /** It hands new connections to the replicas in turn, as a Service does. */
  readonly balancer: TcpProxy;
  /** Edits a template that only one cluster has, and resolves once its Work holds the edit. */
  edit(image: string): Promise<void>;
}

const portOf = ({ address }: HubProcess): number => parseDialAddress(address).port;
const liveHubs = (rig: Rig): HubProcess[] => rig.fleet.hubs.filter(({ running }) => running);

function route(balancer: TcpProxy, hubs: readonly HubProcess[]): void {
  balancer.route(...(hubs.map(portOf) as [number, ...number[]]));
}

function leaderOf(rig: Rig): Promise<HubProcess> {
  return rig.fleet.plane.supervisor.waitFor("a leader", liveHubs(rig), async () => {
    for (const hub of liveHubs(rig)) if (await metricOf(hub, "towline_leader")) return hub;
    return undefined;
  });
}

async function footprint(role: string, hub: HubProcess): Promise<Figures> {
  return {
    [`${role}PeakMiB`]: peakMiB(hub),
    [`${role}MiB`]: presentMiB(hub),
    [`${role}Streams`]: await metricOf(hub, "towline_connected_agents"),
    [`${role}Works`]: await metricOf(hub, "towline_works"),
  };
}

async function placeProbe({ hubApi }: Rig, swarm: Swarm): Promise<Replicated["edit"]> {
  const works = await View.open(hubApi, worksIn("karmada-es-sim-0"), ({ spec }: Work) => JSON.stringify(spec));
  const delivered = (await swarm.state()).images[FIRST_IMAGE]?.count ?? 0;
  await hubApi.create(policiesIn(NAMESPACE), policy(PROBE, ["sim-0"], [PROBE]));
  // A moment's wait, so that the hub knows this policy before the broader one can claim the template.
  await sleep(1_000);
  await hubApi.create(deploymentsIn(NAMESPACE), deployment(PROBE));
  await swarm.until("placing a probe", 1, ({ images }) => (images[FIRST_IMAGE]?.count ?? 0) - delivered);
  return async (image) => {
    await hubApi.patch(`${deploymentsIn(NAMESPACE)}/${PROBE}`, withImage(image), "strategic-merge");
    await works.until((specs) => specs.values().some((spec) => spec.includes(`"${image}"`)));
  };
}

/** Signals a replica, and waits for its exit however long that takes. `allBack` resolves with when its agents were. */
async function remove(rig: Replicated, hub: HubProcess, signal: NodeJS.Signals) {
  const { agents, balancer, display, swarm } = rig;
  display.step(`${signal} to ${hub.name}`);
  const [before, held] = [await swarm.state(), await metricOf(hub, "towline_connected_agents")];
  const others = liveHubs(rig).filter((each) => each !== hub);
  route(balancer, others);
  hub.kill(signal);
  while (hub.running) await sleep(EXIT_POLL_MS, undefined, { signal: rig.signal });
  const exitedAtMs = Date.now();
  const allBack = async (): Promise<number> => {
    const { streams } = await swarm.until("agents moving", agents, (state) =>
      Math.min(state.connected, agents - held + state.streams.count - before.streams.count),
    );
    return Math.max(exitedAtMs, streams.lastAtMs);
  };
  return { exitedAtMs, allBack };
}

/** Gives the seconds from the leader's exit until an edit is in a Work, the CPU spent meanwhile, and when its agents were back. */
async function removeLeader(rig: Replicated, leader: HubProcess, signal: NodeJS.Signals) {
  const image = `nginx:${signal}`;
  const { exitedAtMs, allBack } = await remove(rig, leader, signal);
  const [hubs, { servers, swarm }] = [liveHubs(rig), rig];
  const cpu = countCpu([...hubs, ...swarm.processes, ...servers]);
  const resumeS = (await timeMs(() => rig.edit(image))) / 1_000;
  const spent = { hubResumeCpuS: cpu(hubs), swarmResumeCpuS: cpu(swarm.processes), serversResumeCpuS: cpu(servers) };
  const backAtMs = await allBack();
  await swarm.until("delivering the edit", 1, ({ images }) => images[image]?.count ?? 0);
  return { resumeS, spent, exitedAtMs, backAtMs };
}

async function upgrade(rig: Replicated, leader: HubProcess, followers: readonly HubProcess[]): Promise<Figures> {
  const startedMs = Date.now();
  for (const follower of followers) {
    await rig.fleet.startHub();
    await (await remove(rig, follower, "SIGTERM")).allBack();
  }
  await rig.fleet.startHub();
  if ((await leaderOf(rig)) !== leader) throw new Error(`${leader.name} lost its Lease before its turn`);
  const { resumeS, backAtMs } = await removeLeader(rig, leader, "SIGTERM");
  return { upgradeS: (backAtMs - startedMs) / 1_000, upgradeResumeS: resumeS };
}

async function kill(rig: Replicated): Promise<Figures> {
  const { resumeS, spent, exitedAtMs, backAtMs } = await removeLeader(rig, await leaderOf(rig), "SIGKILL");
  return { killReturnS: (backAtMs - exitedAtMs) / 1_000, killResumeS: resumeS, ...spent };
}

/** Adds the harm that a phase did. Each phase sends one Work with good cause, which is the probe's. */
async function withHarm(rig: Replicated, phase: string, act: () => Promise<Figures>): Promise<Figures> {
  const [{ orders }, unready] = [await rig.swarm.state(), countLogged(rig, UNREADY)];
  const figures = await act();
  await untilQuiet(rig.hubApi);
  return {
    ...figures,
    [`${phase}Unready`]: countLogged(rig, UNREADY) - unready,
    [`${phase}Resent`]: (await rig.swarm.state()).orders - orders - 1,
  };
}

async function measure(plain: Rig, balancer: TcpProxy): Promise<Run> {
  const leader = await leaderOf(plain);
  const followers = [await plain.fleet.startHub(), await plain.fleet.startHub()] as const;
  route(balancer, liveHubs(plain));
  const swarm = await startSwarm(plain, { balancerPort: balancer.port });
  await swarm.until("enrolling", plain.agents, ({ connected }) => connected);
  const settled = {
    ...(await place(plain, swarm)),
    ...(await footprint("leader", leader)),
    ...(await footprint("first", followers[0])),
    ...(await footprint("second", followers[1])),
  };
  const rig = { ...plain, swarm, balancer, edit: await placeProbe(plain, swarm) };
  const upgraded = await withHarm(rig, "upgrade", () => upgrade(rig, leader, followers));
  const killed = await withHarm(rig, "kill", () => kill(rig));
  const successorPeakMiB = peakMiB(await leaderOf(rig));
  return { figures: { ...settled, ...upgraded, ...killed, successorPeakMiB }, writes: {} };
}

export const replicas = {
  title: (settings: Settings): string => `three replicas, ${fleet.title(settings)}`,
  run: (bench: Bench): Promise<Run> =>
    withRig(bench, "replicas", 0, async (rig) => {
      const balancer = await TcpProxy.start(portOf(rig.hub));
      return measure(rig, balancer).finally(() => balancer.close());
    }),
};
