// A Job with a time to live is deleted from the hub once it has finished, perhaps between two looks of a wait.

import { JOBS } from "../../../kube/client/builtin.ts";
import { listAll } from "../../../kube/client/listing.ts";
import { hasStatus } from "../../../kube/meta/errors.ts";
import { dig } from "../../../kube/meta/json.ts";
import { groupKind, keyOf, type Manifest } from "../../../kube/meta/objects.ts";
import { pause } from "../../../kube/meta/timing.ts";
import type { ObjectRef } from "../../index.ts";
import type { Hub } from "../connection.ts";
import { interpreter } from "../conventions.ts";

export type Ending = "Complete" | "Failed";

const RETRY_MS = 1_000;

const isJob = (ref: ObjectRef): boolean => groupKind(ref) === groupKind(JOBS);

/** Watches the Jobs among `refs` until the program ends. The answer tells how one that expires has ended, if it has. */
export async function watchEndings(
  { kube }: Hub,
  refs: readonly ObjectRef[],
): Promise<(ref: ObjectRef) => Ending | undefined> {
  const endings = new Map<string, Ending>();
  const note = (job: Manifest): void => {
    const state =
      dig(job, "spec", "ttlSecondsAfterFinished") !== undefined && interpreter.rulesOf(JOBS).runState?.(job.status);
    if (state === "Complete" || state === "Failed") endings.set(keyOf(job.metadata), state);
    else endings.delete(keyOf(job.metadata));
  };
  /** Resolves to the version from which to watch. */
  const list = async (namespace: string): Promise<string> => (await listAll(kube, JOBS, { namespace }, note)).version;
  const follow = async (namespace: string, listed: string | undefined): Promise<void> => {
    for (let from = listed; !kube.signal.aborted; from = undefined) {
      try {
        const resourceVersion = from ?? (await list(namespace));
        await kube.watch(JOBS, { namespace, resourceVersion, timeoutSeconds: 300 }, ({ type, object }) => {
          if (type !== "BOOKMARK") note(object);
        });
      } catch (error) {
        if (hasStatus(error, 403)) return;
        await pause(RETRY_MS, kube.signal).catch(() => {});
      }
    }
  };
  const jobs = refs.filter(isJob);
  // The list comes before the first look, so that no ending falls between the two.
  for (const namespace of new Set(jobs.map((ref) => ref.namespace)))
    void follow(namespace, await list(namespace).catch(() => undefined));
  return (ref) => (isJob(ref) ? endings.get(keyOf(ref)) : undefined);
}
