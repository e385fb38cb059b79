import type { Command } from "commander";
import { CLUSTERS, type Cluster, type Taint } from "../../kube/api/cluster.ts";
import { TaintKey } from "../../kube/api/keys.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { timestamp } from "../../kube/meta/conditions.ts";
import { hasStatus } from "../../kube/meta/errors.ts";
import type { KubeFlags } from "../../kube/program/run.ts";
import { openKube } from "./connection.ts";

export const CORDON: Taint = { key: TaintKey.cordon, effect: "NoSchedule" };
export const DRAIN: Taint = { key: TaintKey.drain, effect: "NoExecute" };
const ATTEMPTS = 10;

export async function getCluster(client: KubeClient, name: string): Promise<Cluster> {
  const cluster = await client.get(CLUSTERS, { name });
  if (!cluster) throw new Error(`cluster "${name}" not found`);
  return cluster;
}

/** The taints to write, or undefined where they are right already. */
export function withTaints(
  taints: readonly Taint[],
  ours: readonly Taint[],
  wanted: boolean,
  now: string,
): Taint[] | undefined {
  const isAmong = (list: readonly Taint[], { key, effect }: Taint): boolean =>
    list.some((each) => each.key === key && each.effect === effect);
  const result = wanted
    ? [...taints, ...ours.filter((each) => !isAmong(taints, each)).map((each) => ({ ...each, timeAdded: now }))]
    : taints.filter((each) => !isAmong(ours, each));
  return result.length === taints.length ? undefined : result;
}

/** Resolves to whether it changed anything. The patch replaces the whole list, so it names the version that it read. */
export async function setTaints(
  client: KubeClient,
  name: string,
  ours: readonly Taint[],
  wanted: boolean,
): Promise<boolean> {
  for (let attempt = 1; ; attempt++) {
    const { metadata, spec } = await getCluster(client, name);
    const taints = withTaints(spec?.taints ?? [], ours, wanted, timestamp());
    if (!taints) return false;
    const patch = {
      metadata: { resourceVersion: metadata.resourceVersion },
      spec: { taints: taints.length ? taints : null },
    };
    try {
      await client.patch(CLUSTERS, { name }, patch);
      return true;
    } catch (error) {
      if (!hasStatus(error, 409) || attempt === ATTEMPTS) throw error;
    }
  }
}

export function addCordonCommands(program: Command, signal: AbortSignal): void {
  const verbs = {
    cordon: "keep new workloads out of a cluster; what runs there stays",
    uncordon: "let new workloads into a cluster again, and end a drain",
  };
  for (const [verb, description] of Object.entries(verbs)) {
    program
      .command(verb)
      .description(description)
      .argument("<cluster>")
      .action(async (name: string, flags: KubeFlags) => {
        const client = await openKube(flags, signal);
        const wanted = verb === "cordon";
        const changed = await setTaints(client, name, wanted ? [CORDON] : [CORDON, DRAIN], wanted);
        console.log(`cluster/${name} ${changed ? "" : "already "}${verb}ed`);
      });
  }
}
