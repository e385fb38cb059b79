import type { Command } from "commander";
import { CLUSTERS, type Cluster, type Taint } from "../../kube/api/cluster.ts";
import type { KubeClient } from "../../kube/client.ts";
import { timestamp } from "../../kube/conditions.ts";
import { hasStatus } from "../../kube/errors.ts";
import { connect } from "../../kube/program/run.ts";

/** Karmada's own, so that its users' tolerations hold. */
const CORDON = { key: "cluster.karmada.io/unschedulable", effect: "NoSchedule" } as const;
const ATTEMPTS = 10;

export async function getCluster(client: KubeClient, name: string): Promise<Cluster> {
  const cluster = await client.get(CLUSTERS, { name });
  if (!cluster) throw new Error(`cluster "${name}" not found`);
  return cluster;
}

/** The taints to write, or undefined where they are right already. */
export function withCordon(taints: readonly Taint[], wanted: boolean, now: string): Taint[] | undefined {
  const others = taints.filter(({ key, effect }) => key !== CORDON.key || effect !== CORDON.effect);
  if (others.length < taints.length === wanted) return undefined;
  return wanted ? [...others, { ...CORDON, timeAdded: now }] : others;
}

/** Resolves to whether it changed anything. The patch replaces the whole list, so it names the version that it read. */
async function setCordon(client: KubeClient, name: string, wanted: boolean): Promise<boolean> {
  for (let attempt = 1; ; attempt++) {
    const { metadata, spec } = await getCluster(client, name);
    const taints = withCordon(spec?.taints ?? [], wanted, timestamp());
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
    uncordon: "let new workloads into a cluster again",
  };
  for (const [verb, description] of Object.entries(verbs)) {
    program
      .command(verb)
      .description(description)
      .argument("<cluster>")
      .action(async (name: string, _options: unknown, command: Command) => {
        const client = (await connect(command.optsWithGlobals(), "towline")).until(signal);
        const changed = await setCordon(client, name, verb === "cordon");
        console.log(`cluster/${name} ${changed ? "" : "already "}${verb}ed`);
      });
  }
}
