import type { Command } from "commander";
import { isBundle } from "../../../kube/api/bundle.ts";
import { durationOption } from "../../../kube/program/flags.ts";
import { printable, shellWord } from "../../../kube/program/terminal.ts";
import type { ObjectRef } from "../../index.ts";
import { type Hub, type HubFlags, hasCode, openHub } from "../connection.ts";
import { notPlaced, rolloutFailed, timedOut } from "../conventions.ts";
import { type FileFlags, filenameOption, loadSources } from "../manifests/manifests.ts";
import { asData, outputOption, printLines, serialise } from "../output.ts";
import { resolveRef, typedName } from "../refs.ts";
import { hasFailed, styleFor, titleOf } from "../text.ts";
import { type Goal, verify, type WaitFlags, wait } from "../wait.ts";
import { watchEndings } from "./expiry.ts";
import { mapFew, refsInFiles, refsMatching } from "./selection.ts";
import { APP_LAYOUT, isReady, type View, WORKLOAD_LAYOUT } from "./tree.ts";

interface StatusFlags extends HubFlags, FileFlags, WaitFlags {
  readonly selector?: string;
  readonly all?: boolean;
  readonly wait?: boolean;
}

function ignoreNotFound(error: unknown): undefined {
  if (!hasCode(error, "NOT_FOUND")) throw error;
}

/** Why waiting is of no use: its rollout, or the one that is to bring it, has stopped short, or a Job or a hook has failed. */
function failureOf({ ref, workload, explanation }: View): string | undefined {
  if (hasFailed(workload?.rollout)) return workload?.rollout?.message || "its rollout failed";
  const held = workload?.rollout ? undefined : workload?.conditions.find(({ type }) => type === "RolledOut");
  if (held && ["RolledBack", "ProgressDeadlineExceeded"].includes(held.reason)) return held.message;
  // A Bundle's failed hook may be an earlier revision's, in a cluster that the present one has yet to reach.
  return isBundle(ref) && explanation ? explanation.failure : workload?.failure;
}

/** A workload that reads as ready, or as failed, may be so for an older template. A missing one may be on its way. */
async function look(hub: Hub, ref: ObjectRef, mustVerify: boolean, signal: AbortSignal): Promise<View> {
  const read = async (): Promise<View> => {
    const answer = await hub.api.getWorkload({ ref, orLeaving: true }, { signal }).catch(ignoreNotFound);
    return { ref, workload: answer?.workload, remains: answer?.leaving };
  };
  const view = await read();
  const isRefused =
    isBundle(ref) && view.workload?.conditions.some(({ type, status }) => type === "Scheduled" && status === "False");
  if (view.workload && !view.workload.ready && !failureOf(view) && !isRefused) return view;
  try {
    const explanation = await verify(hub, ref, mustVerify, signal);
    return explanation ? { ...(await read()), explanation } : view;
  } catch (error) {
    if (view.remains?.length && hasCode(error, "NOT_FOUND")) return { ...view, isDeleted: true };
    throw error;
  }
}

/**
 * As in `kubectl wait`, a workload that has been ready is not looked at again. A Job that expires during a wait is
 * judged by how it ended.
 */
async function looker(
  hub: Hub,
  refs: readonly ObjectRef[],
  isWaiting: boolean,
): Promise<Goal<readonly View[]>["look"]> {
  const endingOf = await watchEndings(hub, isWaiting ? refs : []);
  const ready = new Map<ObjectRef, View>();
  const lookAt = async (ref: ObjectRef, signal: AbortSignal): Promise<View> => {
    try {
      const view = await look(hub, ref, isWaiting, signal);
      const expired = view.isDeleted && endingOf(ref);
      return expired ? { ref, expired } : view;
    } catch (error) {
      const expired = hasCode(error, "NOT_FOUND") && endingOf(ref);
      if (!expired) throw error;
      return { ref, expired };
    }
  };
  return (signal) =>
    mapFew(refs, async (ref) => {
      const view = ready.get(ref) ?? (await lookAt(ref, signal));
      if (isReady(view)) ready.set(ref, view);
      return view;
    });
}

const isFailed = (view: View): boolean =>
  view.expired === "Failed" || Boolean(view.explanation?.failure || (failureOf(view) && !view.explanation?.pending));

const hasEnded = (view: View): boolean => !isReady(view) && (isFailed(view) || Boolean(view.isDeleted));

/** Throws what the exit code has to say of one workload. */
function judge(view: View, hasWaited: boolean): void {
  const { ref } = view;
  const scope = ref.namespace && ` -n ${shellWord(ref.namespace)}`;
  const hint = `see: towline explain ${shellWord(typedName(ref))}${scope}`;
  if (view.expired === "Complete") return;
  if (view.expired) throw rolloutFailed(`${titleOf(ref)}: it failed, and has since expired`);
  if (view.isDeleted) {
    const clusters = view.remains?.map(({ cluster }) => cluster).join(", ");
    throw notPlaced(`${titleOf(ref)} is deleted on the hub, and has yet to leave ${clusters}`);
  }
  if (!view.workload && !(hasWaited && (view.explanation?.pending || isFailed(view)))) {
    throw notPlaced(`${titleOf(ref)} is not placed; ${hint}`);
  }
  if (!hasWaited || isReady(view)) return;
  if (isFailed(view)) throw rolloutFailed(`${titleOf(ref)}: ${failureOf(view)}`);
  throw timedOut(`timed out waiting for ${titleOf(ref)}; ${hint}`);
}

/** Shows the workloads, after any wait. One failure ends the wait for all. `isNamed` is for one given as TYPE/NAME. */
export async function report(
  hub: Hub,
  refs: readonly ObjectRef[],
  isNamed: boolean,
  flags: StatusFlags,
): Promise<void> {
  const { signal } = hub.kube;
  const hasWaited = Boolean(flags.wait);
  const lookAtAll = await looker(hub, refs, hasWaited);
  const isOver = (views: readonly View[]): boolean => views.every(isReady) || views.some(hasEnded);
  const layout = isNamed ? WORKLOAD_LAYOUT : APP_LAYOUT;
  const views = await (hasWaited ? wait({ look: lookAtAll, isOver, layout }, flags, signal) : lookAtAll(signal));
  if (flags.output) {
    const workloads = views.flatMap((view) => (view.workload ? { ...view.workload, ready: isReady(view) } : []));
    const items = await asData("Workload", workloads);
    for (const data of isNamed ? items : [{ items }]) console.log(serialise(data, flags.output));
  } else printLines(layout.tree(views, styleFor()));
  for (const view of [...views.filter(hasEnded), ...views]) judge(view, hasWaited);
}

/** What a selector matches, less what no policy places or is about to. */
async function selected(hub: Hub, flags: StatusFlags, signal: AbortSignal): Promise<ObjectRef[]> {
  const { bound, unbound } = await refsMatching(hub, flags.selector ?? "");
  const arriving = await mapFew(unbound, async (ref) => {
    const view = await look(hub, ref, false, signal).catch(ignoreNotFound);
    if (view?.workload || view?.explanation?.pending) return [ref];
    // Every namespace holds objects that are meant to stay on the hub, but a label says that this one is of the app.
    if (flags.selector) console.error(printable(`${titleOf(ref)} is not placed, and is left out`));
    return [];
  });
  return [...bound, ...arriving.flat()];
}

async function status(args: readonly string[], flags: StatusFlags, signal: AbortSignal): Promise<void> {
  const { filename, selector, all } = flags;
  if ([args.length > 0, filename, selector, all].filter(Boolean).length !== 1) {
    throw new Error("give one of TYPE/NAME, -f, -l and --all");
  }
  const sources = filename && (await loadSources(flags, signal));
  const hub = await openHub(flags, signal);
  if (args.length > 0) return report(hub, [await resolveRef(hub.kube, hub.namespace, args)], true, flags);
  const refs = sources ? await refsInFiles(hub, sources) : await selected(hub, flags, signal);
  if (refs.length > 0) return report(hub, refs, false, flags);
  throw notPlaced(sources ? "the files hold no template" : `no workload matches in the namespace ${hub.namespace}`);
}

export function addStatusCommand(program: Command, signal: AbortSignal): void {
  program
    .command("status")
    .description("show where a workload runs, and how it fares there")
    .argument("[workload...]", "TYPE/NAME or TYPE NAME, such as deploy/web")
    .addOption(filenameOption("the templates in a file, a folder, or - for standard input"))
    .option("-R, --recursive", "also read the folders in a folder")
    .option("-l, --selector <labels>", "the namespace's workloads that have these labels")
    .option("--all", "every workload in the namespace")
    .option("--wait", "show progress until it is ready in every cluster")
    .addOption(durationOption("--timeout", "how long to wait; implies --wait", "5m").implies({ wait: true }))
    .addOption(outputOption())
    .addHelpText(
      "after",
      "\nExit codes: 0 shown or, with --wait, ready; 1 error; 2 timed out; 3 missing or not placed; 4 a rollout, a Job or a hook failed.",
    )
    .action((args: string[], flags: StatusFlags) => status(args, flags, signal));
}
