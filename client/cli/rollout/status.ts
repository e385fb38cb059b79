import { type Command, Option } from "commander";
import { causeOf, hasStatus } from "../../../kube/meta/errors.ts";
import { durationOption } from "../../../kube/program/flags.ts";
import { type ObjectRef, TowlineError } from "../../index.ts";
import { type Hub, type HubFlags, openHub } from "../connection.ts";
import { rolloutFailed, timedOut } from "../conventions.ts";
import { outputOption, printLines, serialise } from "../output.ts";
import { resolveRef } from "../refs.ts";
import { styleFor, titleOf } from "../text.ts";
import { verify, type WaitFlags, wait } from "../wait.ts";
import { findRollout, noRollout, type StartedRollout } from "./record.ts";
import { isOutdated, ROLLOUT_LAYOUT, type RolloutView, resultOf } from "./view.ts";

interface StatusFlags extends HubFlags, WaitFlags {
  readonly watch: "true" | "false";
}

/** A policy that was applied just now takes a moment to reach the hub's caches. */
const POLICY_GRACE_MS = 2_000;

const isMissing = ({ rollout, explanation }: RolloutView): boolean => !rollout && !explanation?.pending;

/** Whether the API server was out of reach, or unwell. */
const mayPass = (error: unknown): boolean => !causeOf(error, TowlineError) && !hasStatus(error, 400, 401, 403, 404);

function looker(hub: Hub, ref: ObjectRef, mustVerify: boolean): (signal: AbortSignal) => Promise<RolloutView> {
  let rollout: StartedRollout | undefined;
  return async (signal) => {
    const kube = hub.kube.until(signal);
    rollout = await findRollout(kube, ref, rollout);
    if (rollout && !resultOf({ ref, rollout })) return { ref, rollout };
    const explanation = await verify(hub, ref, mustVerify, signal);
    rollout = await findRollout(kube, ref, rollout);
    return { ref, rollout, explanation };
  };
}

async function status(args: readonly string[], flags: StatusFlags, signal: AbortSignal): Promise<void> {
  const hub = await openHub(flags, signal);
  const ref = await resolveRef(hub.kube, hub.namespace, args);
  const isWatching = flags.watch === "true";
  const look = looker(hub, ref, isWatching);
  const graceEnds = Date.now() + POLICY_GRACE_MS;
  const isOver = (view: RolloutView): boolean => Boolean(resultOf(view)) || (isMissing(view) && Date.now() > graceEnds);
  const goal = { look, isOver, mayPass, layout: ROLLOUT_LAYOUT };
  const view = await (isWatching ? wait(goal, flags, signal) : look(signal));
  if (isMissing(view)) throw noRollout(ref);

  const stored = view.rollout?.status;
  printLines(
    flags.output
      ? [serialise({ ...stored, pending: isOutdated(view) }, flags.output)]
      : ROLLOUT_LAYOUT.tree(view, styleFor()),
  );
  const result = resultOf(view);
  if (result === "failed") throw rolloutFailed(`${titleOf(ref)}: ${stored?.message}`);
  if (isWatching && !result) {
    throw timedOut(`timed out waiting for the rollout of ${titleOf(ref)}; the hub goes on`);
  }
}

export function asRolloutStatus(command: Command, signal: AbortSignal): void {
  command
    .addOption(
      new Option("-w, --watch [boolean]", "wait for the rollout to end; --watch=false shows it once")
        .choices(["true", "false"])
        .preset("true")
        .default("true"),
    )
    .addOption(durationOption("--timeout", "how long to wait", "1h"))
    .addOption(outputOption())
    .addHelpText(
      "after",
      "\nExit codes: 0 complete; 1 error; 2 timed out; 3 missing; 4 rolled back, or paused past its deadline.",
    )
    .action((args: string[], flags: StatusFlags) => status(args, flags, signal));
}
