import { status as Code } from "@grpc/grpc-js";
import { type Command, Option } from "commander";
import { messageOf } from "../../kube/errors.ts";
import { parseDurationMs } from "../../kube/program/flags.ts";
import { ExitError } from "../../kube/program/run.ts";
import { shellWord } from "../../kube/program/terminal.ts";
import { pause } from "../../kube/timing.ts";
import type { ObjectRef } from "../../proto/towline/v1/status.ts";
import { type Hub, type HubFlags, hasCode, isPassing, openHub, unary } from "./connection.ts";
import { Exit } from "./exit-codes.ts";
import { DATA_FORMATS, type DataFormat, outputOption, printLines, serialise } from "./output.ts";
import { lineByLine, type Progress, redrawn } from "./progress.ts";
import { resolveRef, typedName } from "./refs.ts";
import { isTerminal, styleFor } from "./style.ts";
import { isReady, treeOf, type View } from "./tree.ts";
import { titleOf } from "./words.ts";

interface StatusFlags extends HubFlags {
  readonly wait?: boolean;
  readonly timeout: number;
  readonly output?: DataFormat;
}

const POLL_MS = 400;
/** The hub learns of a kind a moment after its CRD is applied, and until then finds no object of it. */
const MISSING_GRACE_MS = 5_000;

const tolerating =
  (...codes: readonly Code[]) =>
  (error: unknown): undefined => {
    if (!hasCode(error, ...codes)) throw error;
  };

/**
 * A workload that reads as ready may be so for an older template, and a missing one may be on its way. Only Explain
 * can tell, and the workload is read again after it, so that it is at least as new as that answer.
 */
async function look(
  { status, inspect }: Hub,
  ref: ObjectRef,
  mustConfirm: boolean,
  signal: AbortSignal,
): Promise<View> {
  const read = async (): Promise<View["workload"]> =>
    (await unary(status, status.getWorkload, { ref }, signal).catch(tolerating(Code.NOT_FOUND)))?.workload;
  const workload = await read();
  if (workload && !workload.ready) return { ref, workload };
  const explanation = await unary(inspect, inspect.explain, { ref }, signal).catch((error: unknown) => {
    if (hasCode(error, Code.NOT_FOUND)) throw new ExitError(Exit.notPlaced, messageOf(error), { cause: error });
    if (mustConfirm || !hasCode(error, Code.PERMISSION_DENIED)) throw error;
    return undefined;
  });
  return { ref, explanation, workload: explanation ? await read() : workload };
}

/** Resolves to the last view, once that is ready or the time is up. Rejects if the hub is then not answering. */
async function wait(hub: Hub, ref: ObjectRef, timeoutMs: number, progress: Progress, stop: AbortSignal): Promise<View> {
  const started = Date.now();
  const deadline = started + timeoutMs;
  let view: View | undefined;
  for (;;) {
    // A hub that hangs may not hold the wait long past its deadline, but even the last look gets time to finish.
    const limit = AbortSignal.timeout(Math.min(Math.max(deadline - Date.now(), 5_000), 60_000));
    try {
      view = await look(hub, ref, true, AbortSignal.any([stop, limit]));
      if (isReady(view) || Date.now() >= deadline) return view;
      progress.show(view);
    } catch (error) {
      const mayAppear = hasCode(error, Code.NOT_FOUND) && Date.now() < started + MISSING_GRACE_MS;
      if (stop.aborted || !(limit.aborted || mayAppear || isPassing(error))) throw error;
      const cause = limit.aborted ? new Error("the hub did not answer in time") : error;
      if (Date.now() >= deadline) throw cause;
      progress.show(view, `Retrying: ${messageOf(cause)}`);
    }
    await pause(Math.min(POLL_MS, deadline - Date.now()), stop);
  }
}

async function status(args: readonly string[], flags: StatusFlags, signal: AbortSignal): Promise<void> {
  const hub = await openHub(flags, signal);
  const ref = await resolveRef(hub.kube, hub.namespace, args);
  const out = flags.output ? process.stderr : process.stdout;
  const progress = isTerminal(out) ? redrawn(out, styleFor(out)) : lineByLine(out);
  const view = flags.wait
    ? await wait(hub, ref, flags.timeout, progress, signal).finally(progress.end)
    : await look(hub, ref, false, signal);
  if (!flags.output) printLines(treeOf(view, styleFor()));
  else if (view.workload) console.log(serialise({ ...view.workload, ready: isReady(view) }, flags.output));

  const scope = ref.namespace && ` -n ${shellWord(ref.namespace)}`;
  const hint = `see: towline explain ${shellWord(typedName(ref))}${scope}`;
  if (!view.workload && !(flags.wait && view.explanation?.pending)) {
    throw new ExitError(Exit.notPlaced, `${titleOf(ref)} is not placed; ${hint}`);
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
    .addOption(
      new Option("--timeout <duration>", "how long to wait; implies --wait")
        .argParser(parseDurationMs)
        .default(parseDurationMs("5m"), "5m")
        .implies({ wait: true }),
    )
    .addOption(outputOption(...DATA_FORMATS))
    .addHelpText(
      "after",
      "\nExit codes: 0 shown or, with --wait, ready; 1 error; 2 timed out; 3 missing or not placed.",
    )
    .action((args: string[], _options: unknown, command: Command) => status(args, command.optsWithGlobals(), signal));
}
