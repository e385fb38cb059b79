import { Option } from "commander";
import { messageOf } from "../../kube/meta/errors.ts";
import { pause } from "../../kube/meta/timing.ts";
import { parseDurationMs } from "../../kube/program/flags.ts";
import { ExitError } from "../../kube/program/run.ts";
import type { ExplainResponse, ObjectRef } from "../index.ts";
import { explained, type Hub, hasCode, isTransient } from "./connection.ts";
import { Exit } from "./exit-codes.ts";
import type { Progress } from "./progress.ts";

export interface Goal<View> {
  look(signal: AbortSignal): Promise<View>;
  isOver(view: View): boolean;
  /** Which failures are worth another look, beside those of a hub that restarts. */
  mayPass?(error: unknown): boolean;
}

const POLL_MS = 400;
/** The hub learns of a kind a moment after its CRD is applied, and until then finds no object of it. */
const MISSING_GRACE_MS = 5_000;

export function timeoutOption(description: string, fallback: string): Option {
  return new Option("--timeout <duration>", description)
    .argParser(parseDurationMs)
    .default(parseDurationMs(fallback), fallback);
}

/**
 * What the hub reports may be about an older template. Only Explain can tell, so read the report again after it.
 * Undefined for a caller who may not ask, unless the answer is required.
 */
export function confirm(
  { api }: Hub,
  ref: ObjectRef,
  isRequired: boolean,
  signal: AbortSignal,
): Promise<ExplainResponse | undefined> {
  return api.explain({ ref }, { signal }).catch((error: unknown) => {
    if (hasCode(error, "NOT_FOUND")) throw new ExitError(Exit.notPlaced, messageOf(error), { cause: error });
    if (isRequired || !hasCode(error, "PERMISSION_DENIED")) throw error;
    return undefined;
  });
}

/** Resolves to the last view, once that ends the wait or the time is up. Rejects if the hub is then not answering. */
export async function wait<View>(
  { look, isOver, mayPass }: Goal<View>,
  timeoutMs: number,
  progress: Progress<View>,
  stop: AbortSignal,
): Promise<View> {
  const started = Date.now();
  const deadline = started + timeoutMs;
  let view: View | undefined;
  for (;;) {
    // A hub that hangs may not hold the wait long past its deadline, but even the last look gets time to finish.
    const limit = AbortSignal.timeout(Math.min(Math.max(deadline - Date.now(), 5_000), 60_000));
    try {
      view = await look(AbortSignal.any([stop, limit]));
      if (isOver(view) || Date.now() >= deadline) return view;
      progress.show(view);
    } catch (error) {
      const mayAppear = hasCode(error, "NOT_FOUND") && Date.now() < started + MISSING_GRACE_MS;
      if (stop.aborted || !(limit.aborted || mayAppear || isTransient(error) || mayPass?.(error))) throw error;
      const cause = limit.aborted ? new Error("the hub did not answer in time") : error;
      if (Date.now() >= deadline) throw cause;
      progress.show(view, `Retrying: ${messageOf(explained(cause))}`);
    }
    await pause(Math.min(POLL_MS, deadline - Date.now()), stop);
  }
}
