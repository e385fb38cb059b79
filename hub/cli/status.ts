import { status as Code } from "@grpc/grpc-js";
import type { Command } from "commander";
import { ExitError } from "../../kube/program/run.ts";
import { shellWord } from "../../kube/program/terminal.ts";
import type { ObjectRef } from "../../proto/towline/v1/status.ts";
import { type Hub, type HubFlags, hasCode, openHub, unary } from "./connection.ts";
import { Exit } from "./exit-codes.ts";
import { DATA_FORMATS, type DataFormat, outputOption, printLines, serialise } from "./output.ts";
import { progressOn } from "./progress.ts";
import { resolveRef, typedName } from "./refs.ts";
import { styleFor } from "./style.ts";
import { hasFailed, isReady, treeOf, type View, WORKLOAD_LAYOUT } from "./tree.ts";
import { confirm, timeoutOption, wait } from "./wait.ts";
import { titleOf } from "./words.ts";

interface StatusFlags extends HubFlags {
  readonly wait?: boolean;
  readonly timeout: number;
  readonly output?: DataFormat;
}

const tolerating =
  (...codes: readonly Code[]) =>
  (error: unknown): undefined => {
    if (!hasCode(error, ...codes)) throw error;
  };

/** Why waiting is of no use: a rollout has stopped short, or a Job has failed. */
function failureOf(workload: View["workload"]): string | undefined {
  return hasFailed(workload?.rollout) ? workload?.rollout?.message || "its rollout failed" : workload?.failure;
}

/** A workload that reads as ready, or as failed, may be so for an older template. A missing one may be on its way. */
async function look(hub: Hub, ref: ObjectRef, mustConfirm: boolean, signal: AbortSignal): Promise<View> {
  const { status } = hub;
  const read = async (): Promise<View["workload"]> =>
    (await unary(status, status.getWorkload, { ref }, signal).catch(tolerating(Code.NOT_FOUND)))?.workload;
  const workload = await read();
  if (workload && !workload.ready && !failureOf(workload)) return { ref, workload };
  const explanation = await confirm(hub, ref, mustConfirm, signal);
  return { ref, explanation, workload: explanation ? await read() : workload };
}

const isFailed = ({ workload, explanation }: View): boolean => Boolean(failureOf(workload)) && !explanation?.pending;

async function status(args: readonly string[], flags: StatusFlags, signal: AbortSignal): Promise<void> {
  const hub = await openHub(flags, signal);
  const ref = await resolveRef(hub.kube, hub.namespace, args);
  const progress = progressOn(flags.output ? process.stderr : process.stdout, WORKLOAD_LAYOUT);
  const goal = {
    look: (limit: AbortSignal) => look(hub, ref, true, limit),
    isOver: (view: View) => isReady(view) || isFailed(view),
  };
  const view = flags.wait
    ? await wait(goal, flags.timeout, progress, signal).finally(progress.end)
    : await look(hub, ref, false, signal);
  if (!flags.output) printLines(treeOf(view, styleFor()));
  else if (view.workload) console.log(serialise({ ...view.workload, ready: isReady(view) }, flags.output));

  const scope = ref.namespace && ` -n ${shellWord(ref.namespace)}`;
  const hint = `see: towline explain ${shellWord(typedName(ref))}${scope}`;
  if (!view.workload && !(flags.wait && view.explanation?.pending)) {
    throw new ExitError(Exit.notPlaced, `${titleOf(ref)} is not placed; ${hint}`);
  }
  if (flags.wait && isFailed(view)) {
    throw new ExitError(Exit.rolloutFailed, `${titleOf(ref)}: ${failureOf(view.workload)}`);
  }
  if (flags.wait && !isReady(view))
    throw new ExitError(Exit.timedOut, `timed out waiting for ${titleOf(ref)}; ${hint}`);
}

export function addStatusCommand(program: Command, signal: AbortSignal): void {
  program
    .command("status")
    .description("show where a workload runs, and how it fares there")
    .argument("<workload...>", "TYPE/NAME or TYPE NAME, such as deploy/web")
    .option("--wait", "show progress until it is ready in every cluster")
    .addOption(timeoutOption("how long to wait; implies --wait", "5m").implies({ wait: true }))
    .addOption(outputOption(...DATA_FORMATS))
    .addHelpText(
      "after",
      "\nExit codes: 0 shown or, with --wait, ready; 1 error; 2 timed out; 3 missing or not placed; 4 a rollout or a Job failed.",
    )
    .action((args: string[], _options: unknown, command: Command) => status(args, command.optsWithGlobals(), signal));
}
