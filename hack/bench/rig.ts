import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { unlessAborted } from "../../kube/meta/timing.ts";
import type { Api } from "../fleet/api.ts";
import { type AgentProcess, type Fleet, type HubProcess, startFleet } from "../fleet/fleet.ts";
import type { FleetProcess } from "../fleet/process.ts";
import type { Display } from "./display.ts";
import { countWrites } from "./meters.ts";
import type { Figures } from "./results.ts";

export interface Settings {
  /** The default differs by scenario. */
  readonly workloads?: number | undefined;
  readonly agents: number;
  readonly samples: number;
  /** In seconds. */
  readonly idle: number;
}

/** What one run of a scenario is given. */
export interface Bench extends Settings {
  /** The run's own directory, which holds its fleets. */
  readonly dir: string;
  readonly distDir: string;
  readonly profileDir: string | undefined;
  readonly display: Display;
  readonly signal: AbortSignal;
}

/** A running fleet, with the settings of the run that uses it. */
export interface Rig extends Bench {
  readonly fleet: Fleet;
  readonly hub: HubProcess;
  /** The real agents. `agents` is the number of simulated ones. */
  readonly memberAgents: readonly AgentProcess[];
  /** etcd and the API servers. */
  readonly servers: readonly FleetProcess[];
  readonly hubApi: Api;
  readonly memberApis: readonly Api[];
  readonly memberNames: readonly string[];
  waitFor<T>(what: string, probe: () => Promise<T | false | undefined>): Promise<T>;
}

type Measure<T> = (rig: Rig) => Promise<T>;

/** Node writes the profile when the process exits, one file for each start. */
export function profileFlags({ profileDir }: Bench, ...path: readonly string[]): string[] {
  return profileDir ? ["--cpu-prof", `--cpu-prof-dir=${join(profileDir, ...path)}`] : [];
}

/** Runs `measure` on a fresh bare fleet with default settings, and stops that however it ends. */
export async function withRig<T>(bench: Bench, name: string, members: number, measure: Measure<T>): Promise<T> {
  const { distDir, display, signal } = bench;
  display.step("starting a fleet");
  const nodeFlags = (process: string): string[] => profileFlags(bench, name, process);
  const fleet = await startFleet({ dir: join(bench.dir, name), members, distDir, signal, nodeFlags });
  try {
    const { plane } = fleet;
    const hub = fleet.hubs[0] as HubProcess;
    const agents = [...fleet.agents.values()];
    const rig: Rig = {
      ...bench,
      fleet,
      hub,
      memberAgents: agents,
      servers: [plane.etcd.process, ...[plane.hub, ...plane.members].map(({ apiServer }) => apiServer)],
      hubApi: plane.hub.api,
      memberApis: plane.members.map(({ api }) => api),
      memberNames: plane.members.map((member) => member.name),
      waitFor: (what, probe) => plane.supervisor.waitFor(what, [hub, ...agents], probe),
    };
    const measured = await unlessAborted(measure(rig), signal);
    if (bench.profileDir) await Promise.all([...fleet.hubs, ...agents].map((process) => process.stop()));
    return measured;
  } finally {
    await fleet.stop();
  }
}

/** The writes that the hub's API server takes while nothing happens. */
export async function idleWrites({ display, idle, hubApi }: Rig): Promise<Figures> {
  display.step("idling", idle);
  const written = await countWrites([hubApi]);
  for (let second = 1; second <= idle; second++) display.count(await sleep(1_000, second));
  return written();
}
