import type { ClusterStatus } from "../../../kube/api/cluster.ts";
import { awaitedUntilMs } from "../../model/returns.ts";
import { REPLICA_SILENCE_MS } from "../../timings.ts";

/** What the leader has heard of the other replicas, and so which of them it takes for dead. */
export class Liveness {
  readonly #heardAtMs = new Map<string, number>();
  /** By replica, until when its agents are waited for, since another replica has claimed one of its clusters. */
  readonly #movingUntilMs = new Map<string, number>();
  #listeningSinceMs: number;

  constructor(nowMs: number) {
    this.#listeningSinceMs = nowMs;
  }

  /** Silence says nothing while we cannot hear. */
  noteDeafness(nowMs: number): void {
    this.#listeningSinceMs = nowMs;
  }

  noteRenewal(replica: string, nowMs: number): void {
    this.#heardAtMs.set(replica, nowMs);
  }

  /** A new replica takes streams before it has a Lease, so naming itself in a Cluster is a sign of life too. */
  noteCluster(after: ClusterStatus | undefined, before: ClusterStatus | undefined, nowMs: number): void {
    for (const role of ["connection", "contender"] as const) {
      const [from, to] = [before?.[role]?.replica, after?.[role]?.replica];
      if (!to || to === from) continue;
      this.#heardAtMs.set(to, nowMs);
      if (from && role === "connection")
        this.#movingUntilMs.set(from, awaitedUntilMs(this.#silentSinceMs(from), nowMs));
    }
  }

  /** A large fleet takes long to move, so a silent replica is not dead while its clusters keep being claimed. */
  isDead(replica: string, nowMs: number): boolean {
    return nowMs > Math.max(this.#silentSinceMs(replica) + REPLICA_SILENCE_MS, this.#movingUntilMs.get(replica) ?? 0);
  }

  forgetDead(nowMs: number): void {
    for (const times of [this.#heardAtMs, this.#movingUntilMs]) {
      for (const replica of times.keys()) if (this.isDead(replica, nowMs)) times.delete(replica);
    }
  }

  #silentSinceMs(replica: string): number {
    return Math.max(this.#heardAtMs.get(replica) ?? 0, this.#listeningSinceMs);
  }
}
