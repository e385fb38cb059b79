import type { Command } from "commander";
import { hasStatus, messageOf } from "../../../kube/meta/errors.ts";
import { ExitError } from "../../../kube/program/run.ts";
import { type HubFlags, openHub } from "../connection.ts";
import { isDataFormat, outputOption, serialise, warn } from "../output.ts";
import { checkRoute, type Route, routeTo, wholeKubeconfig } from "./route.ts";
import { runKubectl } from "./run-kubectl.ts";

interface ClusterFlags extends HubFlags {
  readonly cluster: string;
  readonly output?: string;
}

/** The first of kubectl's own flags that would send it to another cluster. What follows `--` is a container's. */
export function divertingFlag(args: readonly string[]): string | undefined {
  const own = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  return own.map((arg) => /^(--(kubeconfig|context|cluster|server)(?==|$)|-s)/.exec(arg)?.[0]).find(Boolean);
}

async function checkedRoute(args: readonly string[], flags: ClusterFlags, signal: AbortSignal): Promise<Route> {
  const flag = divertingFlag(args);
  if (flag) {
    throw new Error(`${flag} would send kubectl elsewhere than ${flags.cluster}; towline's own flags go before the --`);
  }
  const route = await routeTo(await openHub(flags, signal), flags.cluster, flags);
  await checkRoute(route, signal);
  return route;
}

async function kubectl(args: readonly string[], flags: ClusterFlags, signal: AbortSignal): Promise<void> {
  const route = await checkedRoute(args, flags, signal).catch((cause: unknown) => {
    // From `kubectl diff`, 1 means "it differs".
    throw args.includes("diff") ? new ExitError(2, messageOf(cause)) : cause;
  });
  process.exitCode = await runKubectl(route, args, signal);
}

async function printKubeconfig(flags: ClusterFlags, signal: AbortSignal): Promise<void> {
  const route = await routeTo(await openHub(flags, signal), flags.cluster, flags);
  await checkRoute(route, signal).catch((error: unknown) => {
    // Any other refusal may be lifted later, and the same file then works.
    if (hasStatus(error, 404) || signal.aborted) throw error;
    warn(`this kubeconfig does not work now: ${messageOf(error)}`);
  });
  console.log(serialise(wholeKubeconfig(route), isDataFormat(flags.output) ? flags.output : "yaml"));
}

export function addKubectlCommands(program: Command, signal: AbortSignal): void {
  program
    .command("kubectl")
    .description("run your kubectl on one member, through the hub")
    .usage("--cluster <name> [options] -- <args...>")
    .argument("<args...>", "kubectl's arguments, such as: get pods -A")
    .requiredOption("--cluster <name>", "the member")
    .action((args: string[], flags: ClusterFlags) => kubectl(args, flags, signal));
  program
    .command("kubeconfig")
    .summary("print a kubeconfig that reaches one member through the hub")
    .description("Print a kubeconfig that reaches one member through the hub. It holds your credentials for the hub.")
    .requiredOption("--cluster <name>", "the member")
    .addOption(outputOption())
    .action((flags: ClusterFlags) => printKubeconfig(flags, signal));
}
