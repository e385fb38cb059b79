// `towline exec` and `towline port-forward`: each finds a pod in the fleet, and leaves the rest to kubectl.

import type { Command } from "commander";
import { isBundle } from "../../../kube/api/bundle.ts";
import { FOOS } from "../../../kube/api/foo.ts";
import { groupKind } from "../../../kube/meta/objects.ts";
import { collectList } from "../../../kube/program/flags.ts";
import { printable } from "../../../kube/program/terminal.ts";
import { findPods, type InCluster, type ObjectRef, Subject } from "../../index.ts";
import { findAll } from "../../look.ts";
import { type Hub, type HubFlags, openHub } from "../connection.ts";
import { warn } from "../output.ts";
import { resolveRef, typedName } from "../refs.ts";
import { titleOf } from "../text.ts";
import { choosePod } from "./choose-pod.ts";
import { checkRoute, routeTo } from "./route.ts";
import { runKubectl } from "./run-kubectl.ts";

interface PodFlags extends HubFlags {
  readonly cluster?: string[];
  readonly container?: string;
  readonly stdin?: boolean;
  readonly tty?: boolean;
  readonly quiet?: boolean;
  readonly address?: string;
}

/** A Service is left to kubectl, which knows how its ports map to a pod's. */
const isService = (ref: ObjectRef): boolean => groupKind(ref) === "Service";

async function findTarget(hub: Hub, ref: ObjectRef, flags: PodFlags, signal: AbortSignal): Promise<InCluster> {
  if (isBundle(ref) || groupKind(ref) === groupKind(FOOS)) {
    throw new Error(`${titleOf(ref)} may hold several workloads: name one of them, such as deploy/web`);
  }
  const request = { ref, clusters: flags.cluster };
  const { items, failures } = isService(ref)
    ? await findAll(hub.api, { ...request, subject: Subject.SUBJECT_OBJECT }, { signal })
    : await findPods(hub.api, request, { signal });
  for (const { cluster, error } of failures) warn(`${cluster}: ${error}`);
  const chosen = isService(ref) ? items[0] : choosePod(items, flags.container);
  if (chosen) return chosen;
  const where = failures.length > 0 ? "the clusters that answered" : (flags.cluster?.join(", ") ?? "any cluster");
  const problem =
    items.length > 0 ? "has no running pod" : isService(ref) ? "is not delivered" : "has no delivered pod";
  const isPod = groupKind(ref) === "Pod";
  const advice = `towline ${isPod ? "get pods" : `explain ${typedName(ref)}`} -n ${ref.namespace}`;
  throw new Error(`${titleOf(ref)} ${problem} in ${where}; see \`${advice}\``);
}

/** `argsFor` gets the `TYPE/NAME` of what was found, and gives kubectl's arguments. */
async function runOn(
  workload: string,
  flags: PodFlags,
  argsFor: (target: string) => string[],
  signal: AbortSignal,
): Promise<void> {
  const hub = await openHub(flags, signal);
  // As in kubectl, a bare name is a pod's.
  const ref = await resolveRef(hub.kube, hub.namespace, workload.includes("/") ? [workload] : ["pod", workload]);
  const { cluster, object } = await findTarget(hub, ref, flags, signal);
  const target = `${isService(ref) ? "service" : "pod"}/${object.metadata.name}`;
  const route = await routeTo(hub, cluster, flags);
  await checkRoute(route, signal);
  hub.api.close();
  if (!flags.quiet) console.error(printable(`Using ${target} in cluster ${cluster}`));
  process.exitCode = await runKubectl(route, argsFor(target), signal);
}

/** Those of `flags` that are set, as kubectl takes them. */
function passed(flags: PodFlags, ...names: readonly (keyof PodFlags)[]): string[] {
  return names.flatMap((name) => (flags[name] === undefined ? [] : `--${name}=${flags[name]}`));
}

export function addExecCommands(program: Command, signal: AbortSignal): void {
  program
    .command("exec")
    .description("run a command in one of a workload's pods, with your kubectl")
    .usage("[options] <workload> -- <command...>")
    .argument("<workload>", "TYPE/NAME, such as deploy/web, or a pod's name")
    .argument("<command...>", "the command and its arguments")
    .option("--cluster <names>", "only a pod in these clusters", collectList)
    .option("-c, --container <name>", "container to enter (default: the pod's default container)")
    .option("-i, --stdin", "pass standard input to the command")
    .option("-t, --tty", "give the command a terminal")
    .option("-q, --quiet", "do not say which pod was chosen")
    .action((workload: string, command: string[], flags: PodFlags) => {
      const options = passed(flags, "container", "stdin", "tty", "quiet");
      return runOn(workload, flags, (target) => ["exec", ...options, target, "--", ...command], signal);
    });
  program
    .command("port-forward")
    .description("forward local ports to one of a workload's pods, with your kubectl")
    .argument("<workload>", "TYPE/NAME, such as deploy/web or svc/web, or a pod's name")
    .argument("<ports...>", "[LOCAL:]REMOTE, such as 8080:80, or :80 for any free local port")
    .option("--cluster <names>", "only a pod in these clusters", collectList)
    .option("--address <addresses>", "local addresses to listen on (default: localhost)")
    .action((workload: string, ports: string[], flags: PodFlags) =>
      runOn(workload, flags, (target) => ["port-forward", ...passed(flags, "address"), "--", target, ...ports], signal),
    );
}
