import type { Status } from "./client.ts";
import type { Seen } from "./membership.ts";

/** A defragmentation stalls its member, so it must win back at least this share of the quota. */
const WORTHWHILE = 0.05;
/** From this share of the quota on, any worthwhile gain is taken. The chart's alert comes later, at 0.8. */
const CROWDED = 0.7;
/** Writes resume only below this share, or the first of them would fill etcd again. */
const ROOMY = 0.95;

/** The members to defragment, one after another. The leader is last, as its stall holds up every write. */
export function planDefragmentation(members: readonly Seen[], quotaBytes: number, isFull: boolean): Seen[] {
  // With one member away, the stall of another would stop the cluster. A full one has stopped already.
  if (!isFull && members.some(({ status }) => !status?.hasLeader || status.isLearner)) return [];
  const isDue = ({ sizeBytes, usedBytes }: Status): boolean => {
    const freeBytes = sizeBytes - usedBytes;
    if (isFull && sizeBytes >= quotaBytes * ROOMY && usedBytes < quotaBytes * (ROOMY - 0.01)) return true;
    return freeBytes >= quotaBytes * WORTHWHILE && (freeBytes >= usedBytes || sizeBytes >= quotaBytes * CROWDED);
  };
  return members
    .filter(({ status }) => status && !status.isLearner && isDue(status))
    .sort((a, b) => Number(a.status?.isLeader) - Number(b.status?.isLeader));
}

/** Whether a full etcd may take writes again. */
export function hasRoom(members: readonly Seen[], quotaBytes: number): boolean {
  const sizes = members.flatMap(({ status }) => status?.sizeBytes ?? []);
  return sizes.length > 0 && sizes.every((sizeBytes) => sizeBytes < quotaBytes * ROOMY);
}
