import { experimental, type ServerCredentials } from "@grpc/grpc-js";
import { pause } from "../../kube/timing.ts";
import type { Authority, KeyPair } from "../clusters/authority.ts";
import type { Signers } from "./signers.ts";

const LIFE_MS = 30 * 86_400_000;

/** The hub's own certificate. It lives only in memory, and is replaced at half its life without a dropped stream. */
export class ServingCertificate implements experimental.CertificateProvider {
  readonly #authority: Authority;
  readonly #signers: Signers;
  readonly #hosts: readonly string[];
  readonly #caListeners = new Set<experimental.CaCertificateUpdateListener>();
  readonly #listeners = new Set<experimental.IdentityCertificateUpdateListener>();
  #pair: KeyPair;

  private constructor(authority: Authority, signers: Signers, hosts: readonly string[], pair: KeyPair) {
    this.#authority = authority;
    this.#hosts = hosts;
    this.#pair = pair;
    this.#signers = signers;
    signers.onChange = () => {
      for (const listener of this.#caListeners) this.#tellCas(listener);
    };
  }

  static async issue(authority: Authority, signers: Signers, hosts: readonly string[]): Promise<ServingCertificate> {
    return new ServingCertificate(authority, signers, hosts, await authority.issueServing(hosts, LIFE_MS));
  }

  /** A client certificate is asked for but not required: an agent has none when it enrols, and a user may have a token. */
  credentials(): ServerCredentials {
    return experimental.createCertificateProviderServerCredentials(this, this, false);
  }

  async keepFresh(signal: AbortSignal): Promise<void> {
    for (await pause(LIFE_MS / 2, signal); !signal.aborted; await pause(LIFE_MS / 2, signal)) {
      this.#pair = await this.#authority.issueServing(this.#hosts, LIFE_MS);
      for (const listener of this.#listeners) this.#tell(listener);
    }
  }

  addIdentityCertificateListener(listener: experimental.IdentityCertificateUpdateListener): void {
    this.#listeners.add(listener);
    this.#tell(listener);
  }

  removeIdentityCertificateListener(listener: experimental.IdentityCertificateUpdateListener): void {
    this.#listeners.delete(listener);
  }

  addCaCertificateListener(listener: experimental.CaCertificateUpdateListener): void {
    this.#caListeners.add(listener);
    this.#tellCas(listener);
  }

  removeCaCertificateListener(listener: experimental.CaCertificateUpdateListener): void {
    this.#caListeners.delete(listener);
  }

  #tellCas(listener: experimental.CaCertificateUpdateListener): void {
    // grpc-js starts to listen for the result only after it has added its listener.
    queueMicrotask(() => listener({ caCertificate: Buffer.from(this.#signers.bundle) }));
  }

  #tell(listener: experimental.IdentityCertificateUpdateListener): void {
    const { certificate, key } = this.#pair;
    queueMicrotask(() => listener({ certificate: Buffer.from(certificate), privateKey: Buffer.from(key) }));
  }
}
