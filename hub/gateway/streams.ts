import { type ServerDuplexStream, status } from "@grpc/grpc-js";
import { LRUCache } from "lru-cache";
import { Gauge } from "prom-client";
import { clusterOfNamespace } from "../../kube/api/keys.ts";
import type { Line } from "../../kube/api/line.ts";
import { DUPLICATE_KEY, INSTANCE_KEY, SILENCE_KEY } from "../../kube/api/stream.ts";
import { pause } from "../../kube/meta/timing.ts";
import { latest } from "../../kube/runtime/cache.ts";
import { isNewer } from "../../kube/runtime/informer.ts";
import { bytesOf, type Unfinished } from "../../kube/runtime/pieces.ts";
import { linkTimeouts } from "../../kube/telemetry/link-metrics.ts";
import type { SyncRequest, SyncResponse } from "../../proto/towline/v1/agent.ts";
import { ExportKeeper } from "../controllers/services/export-keeper.ts";
import { SliceRecorder } from "../controllers/services/recorder.ts";
import type { AgentIdentity } from "../pki/identity.ts";
import { authenticateAgent, untilExpired } from "../server/agent-auth.ts";
import { Refusal, toStatus } from "../server/handlers.ts";
import { StaleCacheError } from "../state/cache-sync.ts";
import type { Uses } from "../state/state.ts";
import { CUT_OFF_MS, FROZEN_MS, SELF_CHECK_MS, UNFINISHED_LIFE_MS } from "../timings.ts";
import { Connections, type Stream } from "./connections.ts";
import { handOver } from "./handover.ts";
import { LinkWatch } from "./link-watch.ts";
import type { OpenCalls } from "./open-calls.ts";
import type { ReportWriter } from "./report-writer.ts";
import { clusterPorts, Session, type SessionPorts } from "./session.ts";
import { instanceOf, StreamLimits } from "./stream-limits.ts";

type StreamsContext = Uses<
  "automaticImports" | "caches" | "catalog" | "clusters" | "contents" | "interpreter" | "replica" | "works"
>;

type Call = ServerDuplexStream<SyncRequest, SyncResponse>;

interface OpenStream extends Stream {
  isOpen: boolean;
  isAdmitted: boolean;
  /** The version at which the cache had caught up for this stream. An older Work shows that it went back in time. */
  floor?: string;
}

const CUT_OFF = "the hub has lost its API server";
const STOPPING = "the hub is stopping";
const EXPIRED = "the certificate that opened this stream has expired";

const connectedAgents = new Gauge({ name: "towline_connected_agents", help: "Agent streams that this replica holds." });

/**
 * This folder is the hub's end of the agents' streams. session.ts speaks the protocol on one, work-sender.ts sends a
 * cluster's Works down it, and report-writer.ts stores what the agent says of them. agent-calls.ts asks an agent a
 * question, and the enrolment files give it its certificate.
 *
 * This class holds the streams of one replica. Of each cluster's, at most one is served: connections.ts decides which.
 */
export class Streams {
  readonly #hub: StreamsContext;
  readonly #reports: ReportWriter;
  readonly #slices: SliceRecorder;
  readonly #exports: ExportKeeper;
  readonly #connections: Connections;
  readonly #limits = new StreamLimits();
  /** By cluster, oldest first. A list is replaced, never changed. */
  readonly #streams = new Map<string, readonly OpenStream[]>();
  /** By cluster, what had arrived of its large messages when its last stream ended. */
  readonly #unfinished = new LRUCache<string, Unfinished[]>({
    maxSize: 64 * 2 ** 20,
    sizeCalculation: (messages) => bytesOf(messages),
    ttl: UNFINISHED_LIFE_MS,
  });
  #isStopping = false;

  constructor(hub: StreamsContext, reports: ReportWriter) {
    this.#hub = hub;
    this.#reports = reports;
    this.#connections = new Connections(hub, (cluster) => this.#of(cluster));
    this.#exports = new ExportKeeper(hub, (cluster, verdict) => this.sessionOf(cluster)?.tellExporter(verdict));
    this.#slices = new SliceRecorder(hub, (cluster, wanted) =>
      this.#connections.incumbentOf(cluster)?.session.askForSlices(wanted),
    );
  }

  async run(): Promise<void> {
    const { client, works, contents, catalog } = this.#hub;
    catalog?.interpreters.onParcel((kind) => {
      for (const { session } of [...this.#streams.values()].flat()) session.definitionsChanged(kind);
    }, client.signal);
    contents.subscribe(() => {
      for (const { session } of [...this.#streams.values()].flat()) session.content.contentChanged();
    }, client.signal);
    works.subscribe((after, before) => {
      const { namespace, name } = latest(after, before).metadata;
      // The cache also announces a Work when what it derives from it has changed.
      const isNews = after && after.metadata !== before?.metadata;
      for (const { floor, session, end } of this.#of(clusterOfNamespace(namespace) ?? "")) {
        if (isNews && floor && !isNewer(after.metadata.resourceVersion, floor)) end(new StaleCacheError());
        else session.workChanged(name);
      }
    }, client.signal);
    await Promise.all([this.#connections.run(), this.#slices.run(), this.#exports.run(), this.#checkSelf()]);
  }

  close(): void {
    this.#endAll(STOPPING);
  }

  /** Takes no more streams, and moves those that it serves to other replicas. */
  async handOver(): Promise<void> {
    const { client, clusters, log, replica } = this.#hub;
    this.#isStopping = true;
    const moved = await handOver(
      {
        served: () => [...this.#streams.keys()].filter((cluster) => this.sessionOf(cluster)),
        sendAway: (cluster) => this.#connections.sendAway(cluster, new Refusal(status.UNAVAILABLE, STOPPING)),
        hasMoved: (cluster) => (clusters.get(cluster)?.status?.connection?.replica ?? replica) !== replica,
      },
      client.signal,
    );
    if (moved > 0) log.info({ clusters: moved }, "agents handed over");
  }

  /** Each claim then tells the other replicas where to reach this one. */
  isReachedAt(address: string): void {
    this.#connections.address = address;
  }

  serve(call: Call, line?: Line): void {
    authenticateAgent(this.#hub, call)
      .then((agent) => this.#open(call, agent, line))
      .catch((error: unknown) => call.emit("error", toStatus(error, this.#hub.log)));
  }

  /** Undefined unless this replica holds the cluster's stream. */
  callsTo(cluster: string): OpenCalls | undefined {
    return this.sessionOf(cluster)?.calls;
  }

  /** The same, for the session itself. */
  sessionOf(cluster: string): Session | undefined {
    return this.#connections.incumbentOf(cluster)?.session;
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
      if (failures > 0 || performance.now() > startedMs + FROZEN_MS) this.#connections.expectAgents();
      if (failures * SELF_CHECK_MS >= CUT_OFF_MS) this.#endAll(CUT_OFF);
    }
  }

  #open(call: Call, agent: AgentIdentity, line: Line | undefined): void {
    const { log, caches, clusters } = this.#hub;
    const name = agent.cluster;
    if (call.cancelled || call.destroyed) return;
    if (this.#isStopping || this.#hub.client.signal.aborted) throw new Refusal(status.UNAVAILABLE, STOPPING);
    if (caches.error) throw new Refusal(status.UNAVAILABLE, CUT_OFF);
    this.#limits.admit(name, this.#of(name).length);
    const instance = instanceOf(call.metadata.get(INSTANCE_KEY));
    const heardAtMs = performance.now() - Number(call.metadata.get(SILENCE_KEY)[0]);

    const closed = new AbortController();
    const close = (): void => {
      if (!stream.isOpen) return;
      stream.isOpen = false;
      session.close();
      if (line?.timedOut) linkTimeouts.inc();
      const { unfinished } = session;
      // The stream that has replaced this one has inherited them already.
      if (unfinished.length > 0 && this.#of(name).at(-1) === stream) this.#unfinished.set(name, unfinished);
      const others = this.#of(name).filter((each) => each !== stream);
      if (others.length > 0) this.#streams.set(name, others);
      else this.#streams.delete(name);
      this.#connections.closed(name, stream);
      if (session.claimed) {
        this.#slices.forget(name);
        this.#exports.forget(name);
        connectedAgents.dec();
        log.info({ cluster: name, timedOut: line?.timedOut }, "agent disconnected");
      }
      // Last, because a follower then drops the cluster's Works, which the session must not take for their loss.
      closed.abort();
    };
    const end = (why: unknown): void => {
      if (stream.isOpen) call.emit("error", toStatus(why, log));
      close();
    };
    const inherited = this.#of(name).at(-1)?.session.unfinished ?? this.#unfinished.get(name);
    this.#unfinished.delete(name);
    const ports: SessionPorts = {
      ...clusterPorts(this.#hub, this.#reports, name),
      onReport: () => this.#connections.touch(name),
      onExport: (report) => this.#slices.accept(name, report),
      onExportFacts: (report) => this.#exports.accept(name, report),
      onSynced: (reportsExports) => this.#exports.greet(name, reportsExports),
    };
    const session = new Session(agent, call, ports, inherited);
    const link = new LinkWatch(line, session);
    link.follow(clusters.get(name));
    const stream: OpenStream = {
      session,
      link,
      instance,
      wasDuplicate: call.metadata.get(DUPLICATE_KEY).length > 0,
      isOpen: true,
      isAdmitted: false,
      awaitCaches: () => this.#awaitCaches(stream, heardAtMs, closed.signal),
      serve: () => this.#serve(stream),
      end,
    };
    this.#streams.set(name, [...this.#of(name), stream]);
    this.#limits.read(call, {
      unpack: (request) => session.unpack(request),
      receive: (request) => session.receive(request),
      end,
      signal: closed.signal,
    });
    call.on("end", () => end(new Refusal(status.CANCELLED, "the agent ended its stream")));
    void untilExpired(call, closed.signal).then(() => end(new Refusal(status.UNAUTHENTICATED, EXPIRED)));
    // A dead peer gives these two, and no error.
    call.on("cancelled", close).on("close", close);
  }

  #awaitCaches(stream: OpenStream, heardAtMs: number, closed: AbortSignal): boolean {
    const { agent, namespace } = stream.session;
    if (!stream.isAdmitted) {
      stream.isAdmitted = true;
      this.#hub.caches.hold(closed, namespace, heardAtMs).then((floor) => {
        stream.floor = floor;
        this.#connections.touch(agent.cluster);
      }, stream.end);
    }
    return stream.floor !== undefined;
  }

  #serve(stream: OpenStream): void {
    const { cluster } = stream.session.agent;
    if (!stream.isOpen) return;
    this.#connections.incumbentOf(cluster)?.end(new Refusal(status.ABORTED, "a newer stream has taken over"));
    connectedAgents.inc();
    this.#hub.log.info({ cluster }, "agent connected");
    stream.session.claim();
  }
}
