import { join, relative } from "node:path";
import type { V1Deployment } from "@kubernetes/client-node";
import { shellWord } from "../../kube/program/terminal.ts";
import { outputOf } from "../bootstrap/child.mjs";
import { commandFor, ensurePrograms } from "../bootstrap/programs.mjs";
import { explain, progress } from "../bootstrap/progress.mjs";
import { Api } from "./api.ts";
import { toFlags } from "./command-lines.ts";
import { FleetDirectory } from "./directory.ts";
import { runningProcesses, stopFleet } from "./down.ts";
import { readKubeconfig } from "./kubeconfig.ts";
import { logTail } from "./process.ts";
import { SIMULATION_NOTICE, up } from "./up.ts";
import { waitFor } from "./wait.ts";

export interface DemoOptions {
  readonly dir: string;
  readonly distDir: string;
  readonly exampleDir: string;
  /** The user's working directory, to which printed paths are relative. */
  readonly cwd: string;
  /** What the user types to end the fleet. */
  readonly stopCommand: string;
  /** Whether `towline` is on the user's PATH. Otherwise the path of its launcher is shown. */
  readonly installed?: boolean;
}

interface Replicas {
  readonly cluster: string;
  readonly ready: number;
  readonly wanted: number;
  /** Whether the status describes the current spec. */
  readonly current: boolean;
}

const MEMBERS = ["member1", "member2"];
const EXAMPLE_FILES = ["deployment.yaml", "policy.yaml"];
const DEPLOYMENT = "harbour";

/** Delivers the example through a fleet, which it starts if need be and leaves running. Resolves to a report. */
export async function demo(options: DemoOptions): Promise<string> {
  const directory = await ensureFleet(options);
  const { kubectl } = await ensurePrograms(["kubectl"]);

  progress(`Applying ${EXAMPLE_FILES.join(" and ")} to the hub`);
  const flags = toFlags({ kubeconfig: directory.kubeconfig("hub"), "cache-dir": directory.state("kubectl") });
  const files = EXAMPLE_FILES.flatMap((file) => ["--filename", join(options.exampleDir, file)]);
  try {
    await outputOf(kubectl, [...flags, "apply", ...files]);
    const replicas = await waitFor(`the replicas of ${DEPLOYMENT}`, () => delivered(directory), { timeoutMs: 60_000 });
    return report(replicas, directory, commandFor(kubectl), options);
  } catch (error) {
    const hint = `The fleet is still running; "${options.stopCommand}" ends it.`;
    throw new Error([explain(error), logTail(directory.log("hub")), hint].join("\n"), { cause: error });
  }
}

async function ensureFleet({ dir, distDir }: DemoOptions): Promise<FleetDirectory> {
  const directory = new FleetDirectory(dir);
  const running = runningProcesses(directory).map(({ name }) => name);
  const needed = ["hub", ...MEMBERS.flatMap((member) => [`${member}-agent`, `${member}-nodes`])];
  if (running.length === directory.records().length && needed.every((name) => running.includes(name))) {
    progress(`Using the fleet that is running in ${directory.path}`);
    return directory;
  }
  if (running.length > 0) {
    progress(`Replacing the incomplete fleet in ${directory.path}`);
    await stopFleet(dir);
  }
  const fleet = await up({ dir, members: MEMBERS.length, bare: false, distDir });
  return fleet.plane.supervisor.directory;
}

/** Each member's count and then the hub's. Rejects, with the counts so far, until every replica is ready. */
async function delivered(directory: FleetDirectory): Promise<Replicas[]> {
  const hub = await replicasIn(directory, "hub");
  const members = await Promise.all(MEMBERS.map((member) => replicasIn(directory, member)));
  const all = [...members, hub];
  const placed = members.reduce((sum, { wanted }) => sum + wanted, 0);
  if (placed === hub.wanted && all.every(({ ready, wanted, current }) => current && ready === wanted)) return all;
  throw new Error(all.map(({ cluster, ready, wanted }) => `${cluster} has ${ready}/${wanted}`).join(", "));
}

async function replicasIn(directory: FleetDirectory, cluster: string): Promise<Replicas> {
  const api = new Api(readKubeconfig(directory.kubeconfig(cluster)));
  const path = `/apis/apps/v1/namespaces/default/deployments/${DEPLOYMENT}`;
  const { metadata, spec, status } = (await api.get<V1Deployment>(path).finally(() => api.close())) ?? {};
  const current = status?.observedGeneration === metadata?.generation;
  return { cluster, ready: status?.readyReplicas ?? 0, wanted: spec?.replicas ?? 0, current };
}

function report(
  replicas: readonly Replicas[],
  directory: FleetDirectory,
  kubectl: string,
  options: DemoOptions,
): string {
  const shown = (path: string): string => {
    const nearby = relative(options.cwd, path);
    return shellWord(nearby.startsWith("..") ? path : nearby);
  };
  const on = (cluster: string): string => `${shellWord(kubectl)} --kubeconfig ${shown(directory.kubeconfig(cluster))}`;
  const launcher = options.installed ? "towline" : `node ${shown(join(options.distDir, "../hack/bin/towline.mjs"))}`;
  const towline = `${launcher} --kubeconfig ${shown(directory.kubeconfig("hub"))}`;
  return [
    "",
    `Deployment "${DEPLOYMENT}" was applied to the hub and divided by its policy (${shown(options.exampleDir)}):`,
    "",
    ...replicas.map(({ cluster, ready, wanted }) => {
      const note = cluster === "hub" ? ", the sum of what the members report" : "";
      return `  ${cluster.padEnd(8)} ${ready}/${wanted} ready${note}`;
    }),
    "",
    SIMULATION_NOTICE,
    "",
    "The fleet is still running. Try:",
    "",
    `  ${towline} ui   # the fleet in a browser`,
    `  ${towline} get clusters`,
    `  ${on("hub")} scale deployment ${DEPLOYMENT} --replicas 9`,
    `  ${towline} status deploy/${DEPLOYMENT} --wait`,
    `  ${towline} explain deploy/${DEPLOYMENT}`,
    `  ${on("member1")} get pods -o wide`,
    `  ${on("member2")} delete deployment ${DEPLOYMENT}   # the agent puts it back`,
    `  ${options.stopCommand}`,
    "",
  ].join("\n");
}
