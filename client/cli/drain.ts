import type { Command } from "commander";
import { type Binding, CLUSTER_RESOURCE_BINDINGS, RESOURCE_BINDINGS } from "../../kube/api/binding.ts";
import { Annotation } from "../../kube/api/keys.ts";
import { hasUnlistedTasks, isScheduledByUs, memoryOf } from "../../kube/api/scheduling.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { findCondition } from "../../kube/meta/conditions.ts";
import { isObject, jsonEqual } from "../../kube/meta/json.ts";
import { describe, jsonAnnotation } from "../../kube/meta/objects.ts";
import { pause } from "../../kube/meta/timing.ts";
import { durationOption } from "../../kube/program/flags.ts";
import type { KubeFlags } from "../../kube/program/run.ts";
import { printable } from "../../kube/program/terminal.ts";
import { openKube } from "./connection.ts";
import { interpreter, timedOut } from "./conventions.ts";
import { CORDON, DRAIN, setTaints } from "./cordon.ts";
import { counted } from "./text.ts";

interface DrainState {
  readonly stays: boolean;
  readonly text: string;
  /** The hub has yet to act, so there is nothing to print. */
  readonly isPending?: boolean;
}

const POLL_MS = 500;

export async function listBindings(client: KubeClient): Promise<Binding[]> {
  return (await Promise.all([RESOURCE_BINDINGS, CLUSTER_RESOURCE_BINDINGS].map((kind) => client.list(kind)))).flat();
}

const placesOf = ({ spec }: Binding): string => spec.clusters?.map(({ name }) => name).join(", ") ?? "";
const nameOf = ({ spec }: Binding): string => printable(describe(spec.resource));

/** What became of a workload that is no longer in the cluster. */
function outcome(before: Binding | undefined, after: Binding | undefined): string {
  if (!after) return "was deleted";
  const isAsBefore = after.spec.clusters?.every((now) => before?.spec.clusters?.some((old) => jsonEqual(old, now)));
  return isAsBefore ? `left, and remains in ${printable(placesOf(after))}` : "moved";
}

/** How one workload stands in a drain. Undefined where it is not in the cluster. */
export function drainState(binding: Binding, cluster: string): DrainState | undefined {
  const { spec } = binding;
  const task = spec.gracefulEvictionTasks?.find(({ fromCluster }) => fromCluster === cluster);
  if (task?.suppressDeletion) return { stays: true, text: "stays: its eviction task has suppressDeletion" };
  if (task) return { stays: false, text: `leaves once it is healthy in ${placesOf(binding)}` };
  if (!spec.clusters?.some(({ name }) => name === cluster)) {
    return hasUnlistedTasks(spec)
      ? { stays: false, text: "is leaving many clusters, perhaps this one too" }
      : undefined;
  }
  if (!isScheduledByUs(binding)) {
    const scheduled = findCondition(binding.status?.conditions, "Scheduled");
    const hold = scheduled?.status === "False" && scheduled.message;
    return { stays: true, text: `stays: ${hold || "no policy has Towline schedule it now"}` };
  }
  const isLast = spec.clusters.length === 1;
  return memoryOf(binding).stuckInDrain.includes(cluster)
    ? { stays: true, text: `stays: no other cluster can take it${isLast ? ", so it would run nowhere" : ""}` }
    : { stays: false, text: "waiting for the hub", isPending: true };
}

/** Users' rules and scripts are the hub's to run. The binding records which of them count or describe its pods. */
function hasPods({ metadata, spec }: Binding): boolean {
  const judges = jsonAnnotation(metadata, Annotation.judgedBy);
  const isDescribed = isObject(judges) && Object.keys(judges).some((key) => / (replicas|podSpecs)$/.test(key));
  return Boolean(isDescribed || spec.replicaRequirements || interpreter.rulesOf(spec.resource).hasPods);
}

/** How all that is in the cluster stands. The hub keeps what runs no pods for as long as a workload may need it. */
export function drainStates(bindings: readonly Binding[], cluster: string): (DrainState & { name: string })[] {
  const present = bindings.flatMap((binding) => {
    const state = drainState(binding, cluster);
    const runsPods = hasPods(binding);
    return state ? { ...state, name: nameOf(binding), namespace: binding.metadata.namespace, runsPods } : [];
  });
  // One workload in each namespace, and one under no namespace for cluster-scoped objects. One that stays comes first.
  const users = new Map<string | undefined, DrainState & { name: string }>();
  const workloads = present.filter(({ runsPods }) => runsPods).sort((a, b) => Number(b.stays) - Number(a.stays));
  for (const each of workloads.reverse()) users.set(each.namespace, each).set(undefined, each);
  return present.map(({ name, namespace, runsPods, stays, text, isPending }) => {
    const user = stays || runsPods ? undefined : users.get(namespace);
    if (user?.stays) return { name, stays: true, text: `stays: ${user.name} stays, and may need it` };
    return { name, stays, text: user && isPending ? `leaves after ${user.name}, which may need it` : text, isPending };
  });
}

async function drain(client: KubeClient, cluster: string, timeoutMs: number): Promise<void> {
  // Read first: a caller who could not follow the drain does not start one.
  let bindings = await listBindings(client);
  const byName = (): Map<string, Binding> => new Map(bindings.map((binding) => [nameOf(binding), binding]));
  const before = byName();
  await setTaints(client, cluster, [CORDON, DRAIN], true);
  console.log(`cluster/${cluster} cordoned`);
  let shown = new Map<string, string>();
  for (const deadline = Date.now() + timeoutMs; ; bindings = await listBindings(client)) {
    const states = drainStates(bindings, cluster);
    const now = new Map(states.map(({ name, text }) => [name, text]));
    for (const { name, text, isPending } of states) {
      if (shown.get(name) !== text && !isPending) console.log(`${name} ${printable(text)}`);
    }
    const after = byName();
    for (const name of shown.keys()) {
      if (!now.has(name)) console.log(`${name} ${outcome(before.get(name), after.get(name))}`);
    }
    shown = now;
    const left = `${counted(states.length, "workload")} left in ${cluster}`;
    if (states.length === 0) return console.log(`cluster/${cluster} drained`);
    if (states.every(({ stays }) => stays)) throw new Error(`${left}, with nowhere to go`);
    if (Date.now() >= deadline) throw timedOut(`timed out with ${left}; the hub goes on`);
    await pause(POLL_MS, client.signal);
  }
}

export function addDrainCommand(program: Command, signal: AbortSignal): void {
  program
    .command("drain")
    .description("cordon a cluster, and move its workloads to others; each leaves once it is healthy elsewhere")
    .argument("<cluster>")
    .addOption(durationOption("--timeout", "how long to wait", "10m"))
    .addHelpText("after", "\nExit codes: 0 drained; 1 error, or a workload stays; 2 timed out, and the hub goes on.")
    .action(async (name: string, flags: KubeFlags & { timeout: number }) =>
      drain(await openKube(flags, signal), name, flags.timeout),
    );
}
