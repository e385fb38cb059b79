import type { Cause, CauseReason } from "../../../kube/api/causes.ts";
import type { ObjectRef } from "../../../kube/meta/objects.ts";
import { CAUSE_GRACE_MS, CRASH_MEMORY_MS } from "../../timings.ts";

/** A workload that is not healthy, or was not a short while ago. */
export interface Suspect {
  readonly ref: ObjectRef;
  /** When its pods are first to be read. Undefined once they have been. */
  dueMs: number | undefined;
  causes: readonly Cause[];
  /** Set while it is healthy again. */
  readonly wellSinceMs?: number | undefined;
}

/** By identity. */
export type Suspects = ReadonlyMap<string, Suspect>;

/** A workload with one of these is often healthy for a moment between two failures. */
const RECURRING: readonly string[] = ["CrashLoop", "OutOfMemory", "ProbeFailed"] satisfies CauseReason[];

/** One Work's suspects, given those of its workloads that are not healthy now. */
export function nextSuspects(
  before: Suspects,
  unwell: ReadonlyMap<string, ObjectRef>,
  nowMs: number,
  graceMs: number = CAUSE_GRACE_MS,
): Suspects {
  const next = new Map<string, Suspect>();
  for (const [identity, suspect] of before) {
    const { ref, wellSinceMs = nowMs } = suspect;
    if (nowMs - wellSinceMs >= CRASH_MEMORY_MS) continue;
    const causes = suspect.causes.filter(({ reason }) => RECURRING.includes(reason));
    if (!unwell.has(identity)) {
      if (causes.length > 0) next.set(identity, { ref, causes, dueMs: undefined, wellSinceMs });
    } else if (suspect.wellSinceMs === undefined) next.set(identity, suspect);
    // The report of a relapse names its cause at once, which spares a second one.
    else next.set(identity, { ref, causes, dueMs: nowMs });
  }
  for (const [identity, ref] of unwell) {
    if (!next.has(identity)) next.set(identity, { ref, causes: [], dueMs: nowMs + graceMs });
  }
  return next;
}
