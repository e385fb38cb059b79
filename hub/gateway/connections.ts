import { status } from "@grpc/grpc-js";
import { CLUSTERS, type Cluster } from "../../kube/api/cluster.ts";
import { isTrue } from "../../kube/meta/conditions.ts";
import { isRejection, messageOf } from "../../kube/meta/errors.ts";
import { jsonEqual } from "../../kube/meta/json.ts";
import { latest } from "../../kube/runtime/cache.ts";
import { Controller, type Requeue } from "../../kube/runtime/controller.ts";
import {
  connectedStatus,
  contendedStatus,
  DUPLICATE,
  disconnectedStatus,
  duplicateStatus,
  UNREACHABLE,
  writeClusterStatus,
} from "../controllers/clusters/status.ts";
import { isRegistered } from "../pki/identity.ts";
import { revoked } from "../server/agent-auth.ts";
import { Refusal } from "../server/handlers.ts";
import type { Uses } from "../state/state.ts";
import {
  CONNECTION_RECHECK_MS,
  DUPLICATE_GRACE_MS,
  DUPLICATE_VERDICT_MS,
  RECONNECT_GRACE_MS,
  START_GRACE_MS,
} from "../timings.ts";
import { decideClaim, isDuplicate } from "./claim.ts";
import type { LinkWatch } from "./link-watch.ts";
import { ReturnWait } from "./return-wait.ts";
import type { Session } from "./session.ts";

export interface Stream {
  readonly session: Session;
  readonly link: LinkWatch;
  readonly instance: string;
  /** Whether its agent remembers having been called a duplicate. */
  readonly wasDuplicate: boolean;
  readonly isOpen: boolean;
  /** Whether it has been found fit to serve, which it is once the cache has caught up. */
  readonly isAdmitted: boolean;
  /** Whether the cache has caught up for this stream. If not, that is started, and the cluster is looked at again. */
  awaitCaches(): boolean;
  /** Makes it the cluster's one served stream. */
  serve(): void;
  end(why: unknown): void;
}

/** What this replica has timed for one cluster, on the monotonic clock. */
interface Times {
  /** When the last stream was claimed, when it ended, when the contender's ended, and since when there has been none. */
  claimedMs?: number;
  leftMs?: number;
  contenderLeftMs?: number;
  vacantMs?: number;
  /** How long after `leftMs` the agent may still come back unnoticed. */
  graceMs?: number;
  /** Since when this contender has been named, against this incumbent. */
  contest?: { readonly instance: string; readonly against: Stream | string | undefined; readonly sinceMs: number };
}

const DUPLICATE_REFUSAL = "this agent is a duplicate: another with the same credentials is connected; enrol it anew";

/**
 * Decides which of this replica's streams are served, and keeps each Cluster's `status.connection` and Ready condition
 * true to them. The stream that is served is the incumbent. claim.ts says when another may take its place.
 */
export class Connections {
  /** Where the other replicas reach this one. */
  address: string | undefined;
  readonly #hub: Uses<"clusters" | "replica">;
  readonly #streamsOf: (cluster: string) => readonly Stream[];
  readonly #times = new Map<string, Times>();
  /** Streams that waited while not yet called duplicates. Each is refused once, so that its agent learns why. */
  readonly #untold = new WeakSet<Stream>();
  readonly #controller: Controller;
  readonly #returns = new ReturnWait();

  constructor(hub: Uses<"clusters" | "replica">, streamsOf: (cluster: string) => readonly Stream[]) {
    this.#hub = hub;
    this.#streamsOf = streamsOf;
    const reconcile = (name: string): Promise<Requeue | undefined> => this.#reconcile(name);
    this.#controller = new Controller({ name: "cluster-connection", workers: 8, log: hub.log, reconcile });
  }

  run(): Promise<void> {
    const { client, clusters } = this.#hub;
    this.expectAgents();
    clusters.subscribe((after, before) => this.touch(latest(after, before).metadata.name), client.signal);
    return this.#controller.run(client.signal);
  }

  touch(cluster: string): void {
    this.#controller.add(cluster);
  }

  /** This replica has just started or was unable to serve, so no absent agent counts as lost for a while. */
  expectAgents(): void {
    this.#returns.begin(performance.now());
  }

  /** Ends the cluster's stream. It stays Ready while its agent finds another replica. */
  sendAway(cluster: string, why: Refusal): void {
    this.incumbentOf(cluster)?.end(why);
    const times = this.#timesOf(cluster);
    times.graceMs = Math.max(times.graceMs ?? 0, START_GRACE_MS);
  }

  closed(cluster: string, { isAdmitted, instance, link }: Stream): void {
    const times = this.#timesOf(cluster);
    if (isDuplicate(this.#hub.clusters.get(cluster)?.status, instance)) times.contenderLeftMs = performance.now();
    else if (isAdmitted) Object.assign(times, { leftMs: performance.now(), graceMs: link.graceMs });
    this.touch(cluster);
  }

  #timesOf(cluster: string): Times {
    const times = this.#times.get(cluster) ?? {};
    this.#times.set(cluster, times);
    return times;
  }

  /** Each step reads the cache afresh, which holds what the step before it wrote. */
  async #reconcile(name: string): Promise<Requeue | undefined> {
    const { clusters, replica } = this.#hub;
    const holder = clusters.get(name)?.status?.connection?.replica ?? replica;
    for (const { session, link, end } of this.#streamsOf(name)) {
      link.follow(clusters.get(name));
      if (!isRegistered(session.agent, clusters.get(name))) end(revoked(session.agent));
      else if (session.claimed && holder !== replica)
        end(new Refusal(status.ABORTED, "another hub replica has taken over"));
    }
    const times = this.#timesOf(name);
    const waits: boolean[] = [];
    const step = async (act: (cluster: Cluster) => Promise<boolean>): Promise<void> => {
      const cluster = clusters.get(name);
      if (cluster) waits.push(await act(cluster));
    };
    this.#time(name, times);
    for (const stream of this.#streamsOf(name)) await step((cluster) => this.#admit(cluster, stream, times));
    await step((cluster) => this.#reportIncumbent(cluster, times));
    await step((cluster) => this.#withdrawContender(cluster, times));
    if (!clusters.get(name)) this.#times.delete(name);
    if (!waits.includes(true)) return undefined;
    // Thousands may be awaited after a start. Until that wait ends, only a stream or a contender can bring news.
    const isQuiet = this.#streamsOf(name).length === 0 && !clusters.get(name)?.status?.contender;
    const awaitedMs = isQuiet ? this.#returns.leftMs(times.claimedMs, performance.now()) : 0;
    return { afterMs: Math.max(awaitedMs, CONNECTION_RECHECK_MS) };
  }

  incumbentOf(cluster: string): Stream | undefined {
    return this.#streamsOf(cluster).find(({ session }) => session.claimed);
  }

  #time(name: string, times: Times): void {
    const { connection, contender } = this.#hub.clusters.get(name)?.status ?? {};
    const against = this.incumbentOf(name) ?? connection?.replica;
    times.vacantMs = connection ? undefined : (times.vacantMs ?? performance.now());
    if (times.contest?.instance !== contender?.instance || times.contest?.against !== against) {
      times.contest = contender && { instance: contender.instance, against, sinceMs: performance.now() };
    }
  }

  /** Like the two steps below, it resolves with whether it is waiting for time to pass. */
  async #admit(cluster: Cluster, stream: Stream, times: Times): Promise<boolean> {
    const hub = this.#hub;
    const { session, instance, wasDuplicate } = stream;
    if (!stream.isOpen || session.claimed || !session.report) return false;
    const decision = decideClaim(cluster.status, {
      replica: hub.replica,
      instance,
      wasDuplicate,
      healthy: session.report.healthy,
      hasIncumbent: this.incumbentOf(cluster.metadata.name) !== undefined,
      contendedMs: since(times.contest?.instance === instance ? times.contest?.sinceMs : undefined),
      vacantMs: since(times.vacantMs),
    });
    if (decision === "claim") {
      if (stream.awaitCaches()) await this.#claim(cluster, stream);
      return false;
    }
    if (decision === "wait") return wasDuplicate && !cluster.status?.connection;
    await writeClusterStatus(hub, cluster, contendedStatus(cluster.status, { replica: hub.replica, instance }));
    if (!isDuplicate(cluster.status, instance)) this.#untold.add(stream);
    else if (this.#untold.has(stream)) stream.end(new Refusal(status.ALREADY_EXISTS, DUPLICATE_REFUSAL));
    return !isDuplicate(cluster.status, instance) || !cluster.status?.connection;
  }

  async #claim(cluster: Cluster, stream: Stream): Promise<void> {
    const { client, clusters } = this.#hub;
    // A write proves by its compare-and-swap that we saw the latest Cluster. Without one, only a read can.
    if (!(await this.#report(cluster, stream))) {
      const live = await client.get(CLUSTERS, cluster.metadata);
      if (live?.metadata.resourceVersion !== cluster.metadata.resourceVersion) {
        if (live) clusters.absorb(live);
        return;
      }
    }
    const times = this.#timesOf(cluster.metadata.name);
    this.#returns.noteClaim(times.claimedMs, performance.now());
    times.claimedMs = performance.now();
    stream.serve();
  }

  /** Resolves with whether it wrote. */
  async #report(cluster: Cluster, { session, link, instance, end }: Stream): Promise<boolean> {
    if (!session.report) return false;
    const holder = { replica: this.#hub.replica, address: this.address, instance, ...link.timings };
    const connected = connectedStatus(cluster.status, holder, session.report);
    if (jsonEqual(connected, cluster.status)) return false;
    try {
      await writeClusterStatus(this.#hub, cluster, connected);
      return true;
    } catch (error) {
      if (!isRejection(error)) throw error;
      end(new Refusal(status.INVALID_ARGUMENT, `the hub cannot store the cluster's facts: ${messageOf(error)}`));
      return false;
    }
  }

  async #reportIncumbent(cluster: Cluster, times: Times): Promise<boolean> {
    const hub = this.#hub;
    const { connection, contender, conditions } = cluster.status ?? {};
    const incumbent = this.incumbentOf(cluster.metadata.name);
    if (connection && connection.replica !== hub.replica) return false;
    const isUnanswered = contender !== undefined && !isTrue(conditions, DUPLICATE);
    if (incumbent) {
      if (await this.#report(cluster, incumbent)) return isUnanswered;
      if (!isUnanswered || times.contest?.against !== incumbent) return isUnanswered;
      if (since(times.contest.sinceMs) < DUPLICATE_VERDICT_MS) return true;
      await writeClusterStatus(hub, cluster, duplicateStatus(cluster.status));
      return false;
    }
    if (!connection) return false;
    // An agent that is back in time must not be called lost while the cache catches up for it.
    const isBack = this.#streamsOf(cluster.metadata.name).some(({ isAdmitted }) => isAdmitted);
    // A successor that waits at another replica needs a moment to claim the cluster, even after a timeout.
    const graceMs = Math.max(times.graceMs ?? 0, contender ? RECONNECT_GRACE_MS : 0);
    const isExpected = within(times.leftMs, graceMs) || this.#returns.leftMs(times.claimedMs, performance.now()) > 0;
    if (!isBack && !isExpected) {
      await writeClusterStatus(hub, cluster, disconnectedStatus(cluster.status, UNREACHABLE));
      return false;
    }
    // Giving way: a connection without an instance is anyone's to claim, and the cluster stays Ready meanwhile.
    if (contender && times.leftMs !== undefined) {
      await writeClusterStatus(hub, cluster, { ...cluster.status, connection: { ...connection, instance: undefined } });
    }
    return true;
  }

  async #withdrawContender(cluster: Cluster, times: Times): Promise<boolean> {
    const { contender, conditions } = cluster.status ?? {};
    if (contender?.replica !== this.#hub.replica) return false;
    if (this.#streamsOf(cluster.metadata.name).some(({ instance }) => instance === contender.instance)) return false;
    const lastMs = Math.max(times.contenderLeftMs ?? 0, this.#returns.faultMs);
    if (isTrue(conditions, DUPLICATE) && within(lastMs, DUPLICATE_GRACE_MS)) return true;
    await writeClusterStatus(this.#hub, cluster, contendedStatus(cluster.status, undefined));
    return false;
  }
}

function within(fromMs: number | undefined, spanMs: number): boolean {
  return fromMs !== undefined && since(fromMs) < spanMs;
}

function since(ms: number | undefined): number {
  return ms === undefined ? 0 : performance.now() - ms;
}
