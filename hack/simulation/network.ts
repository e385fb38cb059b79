import { EventEmitter } from "node:events";
import { Metadata } from "@grpc/grpc-js";
import { type Member, Session } from "../../agent/link/session.ts";
import type { Streams } from "../../hub/gateway/streams.ts";
import { agentUri } from "../../hub/pki/identity.ts";
import { INSTANCE_KEY } from "../../kube/api/stream.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { fullJitterMs, pause } from "../../kube/meta/timing.ts";
import { type Orphan, type Question, SyncRequest, SyncResponse } from "../../proto/towline/v1/agent.ts";
import { startAgent } from "./memory/member.ts";
import { log } from "./trace.ts";
import type { Surroundings } from "./weather.ts";
import { Wire } from "./wire.ts";

/** Pings find a dead peer within this time. */
const NOTICE_MS = 6_000;

/** What enrolment gave a cluster. */
export function enrolmentOf(cluster: string): { id: string; registrationId: string } {
  return { id: `id-of-${cluster}`, registrationId: `registration-of-${cluster}` };
}

interface HubEnd {
  readonly streams: Streams;
  readonly life: AbortSignal;
}

interface AgentEnd {
  readonly member: Member;
  readonly metadata: Metadata;
  readonly life: AbortSignal;
}

/** Stands in for gRPC and TLS between one agent's Session and the hub's Streams. */
export class Network {
  /** Breaks the present stream. Each end finds out in its own time. */
  cut: () => void = () => {};
  /** While this is set, the agent opens no new stream. */
  isDown = false;
  readonly #around: Surroundings;
  readonly #cluster: string;
  readonly #agentName: string;
  #hub: HubEnd | undefined;
  #instances = 0;

  /** `agentName` is what the trace calls the agent. */
  constructor(around: Surroundings, cluster: string, agentName = "agent") {
    this.#around = around;
    this.#cluster = cluster;
    this.#agentName = agentName;
  }

  /** What `towline prune` would show. The command fails with the stream, and then shows nothing. */
  async orphans(): Promise<Orphan[]> {
    const question: Question = { kind: { $case: "orphans", value: {} } };
    const asked = this.#hub?.streams.callsTo(this.#cluster)?.ask(question, new AbortController().signal) ?? [];
    const answers = await Array.fromAsync(asked).catch(() => []);
    return answers.flatMap(({ kind }) => (kind?.$case === "orphans" ? kind.value.orphans : []));
  }

  /** Starts the cluster's agent, which dials the hub over this network. */
  async startAgent(client: KubeClient, hasNodes = false): Promise<{ running: Promise<unknown> }> {
    const { member, running } = await startAgent(client, this.#cluster, log, hasNodes);
    return { running: Promise.all([running, this.#dial(member, client.signal)]) };
  }

  listen(streams: Streams, life: AbortSignal): void {
    this.#hub = { streams, life };
  }

  /** Keeps one stream open until `signal` ends, as the agent's Link does. */
  async #dial(member: Member, signal: AbortSignal): Promise<void> {
    const metadata = new Metadata();
    metadata.set(INSTANCE_KEY, `agent-${++this.#instances}`);
    for (let failures = 1; !signal.aborted; failures++) {
      if (this.#hub?.life.aborted === false && !this.isDown) {
        await this.#stream({ member, metadata, life: signal }, this.#hub);
        failures = 1;
      }
      await pause(fullJitterMs({ baseMs: 250, maxMs: 5_000 }, failures), signal);
    }
  }

  async #stream({ member, metadata, life: agentLife }: AgentEnd, { streams, life: hubLife }: HubEnd): Promise<void> {
    const { random, trace } = this.#around;
    const { id, registrationId } = enrolmentOf(this.#cluster);
    const subjectaltname = `URI:${agentUri({ cluster: this.#cluster, registrationId })}`;
    const up = new Wire(`${this.#agentName} sends`, this.#around, SyncRequest);
    const down = new Wire(`${this.#agentName} is sent`, this.#around, SyncResponse);
    let isPaused = false;
    const call = Object.assign(new EventEmitter(), {
      cancelled: false,
      metadata,
      pause: () => (isPaused = true),
      resume: () => (isPaused = false),
      write: (message: SyncResponse) => down.write(message),
      getAuthContext: () => ({ sslPeerCertificate: { subjectaltname, valid_to: "Jan 1 00:00:00 2100 GMT" } }),
    });
    const session = new Session(up, member, id);
    const ended = Promise.withResolvers<void>();
    let state: "open" | "cut" | "closed" = "open";
    const cut = (): void => {
      if (state !== "open") return;
      state = "cut";
      trace.note("the stream breaks", this.#cluster);
      up.cut();
      down.cut();
      setTimeout(ended.resolve, random.delayMs(NOTICE_MS));
      setTimeout(() => Object.assign(call, { cancelled: true }).emit("cancelled"), random.delayMs(NOTICE_MS));
    };
    down.on("drain", () => call.emit("drain"));
    down.deliver = (message) => {
      if (state !== "closed" && !agentLife.aborted) session.receive(message);
      return true;
    };
    up.deliver = (message) => hubLife.aborted || (!isPaused && call.emit("data", message));
    call.on("error", cut);
    for (const life of [agentLife, hubLife]) life.addEventListener("abort", cut);
    this.cut = cut;
    streams.serve(call as unknown as Parameters<Streams["serve"]>[0]);

    await ended.promise;
    state = "closed";
    session.close();
    for (const life of [agentLife, hubLife]) life.removeEventListener("abort", cut);
  }
}
