import type { Listed, Member, Status } from "./client.ts";

/** A member with a status runs etcd. One that neither has a status nor is empty did not answer, and may have data. */
export interface Seen extends Member {
  readonly status?: Status;
  readonly isEmpty: boolean;
}

export interface Survey {
  /** In the order of their pods. */
  readonly members: readonly Seen[];
  /** The first pod is still the one of the single layout, whose etcd no peer can reach. */
  readonly isFirstSingle: boolean;
  /** The cluster's record, as its leader has it. Absent while no leader answers. */
  readonly listed?: readonly Listed[];
}

export type Step =
  | { readonly action: "none" }
  | { readonly action: "wait"; readonly reason: string }
  | { readonly action: "replace-pod" | "found" | "join"; readonly member: Member }
  | { readonly action: "readdress" | "remove" | "promote"; readonly member: Member; readonly id: string };

/**
 * The next step towards a cluster in which every member votes.
 *
 * A cluster is founded only when every member says that it is empty. Otherwise an empty one joins as a learner, and
 * gets its vote once it has the data. So empty members can neither outvote nor replace one that has data.
 */
export function planMembership({ members, isFirstSingle, listed }: Survey): Step {
  const wait = (reason: string): Step => ({ action: "wait", reason });
  const [first] = members;
  if (!first) return { action: "none" };
  const empty = members.filter(({ isEmpty }) => isEmpty);

  // The StatefulSet would replace it only after the others are ready, and they cannot join before it is replaced.
  if (isFirstSingle && empty.length > 0) return { action: "replace-pod", member: first };
  if (empty.length === members.length) return { action: "found", member: first };
  if (new Set(members.flatMap(({ status }) => status?.clusterId ?? [])).size > 1) {
    return wait("the members' volumes hold different etcd clusters");
  }
  if (!listed) return wait("no member of etcd leads");
  if (members.length === 1) return { action: "none" };

  const recordOf = (member: Member): Listed | undefined =>
    listed.find((each) => each.peerURLs.includes(member.peerUrl));
  // The single layout has its loopback address on record.
  const [only] = listed;
  if (only && listed.length === 1 && first.status?.isLeader && !recordOf(first)) {
    return { action: "readdress", member: first, id: only.ID };
  }
  for (const member of empty) {
    const record = recordOf(member);
    if (record) return { action: "remove", member, id: record.ID };
  }
  // etcd takes one learner at a time, and refuses to promote one that is behind.
  for (const member of members) {
    const record = recordOf(member);
    if (record?.isLearner) return { action: "promote", member, id: record.ID };
  }
  if (empty[0]) return { action: "join", member: empty[0] };

  const absent = members.filter((member) => !member.status?.hasLeader || !recordOf(member));
  return absent.length > 0 ? wait(`etcd lacks ${absent.map(({ name }) => name).join(" and ")}`) : { action: "none" };
}

/** The `--initial-cluster` of a member that joins, which must have exactly the members on record. */
export function initialCluster(members: readonly Member[], listed: readonly Listed[]): string {
  const nameOf = (url: string): string | undefined => members.find(({ peerUrl }) => peerUrl === url)?.name;
  return listed.flatMap(({ ID, peerURLs }) => peerURLs.map((url) => `${nameOf(url) ?? ID}=${url}`)).join(",");
}
