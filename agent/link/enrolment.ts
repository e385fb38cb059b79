import { createPublicKey, hash, verify, X509Certificate } from "node:crypto";
import { Metadata, status } from "@grpc/grpc-js";
import { fingerprintOf, splitPem } from "../../kube/api/fingerprint.ts";
import { newKey } from "../../kube/api/keyring.ts";
import { messageOf, TerminalError } from "../../kube/meta/errors.ts";
import { backoffMs } from "../../kube/meta/timing.ts";
import { dial, HubError, type Tls, type UnaryMethod } from "../../kube/program/dial.ts";
import type { Address } from "../../kube/program/flags.ts";
import { trackCertificate } from "../../kube/telemetry/certificate-expiry.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import {
  type ClusterProfile,
  EnrolmentServiceClient,
  type GetAuthorityResponse,
} from "../../proto/towline/v1/enrolment.ts";
import { ENROLMENT_TIMEOUT } from "../timings.ts";
import {
  type CredentialStore,
  type Credentials,
  parseCredentials,
  type StoredCredentials,
  whyUnusable,
} from "./credentials.ts";

export interface EnrolmentOptions {
  readonly hub: Address;
  readonly caFingerprint: string;
  readonly cluster: string;
  readonly memberId: string;
  readonly profile: ClusterProfile;
  readonly readToken: () => Promise<string | undefined>;
  readonly log: Logger;
}

const FINAL_CODES = [status.UNAUTHENTICATED, status.PERMISSION_DENIED, status.INVALID_ARGUMENT, status.ALREADY_EXISTS];

export function publicKeyOf(key: string): Buffer {
  return createPublicKey(key).export({ type: "spki", format: "der" });
}

/** The CAs that a fingerprint vouches for: its own, and the rest of the bundle where that CA has signed it. */
export function vouchedFor(fingerprint: string, { caBundle, signature }: GetAuthorityResponse): string | undefined {
  const pinned = splitPem(caBundle).find((pem) => fingerprintOf(pem) === fingerprint);
  if (!pinned) return undefined;
  return verify("sha256", Buffer.from(caBundle), new X509Certificate(pinned).publicKey, signature) ? caBundle : pinned;
}

/** Makes one call, and closes the client. */
export function callOnce<In, Out>(
  client: { close(): void },
  method: UnaryMethod<In, Out>,
  request: In,
  signal: AbortSignal,
  timeoutMs: number = ENROLMENT_TIMEOUT.baseMs,
): Promise<Out> {
  return new Promise((resolve, reject) => {
    const cancel = (): void => call.cancel();
    const call = method.call(
      client,
      request,
      new Metadata(),
      { deadline: Date.now() + timeoutMs },
      (error, response) => {
        signal.removeEventListener("abort", cancel);
        client.close();
        if (error) reject(new HubError(error));
        else resolve(response);
      },
    );
    signal.addEventListener("abort", cancel);
  });
}

/** Gets the agent's certificate, and keeps it fresh. */
export class Enrolment {
  readonly #store: CredentialStore;
  readonly #options: EnrolmentOptions;
  #current: Credentials | undefined;
  #isDuplicate: boolean | undefined;
  #updating = Promise.resolve();
  #timeouts = 0;

  constructor(store: CredentialStore, options: EnrolmentOptions) {
    this.#store = store;
    this.#options = options;
    trackCertificate("ca", () => this.#stored?.["ca.crt"]);
    trackCertificate("agent", () => this.#stored?.["tls.crt"]);
  }

  /** Whether this cluster has ever held a certificate. */
  get hasEnrolled(): boolean {
    return this.#stored?.["tls.crt"] !== undefined;
  }

  /** Of the CAs that came with the certificate, in order. */
  get caFingerprints(): string[] {
    try {
      return splitPem(this.#stored?.["ca.crt"] ?? "").map(fingerprintOf);
    } catch {
      // A damaged bundle is not the hub's, and so is renewed.
      return [];
    }
  }

  /** When half of the certificate's life has passed. */
  get renewAtMs(): number {
    const certificate = this.#current?.certificate;
    return certificate ? (certificate.validFromDate.getTime() + certificate.validToDate.getTime()) / 2 : 0;
  }

  /**
   * The credentials to dial with. The token is spent only where those that we hold cannot serve; `refused` says that
   * the hub has turned them down. A TerminalError means that only a person can help.
   */
  async credentials(refused: boolean, signal: AbortSignal): Promise<Tls> {
    const { cluster, caFingerprint, readToken, log } = this.#options;
    this.#current ??= parseCredentials(await this.#store.load());
    const { stored, certificate } = this.#current;
    const problem = whyUnusable(this.#current, cluster);
    if (!problem && !refused && stored["ca-fingerprint"] === caFingerprint) return this.#tls();

    try {
      const token = await readToken().catch((cause: unknown) => {
        throw new TerminalError("NoToken", messageOf(cause));
      });
      if (token && (!certificate || hash("sha256", token) !== stored["token-hash"])) await this.#enrol(token, signal);
      else if (problem) throw new TerminalError("NoToken", `${problem}; give it a new join token with --token-file`);
    } catch (error) {
      if (problem) throw error;
      log.warn({ error: messageOf(error) }, "cannot enrol anew; keeping the present certificate");
    }
    return this.#tls();
  }

  /** Whether the certificate has been renewed since these credentials were given out. */
  hasReplaced({ certificate }: Tls): boolean {
    return certificate !== this.#tls().certificate;
  }

  /** Whether the hub has called this cluster a copy of another, and has not served it since. */
  get isDuplicate(): boolean {
    return this.#isDuplicate ?? this.#stored?.duplicate === "true";
  }

  /** Stored, because a clone that restarts would otherwise look just like the original after a restart. */
  async setDuplicate(isDuplicate: boolean): Promise<void> {
    if (isDuplicate === this.isDuplicate) return;
    this.#isDuplicate = isDuplicate;
    await this.#update({ duplicate: String(isDuplicate) }).catch((error: unknown) => {
      this.#options.log.warn({ error: messageOf(error) }, "cannot store whether this agent is a duplicate");
    });
  }

  async renew(signal: AbortSignal): Promise<void> {
    const key = newKey().privateKey;
    const client = dial(EnrolmentServiceClient, this.#options.hub, this.#tls());
    const { certificate, caBundle } = await this.#call(client, client.renew, { publicKey: publicKeyOf(key) }, signal);
    await this.#update({ "tls.crt": certificate, "tls.key": key, "ca.crt": caBundle });
  }

  get #stored(): StoredCredentials | undefined {
    return this.#current?.stored;
  }

  #tls(): Tls {
    return this.#current?.tls ?? { ca: "" };
  }

  /** A link that is too slow for one call gets more time for the next. */
  async #call<In, Out>(
    client: { close(): void },
    method: UnaryMethod<In, Out>,
    request: In,
    signal: AbortSignal,
  ): Promise<Out> {
    try {
      return await callOnce(client, method, request, signal, backoffMs(ENROLMENT_TIMEOUT, this.#timeouts + 1));
    } catch (error) {
      if (error instanceof HubError && error.code === status.DEADLINE_EXCEEDED) this.#timeouts++;
      throw error;
    }
  }

  /** One at a time, so that none undoes another. */
  #update(changes: StoredCredentials): Promise<void> {
    this.#updating = this.#updating.catch(() => {}).then(() => this.#save({ ...this.#stored, ...changes }));
    return this.#updating;
  }

  async #save(credentials: StoredCredentials): Promise<void> {
    await this.#store.save(credentials);
    this.#current = parseCredentials(credentials);
  }

  async #pinnedAuthority(signal: AbortSignal): Promise<string> {
    const { hub, caFingerprint } = this.#options;
    const unverified = dial(EnrolmentServiceClient, hub, {});
    const pinned = vouchedFor(caFingerprint, await this.#call(unverified, unverified.getAuthority, {}, signal));
    // The pinned CA may have been retired since, after handing over to those that we hold.
    const successors = this.#stored?.["ca-fingerprint"] === caFingerprint ? this.#stored["ca.crt"] : undefined;
    const trusted = pinned ?? successors;
    if (trusted) return trusted;
    throw new TerminalError("WrongAuthority", `the hub's CA does not have the fingerprint ${caFingerprint}`);
  }

  async #enrol(token: string, signal: AbortSignal): Promise<void> {
    const { hub, cluster, memberId, profile, caFingerprint, log } = this.#options;
    const ca = await this.#pinnedAuthority(signal);
    const key = this.#stored?.["pending.key"] ?? newKey().privateKey;
    if (key !== this.#stored?.["pending.key"]) await this.#save({ ...this.#stored, "pending.key": key });

    const client = dial(EnrolmentServiceClient, hub, { ca });
    const request = { token, cluster, memberId, profile, publicKey: publicKeyOf(key) };
    const { certificate, caBundle } = await this.#call(client, client.enrol, request, signal).catch(
      (cause: unknown) => {
        const isFinal = cause instanceof HubError && FINAL_CODES.includes(cause.code);
        throw isFinal ? new TerminalError("Refused", "the hub refuses to enrol this cluster", { cause }) : cause;
      },
    );
    await this.#save({
      "tls.crt": certificate,
      "tls.key": key,
      "ca.crt": caBundle,
      cluster,
      "token-hash": hash("sha256", token),
      "ca-fingerprint": caFingerprint,
    });
    this.#isDuplicate = false;
    log.info({ cluster }, "enrolled");
  }
}
