import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ClusterObserver } from "../../../agent/observe/cluster.ts";
import type { ClusterFacts } from "../../../kube/api/cluster.ts";
import { createToken } from "../../../kube/api/join.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import { parseDialAddress } from "../../../kube/program/flags.ts";
import { connect } from "../../../kube/program/run.ts";
import { Discovery } from "../../../kube/runtime/discovery.ts";
import { createLogger } from "../../../kube/telemetry/log.ts";
import { reserveAddress } from "../../fleet/ports.ts";
import type { FleetProcess } from "../../fleet/process.ts";
import { answersOk } from "../../fleet/wait.ts";
import { inParallel, numbered } from "../load.ts";
import { profileFlags, type Rig } from "../rig.ts";
import { addStates, type SwarmPlan, type SwarmState } from "./protocol.ts";

export const SWARM_BUNDLE = { entry: "hack/bench/swarm/main.ts", file: "swarm.js" };

const TOKEN_LIFE_MS = 3_600_000;
/** With thousands that dial again and again, one event loop does nothing but run their timers. */
const AGENTS_A_PROCESS = 1_000;
/** A fleet is enrolled over time. It is on the return after a restart that all come at once. */
const JOINING_AT_ONCE = 48;
const POLL_MS = 250;
/** A wait fails once its count has not risen for this long. */
const STALL_MS = 90_000;

export interface Swarm {
  readonly processes: readonly FleetProcess[];
  readonly factsBytes: number;
  state(): Promise<SwarmState>;
  /** Shows a step until `count` has reached `total`. */
  until(step: string, total: number, count: (state: SwarmState) => number, stallMs?: number): Promise<SwarmState>;
}

interface SwarmOptions extends Pick<SwarmPlan, "timings"> {
  readonly balancerPort?: number;
}

/** One process of simulated agents. */
type Part = Pick<Swarm, "state"> & { readonly process: FleetProcess };

/** What a real agent would report of this API server, had it fifty nodes. */
async function observeFacts(client: KubeClient): Promise<ClusterFacts> {
  const log = createLogger("silent");
  const observer = new ClusterObserver(client, await Discovery.start(client, log), log);
  await new Promise<void>((resolve, reject) => {
    observer.onChange = resolve;
    observer.run().catch(reject);
  });
  const allocatable = { cpu: "800", memory: "3200Gi", pods: "5500", "ephemeral-storage": "5000Gi" };
  const resourceSummary = { allocatable, allocated: { cpu: "412", memory: "1730Gi", pods: "2140" } };
  return { ...observer.state?.facts, nodeSummary: { totalNum: 50, readyNum: 50 }, resourceSummary };
}

async function makePlan({ agents, display, fleet }: Rig): Promise<Omit<SwarmPlan, "listen" | "joiningAtOnce">> {
  display.step("creating tokens", agents);
  const { address, caFingerprint, cluster, token } = await fleet.createToken("sim-0");
  const members = [{ cluster, token }];
  const done = new AbortController();
  const client = (await connect({ kubeconfig: fleet.plane.hub.kubeconfig }, "towline-bench")).until(done.signal);
  try {
    await inParallel(numbered("sim", agents).slice(1), async (name) => {
      const made = await createToken(client, name, TOKEN_LIFE_MS);
      display.count(members.push({ cluster: name, token: made.token }));
    });
    const facts = await observeFacts(client);
    return { hub: parseDialAddress(address), caFingerprint, members, facts };
  } finally {
    done.abort();
  }
}

async function startProcess(rig: Rig, name: string, plan: Omit<SwarmPlan, "listen">): Promise<Part> {
  const { supervisor, programs } = rig.fleet.plane;
  const listen = await reserveAddress();
  const url = `http://${listen}`;
  const planJson = JSON.stringify({ ...plan, listen: parseDialAddress(listen) });
  const planFile = supervisor.directory.writeState(`${name}.json`, planJson);
  const process = supervisor.define({
    name,
    command: [programs.node, ...profileFlags(rig, "fleet", name), join(rig.distDir, SWARM_BUNDLE.file), planFile],
    async ready(started) {
      await supervisor.waitFor("the simulated agents to start", [started], () => answersOk(url));
    },
  });
  await process.start();
  // Where there are several replicas, they come and go.
  const needs = (): FleetProcess[] => (rig.fleet.hubs.length > 1 ? [] : [rig.hub]);
  const state = (): Promise<SwarmState> =>
    supervisor.waitFor("the simulated agents to answer", [process, ...needs()], async () => {
      return (await (await fetch(url)).json()) as SwarmState;
    });
  return { process, state };
}

/** Starts the simulated agents, which then enrol, through the balancer if there is one. They end with the fleet. */
export async function startSwarm(rig: Rig, { balancerPort, timings }: SwarmOptions = {}): Promise<Swarm> {
  const plan = await makePlan(rig);
  const hub = { ...plan.hub, port: balancerPort ?? plan.hub.port };
  const names = numbered("swarm", Math.ceil(rig.agents / AGENTS_A_PROCESS));
  const joiningAtOnce = Math.ceil(JOINING_AT_ONCE / names.length);
  const parts = await Promise.all(
    names.map((name, part) => {
      const members = plan.members.filter((_, index) => index % names.length === part);
      return startProcess(rig, name, { ...plan, hub, timings, members, joiningAtOnce });
    }),
  );
  const state = async (): Promise<SwarmState> =>
    (await Promise.all(parts.map((part) => part.state()))).reduce(addStates);
  const until: Swarm["until"] = async (step, total, count, stallMs = STALL_MS) => {
    rig.display.step(step, total);
    for (let best = { count: 0, atMs: Date.now() }; Date.now() < best.atMs + stallMs; await sleep(POLL_MS)) {
      const now = await state();
      rig.display.count(count(now));
      if (count(now) >= total) return now;
      if (count(now) > best.count) best = { count: count(now), atMs: Date.now() };
    }
    throw new Error(`${step}: no progress for ${stallMs / 1000} s`);
  };
  const processes = parts.map(({ process }) => process);
  return { processes, factsBytes: JSON.stringify(plan.facts).length, state, until };
}
