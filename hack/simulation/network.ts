import { EventEmitter } from "node:events";
import { type Member, Session } from "../../agent/link/session.ts";
import { type AgentIdentity, agentUri } from "../../hub/clusters/identity.ts";
import type { Streams } from "../../hub/gateway/streams.ts";
import { fullJitterMs, pause } from "../../kube/timing.ts";
import { SyncRequest, SyncResponse } from "../../proto/towline/v1/agent.ts";
import type { Surroundings } from "./weather.ts";
import { Wire } from "./wire.ts";

export const AGENT: AgentIdentity = { cluster: "east", registrationId: "registration" };
export const MEMBER_ID = "member";

/** Pings find a dead peer within this time. */
const NOTICE_MS = 6_000;
const CERTIFICATE = { subjectaltname: `URI:${agentUri(AGENT)}`, valid_to: "Jan 1 00:00:00 2100 GMT" };

/** Stands in for gRPC and TLS between the agent's Session and the hub's Streams. */
export class Network {
  /** Breaks the present stream. Each end finds out in its own time. */
  cut: () => void = () => {};
  readonly #around: Surroundings;
  #hub: { streams: Streams; signal: AbortSignal } | undefined;

  constructor(around: Surroundings) {
    this.#around = around;
  }

  listen(streams: Streams, signal: AbortSignal): void {
    this.#hub = { streams, signal };
  }

  /** Keeps one stream open until `signal` ends, as the agent's Link does. */
  async dial(member: Member, signal: AbortSignal): Promise<void> {
    for (let failures = 1; !signal.aborted; failures++) {
      if (this.#hub?.signal.aborted === false) {
        await this.#stream(member, signal, this.#hub.streams, this.#hub.signal);
        failures = 1;
      }
      await pause(fullJitterMs({ baseMs: 250, maxMs: 5_000 }, failures), signal);
    }
  }

  async #stream(member: Member, agentLife: AbortSignal, streams: Streams, hubLife: AbortSignal): Promise<void> {
    const { random, trace } = this.#around;
    const up = new Wire("agent", this.#around, SyncRequest);
    const down = new Wire("hub", this.#around, SyncResponse);
    const call = Object.assign(new EventEmitter(), {
      cancelled: false,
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
    up.deliver = (message) => hubLife.aborted || call.emit("data", message);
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
