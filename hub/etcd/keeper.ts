import { messageOf } from "../../kube/meta/errors.ts";
import { pause } from "../../kube/meta/timing.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { ETCD_KEEPER_BUSY_MS, ETCD_KEEPER_IDLE_MS } from "../timings.ts";
import type { EtcdClient, Member } from "./client.ts";
import { initialCluster, planMembership, type Seen, type Step } from "./membership.ts";
import type { KeeperMetrics } from "./metrics.ts";
import { hasRoom, planDefragmentation } from "./space.ts";

/** What the keeper needs of the cluster that runs the members' pods. */
export interface Pods {
  isSingle(member: Member): Promise<boolean>;
  /** Has the pod made again from the present template, if it is still of the single layout. Its volume stays. */
  replace(member: Member): Promise<void>;
  /** Sets the flags with which the next empty member starts. A member that has data ignores them. */
  setInitialCluster(members: string, state: "new" | "existing"): Promise<void>;
}

export interface KeeperParts {
  readonly members: readonly Member[];
  readonly quotaBytes: number;
  readonly etcd: EtcdClient;
  /** A lone member needs none. */
  readonly pods?: Pods;
  readonly metrics: KeeperMetrics;
  readonly log: Logger;
}

const leaderOf = (members: readonly Seen[]): Seen | undefined => members.find(({ status }) => status?.isLeader);

/** Lets empty members in, and wins back room. It remembers nothing, and etcd runs on without it. */
export class Keeper {
  /** Why the cluster is not whole. Being full is no such reason, so that an upgrade can raise the quota. */
  problem: string | undefined = "starting";
  readonly #parts: KeeperParts;

  constructor(parts: KeeperParts) {
    this.#parts = parts;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { log } = this.#parts;
    for (let logged: string | undefined; !signal.aborted; ) {
      this.problem = await this.#keepMembers().catch(messageOf);
      const trouble = (await this.#keepRoom().catch(messageOf)) ?? this.problem;
      if (trouble !== logged && !signal.aborted) {
        if (trouble) log.warn({ problem: trouble }, "etcd needs attention");
        else log.info("etcd is whole, and has room");
      }
      logged = trouble;
      await pause(this.problem ? ETCD_KEEPER_BUSY_MS : ETCD_KEEPER_IDLE_MS, signal);
    }
  }

  async #survey(): Promise<Seen[]> {
    const { members, etcd, pods, metrics } = this.#parts;
    const seen = await Promise.all(
      members.map(async (member) => {
        const status = await etcd.status(member).catch(() => undefined);
        return { ...member, status, isEmpty: !status && pods !== undefined && (await etcd.isEmpty(member)) };
      }),
    );
    metrics.observe(seen);
    return seen;
  }

  async #keepMembers(): Promise<string | undefined> {
    const { etcd, pods, log } = this.#parts;
    const members = await this.#survey();
    const [first, leader] = [members[0], leaderOf(members)];
    const isFirstSingle = Boolean(first && members.some(({ isEmpty }) => isEmpty) && (await pods?.isSingle(first)));
    const step = planMembership({ members, isFirstSingle, listed: leader && (await etcd.members(leader)) });
    if (step.action === "none") return undefined;
    if (step.action === "wait") return step.reason;
    await this.#take(step, leader ?? step.member);
    if (step.action !== "replace-pod") log.info({ step: step.action, member: step.member.name }, "changed the members");
    return "the members are changing";
  }

  async #take(step: Extract<Step, { member: Member }>, leader: Member): Promise<unknown> {
    const { members, etcd, pods } = this.#parts;
    const { member } = step;
    switch (step.action) {
      case "replace-pod":
        return pods?.replace(member);
      case "found":
        await pods?.setInitialCluster(`${member.name}=${member.peerUrl}`, "new");
        return etcd.openGate(member);
      case "join": {
        const listed = await etcd.change(leader, "add", { peerURLs: [member.peerUrl], isLearner: true });
        await pods?.setInitialCluster(initialCluster(members, listed), "existing");
        return etcd.openGate(member);
      }
      case "readdress":
        return etcd.change(leader, "update", { ID: step.id, peerURLs: [member.peerUrl] });
      case "remove":
      case "promote":
        return etcd.change(leader, step.action, { ID: step.id });
    }
  }

  /** Resolves to a complaint if etcd stays full. */
  async #keepRoom(): Promise<string | undefined> {
    const { etcd, quotaBytes, metrics, log } = this.#parts;
    const members = await this.#survey();
    const leader = leaderOf(members);
    if (!leader?.status) return undefined;
    const alarms = await etcd.spaceAlarms(leader);
    const isFull = alarms.length > 0;
    metrics.full.set(Number(isFull));
    // The API server's own compaction begins with a write, which a full etcd refuses.
    if (isFull) await etcd.compact(leader, leader.status.revision);

    for (const member of planDefragmentation(isFull ? await this.#survey() : members, quotaBytes, isFull)) {
      await etcd.defragment(member);
      metrics.defragmentations.inc();
      log.info({ member: member.name, sizeBytesBefore: member.status?.sizeBytes }, "defragmented");
    }
    if (!isFull) return undefined;
    if (!hasRoom(await this.#survey(), quotaBytes)) return "etcd is full: raise bundled.etcd.quota, or delete objects";
    for (const alarm of alarms) await etcd.disarm(leader, alarm);
    metrics.full.set(0);
    log.info("etcd was full, and takes writes again");
    return undefined;
  }
}
