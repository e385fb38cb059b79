import { hashJson } from "../../kube/meta/json.ts";
import type { Live, Observation } from "../observe/live.ts";
import type { Run } from "../store/record.ts";
import type { Wanted } from "./wanted.ts";

/** Tells a Job that its cluster removed after it had finished, and that must stay away, from one that was deleted. */

/** What to remember of our own object. Nothing, if it would be made again once it had gone. */
export function runOf(live: Live, wanted: Wanted, previous: Run | undefined): Run | undefined {
  const { expiry, health, status, metadata, revision } = live;
  if (!expiry || (metadata.deletionTimestamp && !expiry.finished)) return undefined;
  const specHash = revision?.hash === wanted.hash ? hashJson(wanted.manifest.spec) : previous?.specHash;
  return specHash === undefined ? undefined : { ...expiry, specHash, health, status };
}

/**
 * For an object that has gone or is going: its run, if that is over and the manifest asks for no other. `last` is the
 * object as it went, where we saw that. Where we did not, it counts as having expired if it has had the time to:
 * running a migration twice is worse than reporting that its outcome is unknown.
 */
export function endedRun(
  wanted: Wanted,
  recorded: Run | undefined,
  last: Live | undefined,
  nowMs: number = Date.now(),
): Run | undefined {
  const run = last ? runOf(last, wanted, recorded) : recorded;
  if (!run || run.specHash !== hashJson(wanted.manifest.spec)) return undefined;
  return run.finished || (!last && run.earliestMs !== undefined && run.earliestMs <= nowMs) ? run : undefined;
}

/** What is reported in place of an object whose run has ended. */
export function remainsOf({ finished, health, status }: Run): Observation {
  if (finished) return { health, status, observed: undefined };
  const { active: _, ready: __, terminating: ___, ...lasting } = status ?? {};
  return { health: "Unknown", status: lasting, observed: undefined };
}
