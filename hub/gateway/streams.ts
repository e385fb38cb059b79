import { type ServerDuplexStream, status } from "@grpc/grpc-js";
import { Gauge } from "prom-client";
import { clusterOfNamespace, executionNamespace } from "../../kube/api/keys.ts";
import { DUPLICATE_KEY, INSTANCE_KEY, SILENCE_KEY } from "../../kube/api/stream.ts";
import { keyOf } from "../../kube/meta/objects.ts";
import { pause } from "../../kube/meta/timing.ts";
import type { Address } from "../../kube/program/flags.ts";
import { byNamespace, latest } from "../../kube/runtime/cache.ts";
import { isNewer } from "../../kube/runtime/informer.ts";
import type { SyncRequest, SyncResponse } from "../../proto/towline/v1/agent.ts";
import { SliceRecorder } from "../controllers/services/recorder.ts";
import { isSuppressed } from "../model/work.ts";
import type { AgentIdentity } from "../pki/identity.ts";
import { authenticateAgent, untilExpired } from "../server/agent-auth.ts";
import { Refusal, toStatus } from "../server/refusal.ts";
import { StaleCacheError } from "../state/cache-sync.ts";
import type { HubContext } from "../state/context.ts";
import { CUT_OFF_MS, FROZEN_MS, SELF_CHECK_MS } from "../timings.ts";
import type { OpenCalls } from "./open-calls.ts";
import { peerAddress } from "./peers.ts";
import { Presence, type Stream } from "./presence.ts";
import type { ReportWriter } from "./report-writer.ts";
import { Session, type SessionPorts } from "./session.ts";
import { instanceOf, StreamLimits } from "./stream-limits.ts";

type Call = ServerDuplexStream<SyncRequest, SyncResponse>;

interface OpenStream extends Stream {
  isOpen: boolean;
  isAdmitted: boolean;
  /** The version that the cache had reached when the stream passed the barrier. */
  floor?: string;
}

const CUT_OFF = "the hub has lost its API server";
const EXPIRED = "the certificate that opened this stream has expired";

const connectedAgents = new Gauge({ name: "towline_connected_agents", help: "Agent streams that this replica holds." });

/** The agent streams of this replica. Of each cluster's, at most one is served. */
export class Streams {
  readonly #hub: HubContext;
  readonly #reports: ReportWriter;
  readonly #slices: SliceRecorder;
  readonly #presence: Presence;
  readonly #limits = new StreamLimits();
  /** By cluster, oldest first. A list is replaced, never changed. */
  readonly #streams = new Map<string, readonly OpenStream[]>();

  constructor(hub: HubContext, reports: ReportWriter) {
    this.#hub = hub;
    this.#reports = reports;
    this.#presence = new Presence(hub, (cluster) => this.#of(cluster));
    this.#slices = new SliceRecorder(hub, (cluster, wanted) =>
      this.#presence.incumbentOf(cluster)?.session.askForSlices(wanted),
    );
  }

  async run(): Promise<void> {
    const { client, works } = this.#hub;
    works.subscribe((after, before) => {
      const { namespace, name } = latest(after, before).metadata;
      for (const { floor, session, end } of this.#of(clusterOfNamespace(namespace) ?? "")) {
        if (after && floor && !isNewer(after.metadata.resourceVersion, floor)) end(new StaleCacheError());
        else session.workChanged(name);
      }
    }, client.signal);
    await Promise.all([this.#presence.run(), this.#slices.run(), this.#checkSelf()]);
    this.#endAll("the hub is stopping");
  }

  /** Each claim then tells the other replicas where to reach this one. */
  listensOn(address: Address): void {
    this.#presence.address = peerAddress(address);
  }

  serve(call: Call): void {
    authenticateAgent(this.#hub, call)
      .then((agent) => this.#open(call, agent))
      .catch((error: unknown) => call.emit("error", toStatus(error, this.#hub.log)));
  }

  /** Undefined unless this replica holds the cluster's stream. */
  callsTo(cluster: string): OpenCalls | undefined {
    return this.#presence.incumbentOf(cluster)?.session.calls;
  }

  #of(cluster: string): readonly OpenStream[] {
    return this.#streams.get(cluster) ?? [];
  }

  #endAll(why: string): void {
    for (const stream of [...this.#streams.values()].flat()) stream.end(new Refusal(status.UNAVAILABLE, why));
  }

  async #checkSelf(): Promise<void> {
    const { client, caches } = this.#hub;
    for (let failures = 0; !client.signal.aborted; ) {
      const startedMs = performance.now();
      await pause(SELF_CHECK_MS, client.signal);
      failures = caches.error ? failures + 1 : 0;
      if (failures > 0 || performance.now() > startedMs + FROZEN_MS) this.#presence.expectAgents();
      if (failures * SELF_CHECK_MS >= CUT_OFF_MS) this.#endAll(CUT_OFF);
    }
  }

  #open(call: Call, agent: AgentIdentity): void {
    const { log, caches } = this.#hub;
    const name = agent.cluster;
    if (call.cancelled || call.destroyed) return;
    if (caches.error) throw new Refusal(status.UNAVAILABLE, CUT_OFF);
    this.#limits.admit(name, this.#of(name).length);
    const instance = instanceOf(call.metadata.get(INSTANCE_KEY));
    const heardAtMs = performance.now() - Number(call.metadata.get(SILENCE_KEY)[0]);

    const closed = new AbortController();
    const close = (): void => {
      if (!stream.isOpen) return;
      stream.isOpen = false;
      closed.abort();
      session.close();
      const others = this.#of(name).filter((each) => each !== stream);
      if (others.length > 0) this.#streams.set(name, others);
      else this.#streams.delete(name);
      this.#presence.closed(name, stream);
      if (!session.claimed) return;
      this.#slices.forget(name);
      connectedAgents.dec();
      log.info({ cluster: name }, "agent disconnected");
    };
    const end = (why: unknown): void => {
      if (stream.isOpen) call.emit("error", toStatus(why, log));
      close();
    };
    const session: Session = new Session(
      agent,
      call,
      this.#portsFor(name, () => session.claimed),
    );
    const stream: OpenStream = {
      session,
      instance,
      wasDuplicate: call.metadata.get(DUPLICATE_KEY).length > 0,
      isOpen: true,
      isAdmitted: false,
      requireBarrier: () => this.#requireBarrier(stream, heardAtMs),
      serve: () => this.#serve(stream),
      end,
    };
    this.#streams.set(name, [...this.#of(name), stream]);
    this.#limits.read(call, { receive: (request) => session.receive(request), end, signal: closed.signal });
    call.on("end", () => end(new Refusal(status.CANCELLED, "the agent ended its stream")));
    void untilExpired(call, closed.signal).then(() => end(new Refusal(status.UNAUTHENTICATED, EXPIRED)));
    // A dead peer gives these two, and no error.
    call.on("cancelled", close).on("close", close);
  }

  #requireBarrier(stream: OpenStream, heardAtMs: number): boolean {
    const { agent, namespace } = stream.session;
    if (!stream.isAdmitted) {
      stream.isAdmitted = true;
      this.#hub.caches.catchUp(this.#hub.client.signal, namespace, heardAtMs).then((floor) => {
        stream.floor = floor;
        this.#presence.touch(agent.cluster);
      }, stream.end);
    }
    return stream.floor !== undefined;
  }

  #serve(stream: OpenStream): void {
    const { cluster } = stream.session.agent;
    if (!stream.isOpen) return;
    this.#presence.incumbentOf(cluster)?.end(new Refusal(status.ABORTED, "a newer stream has taken over"));
    connectedAgents.inc();
    this.#hub.log.info({ cluster }, "agent connected");
    stream.session.claim();
  }

  #portsFor(cluster: string, isServed: () => boolean): SessionPorts {
    const { works, clusters } = this.#hub;
    const namespace = executionNamespace(cluster);
    return {
      interpreter: this.#hub.interpreter,
      works: () => works.find(byNamespace, namespace).filter((work) => !isSuppressed(work)),
      work(name) {
        const work = works.get(keyOf({ namespace, name }));
        return work && !isSuppressed(work) ? work : undefined;
      },
      memberId: () => clusters.get(cluster)?.spec?.id,
      isLeaving: () => clusters.get(cluster)?.metadata.deletionTimestamp !== undefined,
      onReport: () => this.#presence.touch(cluster),
      // A duplicate must not speak for the cluster. What a true agent said too early, the digests bring up again.
      onStatus: (report) => isServed() && this.#reports.status(namespace, report),
      onExport: (report) => this.#slices.accept(cluster, report),
      onRemoved: (removed) => isServed() && this.#reports.removed(namespace, removed),
    };
  }
}
