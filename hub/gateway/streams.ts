import { type ServerDuplexStream, status } from "@grpc/grpc-js";
import { Gauge } from "prom-client";
import { clusterOfNamespace, executionNamespace } from "../../kube/api/keys.ts";
import { byNamespace, latest } from "../../kube/cache.ts";
import { Controller, type Requeue } from "../../kube/controller.ts";
import { keyOf } from "../../kube/objects.ts";
import type { Address } from "../../kube/program/flags.ts";
import type { SyncRequest, SyncResponse } from "../../proto/towline/v1/agent.ts";
import { type AgentIdentity, isRegistered } from "../clusters/identity.ts";
import { connectedStatus, disconnectedStatus, UNREACHABLE, writeClusterStatus } from "../clusters/status.ts";
import type { HubContext } from "../context.ts";
import { SliceRecorder } from "../services/recorder.ts";
import { isSuppressed } from "../works/cache.ts";
import { authenticateAgent, revoked } from "./agent-auth.ts";
import type { OpenCalls } from "./open-calls.ts";
import { peerAddress } from "./peers.ts";
import { Refusal, toStatus } from "./refusal.ts";
import type { ReportWriter } from "./report-writer.ts";
import { Session, type SessionPorts } from "./session.ts";

type Call = ServerDuplexStream<SyncRequest, SyncResponse>;

interface Stream {
  readonly session: Session;
  end(why: unknown): void;
}

/** A stream that is back within this time changes nothing in the Cluster's status. */
const RECONNECT_GRACE_MS = 2_000;
/** After our own start, agents get this long to find us again. */
const START_GRACE_MS = 20_000;

const connectedAgents = new Gauge({ name: "towline_connected_agents", help: "Agent streams that this replica holds." });

/** The agent streams of this replica: one for each cluster, claimed and reflected in that Cluster's status. */
export class Streams {
  readonly #hub: HubContext;
  readonly #reports: ReportWriter;
  readonly #slices: SliceRecorder;
  readonly #streams = new Map<string, Stream>();
  readonly #expectedUntilMs = new Map<string, number>();
  readonly #presence: Controller;
  readonly #startedMs = Date.now();
  #address: string | undefined;

  constructor(hub: HubContext, reports: ReportWriter) {
    this.#hub = hub;
    this.#reports = reports;
    this.#slices = new SliceRecorder(hub, (cluster, wanted) =>
      this.#streams.get(cluster)?.session.askForSlices(wanted),
    );
    const reconcile = (name: string): Promise<Requeue | undefined> => this.#reconcile(name);
    this.#presence = new Controller({ name: "cluster-presence", workers: 8, log: hub.log, reconcile });
  }

  async run(): Promise<void> {
    const { client, clusters, works } = this.#hub;
    clusters.subscribe((after, before) => this.#presence.add(latest(after, before).metadata.name), client.signal);
    works.subscribe((after, before) => {
      const { namespace, name } = latest(after, before).metadata;
      this.#streams.get(clusterOfNamespace(namespace) ?? "")?.session.workChanged(name);
    }, client.signal);
    await Promise.all([this.#presence.run(client.signal), this.#slices.run()]);
    for (const stream of this.#streams.values()) stream.end(new Refusal(status.UNAVAILABLE, "the hub is stopping"));
  }

  /** Each claim then tells the other replicas where to reach this one. */
  listensOn(address: Address): void {
    this.#address = peerAddress(address);
  }

  serve(call: Call): void {
    authenticateAgent(this.#hub, call)
      .then((agent) => this.#open(call, agent))
      .catch((error: unknown) => call.emit("error", toStatus(error, this.#hub.log)));
  }

  /** Undefined unless this replica holds the cluster's stream. */
  callsTo(cluster: string): OpenCalls | undefined {
    const session = this.#streams.get(cluster)?.session;
    return session?.claimed ? session.calls : undefined;
  }

  #open(call: Call, agent: AgentIdentity): void {
    const { log, works, clusters } = this.#hub;
    const name = agent.cluster;
    if (call.cancelled || call.destroyed) return;
    if (works.error || clusters.error) throw new Refusal(status.UNAVAILABLE, "the hub has lost its API server");

    let open = true;
    const close = (): void => {
      if (!open) return;
      open = false;
      session.close();
      if (this.#streams.get(name) !== stream) return;
      this.#streams.delete(name);
      this.#slices.forget(name);
      connectedAgents.dec();
      this.#expectedUntilMs.set(name, Date.now() + RECONNECT_GRACE_MS);
      this.#presence.add(name);
      log.info({ cluster: name }, "agent disconnected");
    };
    const end = (why: unknown): void => {
      if (open) call.emit("error", toStatus(why, log));
      close();
    };
    // A stream displaces the last one only after a good Hello, so a wrong cluster cannot disturb the right one.
    const register = (): void => {
      this.#streams.get(name)?.end(new Refusal(status.ABORTED, "a newer stream has taken over"));
      this.#streams.set(name, stream);
      connectedAgents.inc();
      log.info({ cluster: name }, "agent connected");
    };
    const session = new Session(agent, call, this.#portsFor(name));
    const stream: Stream = { session, end };

    call.on("data", (request: SyncRequest) => {
      if (!open) return;
      try {
        session.receive(request);
        if (this.#streams.get(name) !== stream) register();
      } catch (error) {
        end(error);
      }
    });
    call.on("end", () => end(new Refusal(status.CANCELLED, "the agent ended its stream")));
    // A dead peer gives these two, and no error.
    call.on("cancelled", close).on("close", close);
  }

  #portsFor(cluster: string): SessionPorts {
    const { works, clusters } = this.#hub;
    const namespace = executionNamespace(cluster);
    return {
      works: () => works.find(byNamespace, namespace).filter((work) => !isSuppressed(work)),
      work(name) {
        const work = works.get(keyOf({ namespace, name }));
        return work && !isSuppressed(work) ? work : undefined;
      },
      memberId: () => clusters.get(cluster)?.spec?.id,
      isLeaving: () => clusters.get(cluster)?.metadata.deletionTimestamp !== undefined,
      onReport: () => this.#presence.add(cluster),
      onStatus: (report) => this.#reports.status(namespace, report),
      onExport: (report) => this.#slices.accept(cluster, report),
      onRemoved: (removed) => this.#reports.removed(namespace, removed),
    };
  }

  async #reconcile(name: string): Promise<Requeue | undefined> {
    const hub = this.#hub;
    const cluster = hub.clusters.get(name);
    const stream = this.#streams.get(name);
    const holder = cluster?.status?.connection?.replica;
    if (!stream) {
      const afterMs = (this.#expectedUntilMs.get(name) ?? this.#startedMs + START_GRACE_MS) - Date.now();
      if (cluster && holder === hub.replica) {
        if (afterMs > 0) return { afterMs };
        await writeClusterStatus(hub, cluster, disconnectedStatus(cluster.status, UNREACHABLE));
      }
      this.#expectedUntilMs.delete(name);
    } else if (!isRegistered(stream.session.agent, cluster)) {
      stream.end(revoked(stream.session.agent));
    } else if (stream.session.claimed && holder !== undefined && holder !== hub.replica) {
      stream.end(new Refusal(status.ABORTED, "another hub replica has taken over"));
    } else if (stream.session.report) {
      const self = { replica: hub.replica, address: this.#address };
      await writeClusterStatus(hub, cluster, connectedStatus(cluster.status, self, stream.session.report));
      stream.session.claim();
    }
    return undefined;
  }
}
