import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { Metadata, status } from "@grpc/grpc-js";
import { DUPLICATE_KEY, INSTANCE_KEY, SILENCE_KEY } from "../../kube/api/stream.ts";
import { causeOf, messageOf, TerminalError } from "../../kube/meta/errors.ts";
import { fullJitterMs, pause } from "../../kube/meta/timing.ts";
import { dial, HubError, type Tls } from "../../kube/program/dial.ts";
import { type Address, formatAddress } from "../../kube/program/flags.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { AgentServiceClient, type SyncResponse } from "../../proto/towline/v1/agent.ts";
import { HELLO_TIMEOUT_MS, RECONNECT } from "../timings.ts";
import type { Enrolment } from "./enrolment.ts";
import { keepRenewing } from "./renewal.ts";
import { type Member, Session } from "./session.ts";

export interface LinkOptions {
  readonly hub: Address;
  readonly memberId: string;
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

  constructor(enrolment: Enrolment, options: LinkOptions, member: Member) {
    this.#enrolment = enrolment;
    this.#options = options;
    this.#member = member;
  }

  /** Rejects only where a cluster that has never enrolled cannot. One that has keeps its workloads, and keeps trying. */
  async run(signal: AbortSignal): Promise<void> {
    const { hub, log } = this.#options;
    let refused = false;
    for (let failures = 1; !signal.aborted; failures++) {
      const startedMs = Date.now();
      let tls: Tls | undefined;
      try {
        const { least, eachFailure, most } = HELLO_TIMEOUT_MS;
        const helloMs = Math.min(Math.max(least, failures * eachFailure), most);
        tls = await this.#enrolment.credentials(refused, signal);
        await this.#stream(tls, helloMs, signal);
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

  async #stream(tls: Tls, helloMs: number, signal: AbortSignal): Promise<void> {
    const { hub, memberId, log } = this.#options;
    const client = dial(AgentServiceClient, hub, tls);
    const metadata = new Metadata();
    metadata.set(INSTANCE_KEY, this.#instance);
    if (this.#enrolment.isDuplicate) metadata.set(DUPLICATE_KEY, "true");
    if (this.#heardAtMs) metadata.set(SILENCE_KEY, String(Math.floor(performance.now() - this.#heardAtMs)));
    const call = client.sync(metadata);
    const session = new Session(call, this.#member, memberId);
    const ended = new AbortController();
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const greeting = setTimeout(() => reject(new Error("it does not answer")), helloMs);
    signal.addEventListener("abort", () => resolve(), { signal: ended.signal });
    if (signal.aborted) resolve();
    call.on("error", (error: Error & { code: status; details: string }) => reject(new HubError(error)));
    call.on("end", () => reject(new Error("it ended the stream")));
    call.on("data", (response: SyncResponse) => {
      if (ended.signal.aborted) return;
      clearTimeout(greeting);
      session.receive(response);
      // A Hello alone says nothing of Works.
      if (response.message?.$case !== "hello") this.#heardAtMs = performance.now();
      if (!session.isSynced || this.problem === undefined) return;
      this.problem = undefined;
      void this.#enrolment.setDuplicate(false);
      log.info({ hub: formatAddress(hub) }, "connected");
    });
    const renewing = keepRenewing(this.#enrolment, client, log, ended.signal);
    try {
      await promise;
    } finally {
      clearTimeout(greeting);
      ended.abort();
      session.close();
      call.cancel();
      client.close();
      await renewing;
    }
  }
}
