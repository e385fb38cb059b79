import { randomBytes } from "node:crypto";
import type { Socket } from "node:net";
import { hostname } from "node:os";
import { Metadata, status } from "@grpc/grpc-js";
import { type Line, onCall } from "../../kube/api/line.ts";
import { completeTimings, type LinkTimings } from "../../kube/api/link-timings.ts";
import { DUPLICATE_KEY, INSTANCE_KEY, SILENCE_KEY } from "../../kube/api/stream.ts";
import { causeOf, messageOf, TerminalError } from "../../kube/meta/errors.ts";
import { fullJitterMs, pause } from "../../kube/meta/timing.ts";
import { dial, HubError, type Tls } from "../../kube/program/dial.ts";
import { type Address, formatAddress } from "../../kube/program/flags.ts";
import { PieceError, type Unfinished } from "../../kube/runtime/pieces.ts";
import { countTraffic, linkTimeouts } from "../../kube/telemetry/link-metrics.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { AgentServiceClient, type SyncResponse } from "../../proto/towline/v1/agent.ts";
import { RECONNECT } from "../timings.ts";
import type { Enrolment } from "./enrolment.ts";
import { keepRenewing } from "./renewal.ts";
import { type Member, Session } from "./session.ts";
import { type DialWaits, dialWaits, patienceFor } from "./waits.ts";

export interface LinkOptions {
  readonly hub: Address;
  readonly memberId: string;
  /** What to ask the hub for. */
  readonly timings?: LinkTimings;
  readonly log: Logger;
}

/** Keeps one stream to the hub open. */
export class Link {
  /** Why there is no stream at present. */
  problem: string | undefined = "not connected to the hub yet";
  readonly #enrolment: Enrolment;
  readonly #options: LinkOptions;
  readonly #member: Member;
  /** The host's name is for people. Nothing stored would do for the rest, since a clone has copied that. */
  readonly #instance = `${hostname()
    .replace(/[^\w.-]/g, "")
    .slice(0, 63)}.${randomBytes(6).toString("hex")}`;
  #heardAtMs: number | undefined;
  /** Those that the hub last told us, or else our own. */
  #timings: LinkTimings;
  #unfinished: readonly Unfinished[] = [];

  constructor(enrolment: Enrolment, options: LinkOptions, member: Member) {
    this.#enrolment = enrolment;
    this.#options = options;
    this.#member = member;
    this.#timings = completeTimings(options.timings);
  }

  /** Rejects only where a cluster that has never enrolled cannot. One that has keeps its workloads, and keeps trying. */
  async run(signal: AbortSignal): Promise<void> {
    const { hub, log } = this.#options;
    let refused = false;
    for (let failures = 1; !signal.aborted; failures++) {
      const startedMs = Date.now();
      let tls: Tls | undefined;
      try {
        tls = await this.#enrolment.credentials(refused, signal);
        await this.#stream(tls, dialWaits(this.#timings, failures), signal);
      } catch (error) {
        if (signal.aborted) return;
        if (causeOf(error, TerminalError) && !this.#enrolment.hasEnrolled) throw error;
        const code = causeOf(error, HubError)?.code;
        // A stream ends with the certificate that opened it. That is no fault where we have renewed it since.
        if (code === status.UNAUTHENTICATED && tls && this.#enrolment.hasReplaced(tls)) {
          [refused, failures] = [false, 0];
          continue;
        }
        if (error instanceof HubError && code === status.ALREADY_EXISTS) await this.#enrolment.setDuplicate(true);
        refused = code === status.PERMISSION_DENIED || code === status.UNAUTHENTICATED;
        if (this.problem === undefined && Date.now() > startedMs + RECONNECT.maxMs) failures = 1;
        const problem = `no stream to the hub at ${formatAddress(hub)}: ${messageOf(error)}`;
        if (Number.isInteger(Math.log2(failures))) log.warn({ failures }, problem);
        this.problem = problem;
      }
      await pause(fullJitterMs(RECONNECT, failures), signal);
    }
  }

  async #stream(tls: Tls, { connectMs, answerMs }: DialWaits, signal: AbortSignal): Promise<void> {
    const { hub, memberId, timings, log } = this.#options;
    let socket: Socket | undefined;
    const onSocket = (opened: Socket): void => {
      if (line) return;
      socket = opened;
      clearTimeout(greeting);
      greeting = setTimeout(giveUpIfSilent, answerMs);
    };
    const client = dial(AgentServiceClient, hub, tls, { "grpc.keepalive_time_ms": -1, onSocket });
    const metadata = new Metadata();
    metadata.set(INSTANCE_KEY, this.#instance);
    if (this.#enrolment.isDuplicate) metadata.set(DUPLICATE_KEY, "true");
    if (this.#heardAtMs) metadata.set(SILENCE_KEY, String(Math.floor(performance.now() - this.#heardAtMs)));
    const call = client.sync(metadata);
    const session = new Session(call, this.#member, memberId, { timings, inherited: this.#unfinished });
    const ended = new AbortController();
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    let line: Line | undefined;
    let renewing: Promise<void> | undefined;
    const startRenewing = (): void => {
      renewing ??= keepRenewing(this.#enrolment, client, log, ended.signal);
    };
    let handshakeBytes = 0;
    const giveUpIfSilent = (): void => {
      if (line || !socket || socket.bytesRead === handshakeBytes) reject(new Error("it does not answer"));
      else {
        handshakeBytes = socket.bytesRead;
        greeting.refresh();
      }
    };
    let greeting = setTimeout(giveUpIfSilent, connectMs);
    const stopLooking = onCall("client", (found, headers) => {
      if (String(headers[INSTANCE_KEY]) !== this.#instance) return;
      line = found;
      line.onTraffic = countTraffic;
      line.watch(patienceFor(this.#timings));
      greeting.refresh();
      // Node must not lose a listener, or announce another call, while it is calling them.
      queueMicrotask(() => {
        stopLooking();
        startRenewing();
      });
    });
    signal.addEventListener("abort", () => resolve(), { signal: ended.signal });
    if (signal.aborted) resolve();
    call.on("error", (error: Error & { code: status; details: string }) => reject(new HubError(error)));
    call.on("end", () => reject(new Error("it ended the stream")));
    call.on("data", (response: SyncResponse) => {
      if (ended.signal.aborted) return;
      clearTimeout(greeting);
      let message: SyncResponse["message"];
      try {
        message = session.receive(response);
      } catch (error) {
        if (!(error instanceof PieceError)) throw error;
        reject(error);
      }
      if (message?.$case === "timings") {
        this.#timings = completeTimings(message.value);
        line?.watch(patienceFor(this.#timings));
      } else if (message?.$case === "hello") {
        if (session.isPaced) line?.widen();
      } else if (message) {
        // Only the other messages say anything of Works.
        this.#heardAtMs = performance.now();
      }
      if (!session.isSynced || this.problem === undefined) return;
      this.problem = undefined;
      void this.#enrolment.setDuplicate(false);
      log.info({ hub: formatAddress(hub) }, "connected");
    });
    // A renewal that is not due waits for a connection, so that a dial which fails costs only one call.
    if (this.#enrolment.renewAtMs <= Date.now()) startRenewing();
    try {
      await promise;
    } catch (error) {
      if (!line?.timedOut) throw error;
      linkTimeouts.inc();
      throw new Error(`it has been silent for over ${this.#timings.timeoutSeconds} s`);
    } finally {
      stopLooking();
      this.#unfinished = session.unfinished;
      clearTimeout(greeting);
      ended.abort();
      session.close();
      call.cancel();
      client.close();
      // Closing the client does not end a handshake that hangs.
      if (!line) socket?.destroy();
      await renewing;
    }
  }
}
