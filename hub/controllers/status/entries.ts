import { type AggregatedStatus, type BindingStatus, CLUSTER_IN_MESSAGE } from "../../../kube/api/binding.ts";
import { AWAITING_AGENT } from "../../../kube/api/keys.ts";
import { MAX_MESSAGE_LENGTH } from "../../../kube/meta/conditions.ts";
import { truncate } from "../../../kube/meta/errors.ts";

/**
 * A binding must fit in etcd however many clusters it has. What a member reports is in its Work too, which is where
 * the API reads it, so the binding can do without. Why the hub has not written a Work is stored nowhere else.
 */

export interface Listed {
  readonly entry: AggregatedStatus;
  /** The entry's message is the hub's own: it cannot bring the Work up to date. */
  readonly isBlocked?: boolean;
}

type Entries = Pick<BindingStatus, "aggregatedStatus" | "omittedClusters" | "blocked">;

const MAX_BYTES = 512 * 1024;
const MAX_BLOCKED_MESSAGE_BYTES = 128 * 1024;
/** The keys and brackets around one message of `blocked`. */
const GROUP_BYTES = 32;
const OTHER_REASON = "the hub cannot bring its Work up to date, and the binding has no room for the reason";

const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/** Every blocked cluster, under its message. The most widespread messages get the room. */
function groupBlocked(entries: readonly AggregatedStatus[]): NonNullable<Entries["blocked"]> {
  const alike = Map.groupBy(entries, ({ clusterName, appliedMessage = "" }) =>
    truncate(appliedMessage, MAX_MESSAGE_LENGTH).replaceAll(clusterName, CLUSTER_IN_MESSAGE),
  );
  let room = MAX_BLOCKED_MESSAGE_BYTES;
  const told = Map.groupBy(
    [...alike].sort(([, a], [, b]) => b.length - a.length),
    ([message]) => {
      room -= bytesOf(message) + GROUP_BYTES;
      return room >= 0 ? message : OTHER_REASON;
    },
  );
  return Array.from(told, ([message, groups]) => ({
    message,
    clusters: groups.flatMap(([, own]) => own.map(({ clusterName }) => clusterName)),
  }));
}

/** Lower is worse. */
function rankOf({ applied, appliedMessage, health }: AggregatedStatus): number {
  if (!applied && appliedMessage !== AWAITING_AGENT) return 0;
  if (health === "Unhealthy") return 1;
  return applied && health === "Healthy" ? 3 : 2;
}

/** All entries as they are, if they fit. Else members' own statuses go first, and then the best off among the clusters. */
export function entriesWithinLimit(targets: readonly Listed[]): Entries {
  const whole = { omittedClusters: undefined, blocked: undefined };
  const entries = targets.map(({ entry }) => entry);
  if (bytesOf(entries) <= MAX_BYTES) return { ...whole, aggregatedStatus: entries };
  const brief = entries.map(({ status: _, ...rest }) => rest);
  if (bytesOf(brief) <= MAX_BYTES) return { ...whole, aggregatedStatus: brief };

  const blocked = groupBlocked(targets.flatMap(({ entry, isBlocked }) => (isBlocked ? entry : [])));
  let room = MAX_BYTES - bytesOf(blocked);
  const kept = new Set(
    brief
      .toSorted((a, b) => rankOf(a) - rankOf(b))
      .filter((entry) => {
        room -= bytesOf(entry) + 1;
        return room >= 0;
      }),
  );
  return {
    aggregatedStatus: brief.filter((entry) => kept.has(entry)),
    omittedClusters: brief.length - kept.size,
    blocked: blocked.length > 0 ? blocked : undefined,
  };
}
