import type { Static } from "@sinclair/typebox";
import type { cause, causeGroup } from "./cause-schema.ts";

/** Why a workload's pods do not run. Agents find the causes, the hub groups them, and the command line prints them. */

/** These are stored, and scripts read them: never reword one. A newer agent may send others. */
export const CAUSE_REASONS = [
  "QuotaExceeded",
  "CreateRefused",
  "Unschedulable",
  "SchedulingGated",
  "UnboundClaim",
  "MissingConfig",
  "VolumeFailed",
  "ImagePull",
  "CannotStart",
  "OutOfMemory",
  "CrashLoop",
  "ProbeFailed",
  "PodFailed",
] as const;
export type CauseReason = (typeof CAUSE_REASONS)[number];

/** For one object, and for one workload in all its clusters. */
export const MAX_CAUSES = 5;
export const MAX_CAUSE_LENGTH = 300;
export const MAX_NAMED_CLUSTERS = 5;

export type Cause = Static<typeof cause>;
export type CauseGroup = Static<typeof causeGroup>;

/** `CrashLoop: container web exits with code 1 (3 pods)` */
export function describeCause({ reason, message, count, object }: Cause & Pick<CauseGroup, "object">): string {
  return `${object ? `${object}: ` : ""}${reason}: ${message} (${count} ${count === 1 ? "pod" : "pods"})`;
}

/** `east, west: CrashLoop: container web exits with code 1 (6 pods)` */
export function describeGroup(group: CauseGroup): string {
  const named = group.clusters.slice(0, MAX_NAMED_CLUSTERS);
  const more = group.clusterCount - named.length;
  return `${named.join(", ")}${more > 0 ? ` and ${more} more` : ""}: ${describeCause(group)}`;
}
