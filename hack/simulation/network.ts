import { EventEmitter } from "node:events";
import { Metadata } from "@grpc/grpc-js";
import { type Member, Session } from "../../agent/link/session.ts";
import { type AgentIdentity, agentUri } from "../../hub/clusters/identity.ts";
import type { OpenCalls } from "../../hub/gateway/open-calls.ts";
import type { Streams } from "../../hub/gateway/streams.ts";
import { INSTANCE_KEY } from "../../kube/stream.ts";
import { fullJitterMs, pause } from "../../kube/timing.ts";
import { SyncRequest, SyncResponse } from "../../proto/towline/v1/agent.ts";
import type { Surroundings } from "./weather.ts";
import { Wire } from "./wire.ts";

export const AGENT: AgentIdentity = { cluster: "east", registrationId: "registration" };
export const MEMBER_ID = "member";

/** Pings find a dead peer within this time. */
const NOTICE_MS = 6_000;
const CERTIFICATE = { subjectaltname: `URI:${agentUri(AGENT)}`, valid_to: "Jan 1 00:00:00 2100 GMT" };

interface HubEnd {
  readonly streams: Streams;
  readonly life: AbortSignal;
}

interface AgentEnd {
  readonly member: Member;
  readonly metadata: Metadata;
  readonly life: AbortSignal;
}

/** Stands in for gRPC and TLS between the agent's Session and the hub's Streams. */
export class Network {
  /** Breaks the present stream. Each end finds out in its own time. */
  cut: () => void = () => {};
  readonly #around: Surroundings;
  #hub: HubEnd | undefined;
  #instances = 0;

  constructor(around: Surroundings) {
    this.#around = around;
  }

  /** How the hub asks the agent, while it serves a stream. */
  get calls(): OpenCalls | undefined {
    return this.#hub?.streams.callsTo(AGENT.cluster);
  }

  listen(streams: Streams, life: AbortSignal): void {
    this.#hub = { streams, life };
  }

  /** Keeps one stream open until `signal` ends, as the agent's Link does. */
  async dial(member: Member, signal: AbortSignal): Promise<void> {
    const metadata = new Metadata();
    metadata.set(INSTANCE_KEY, `agent-${++this.#instances}`);
    for (let failures = 1; !signal.aborted; failures++) {
      if (this.#hub?.life.aborted === false) {
        await this.#stream({ member, metadata, life: signal }, this.#hub);
        failures = 1;
      }
      await pause(fullJitterMs({ baseMs: 250, maxMs: 5_000 }, failures), signal);
    }
  }

  async #stream({ member, metadata, life: agentLife }: AgentEnd, { streams, life: hubLife }: HubEnd): Promise<void> {
    const { random, trace } = this.#around;
    const up = new Wire("agent", this.#around, SyncRequest);
    const down = new Wire("hub", this.#around, SyncResponse);
    let isPaused = false;
    const call = Object.assign(new EventEmitter(), {
      cancelled: false,
      metadata,
      pause: () => (isPaused = true),
      resume: () => (isPaused = false),
      write: (message: SyncResponse) => down.write(message),
      getAuthContext: () => ({ sslPeerCertificate: CERTIFICATE }),
    });
    const session = new Session(up, member, MEMBER_ID);
    const ended = Promise.withResolvers<void>();
    let state: "open" | "cut" | "closed" = "open";
    const cut = (): void => {
      if (state !== "open") return;
      state = "cut";
      trace.note("the stream breaks");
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
