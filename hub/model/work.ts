import { Annotation, Label } from "../../kube/api/keys.ts";
import type { Health } from "../../kube/api/schema.ts";
import type { WorkSpec, WorkStatus } from "../../kube/api/work.ts";
import { findCondition, isTrue } from "../../kube/conditions.ts";
import { parseJson } from "../../kube/json.ts";
import type { ObjectMeta, StringMap } from "../../kube/objects.ts";

/** A Work as the hub keeps it. The spec stays text: it is small that way, and ready to send. */
export interface WorkEntry {
  readonly metadata: ObjectMeta;
  readonly specJson: string;
  readonly specHash: string;
  readonly status: WorkStatus | undefined;
  /** Why its deletion is no order to its agent. */
  readonly doubt?: "unchecked" | "accident" | undefined;
}

/** A Work as its owner wants it. An annotation that is undefined must be absent; other keys are left alone. */
export interface WorkDraft {
  readonly spec: WorkSpec;
  readonly specHash: string;
  readonly labels: StringMap;
  readonly annotations: Readonly<Record<string, string | undefined>>;
}

export function isUpToDate(work: WorkEntry, draft: WorkDraft): boolean {
  const { labels, annotations } = work.metadata;
  return (
    work.specHash === draft.specHash &&
    Object.entries(draft.labels).every(([key, value]) => labels?.[key] === value) &&
    Object.entries(draft.annotations).every(([key, value]) => annotations?.[key] === value)
  );
}

export function specOf(work: WorkEntry): WorkSpec {
  return parseJson(work.specJson);
}

/** The identity of the template that a Work was rendered from. A hand-written Work has none. */
export function templateOf(work: Pick<WorkEntry, "metadata">): string | undefined {
  return work.metadata.annotations?.[Annotation.template];
}

/** Whether the Work's status speaks of its present spec. */
export function isReported(work: WorkEntry): boolean {
  return findCondition(work.status?.conditions, "Applied")?.observedGeneration === work.metadata.generation;
}

/** Such a Work only records something. It is never sent to its cluster, so nothing waits for its agent. */
export function isSuppressed({ metadata }: WorkEntry): boolean {
  return metadata.labels?.[Label.instruction] === "suppressed";
}

/** How a template's copy fares. Unknown until the member has applied the Work as it is now, and seen the result. */
export function reportedHealth(work: WorkEntry | undefined): Health {
  if (!work || work.metadata.deletionTimestamp || !isReported(work)) return "Unknown";
  const [manifest] = work.status?.manifestStatuses ?? [];
  return (isTrue(work.status?.conditions, "Applied") && manifest?.observed !== false && manifest?.health) || "Unknown";
}
