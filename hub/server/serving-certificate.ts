import { experimental, type ServerCredentials } from "@grpc/grpc-js";
import { pause } from "../../kube/meta/timing.ts";
import type { Authority, KeyPair } from "../pki/authority.ts";
import type { Signers } from "./signers.ts";

export interface ServingTerms {
  readonly hosts: readonly string[];
  readonly lifeMs: number;
}

interface Issued extends KeyPair {
  /** The authority's, at the time. */
  readonly bundle: string;
}

async function issue(authority: Authority, { hosts, lifeMs }: ServingTerms): Promise<Issued> {
  const { bundle } = authority;
  return { bundle, ...(await authority.issueServing(hosts, lifeMs)) };
}

/**
 * The hub's own certificate. It lives only in memory, and is replaced without a dropped stream: at half its life, and
 * when the CA changes.
 */
export class ServingCertificate implements experimental.CertificateProvider {
  readonly #authority: Authority;
  readonly #signers: Signers;
  readonly #terms: ServingTerms;
  readonly #caListeners = new Set<experimental.CaCertificateUpdateListener>();
  readonly #listeners = new Set<experimental.IdentityCertificateUpdateListener>();
  #pair: Issued;

  private constructor(authority: Authority, signers: Signers, terms: ServingTerms, pair: Issued) {
    this.#authority = authority;
    this.#terms = terms;
    this.#pair = pair;
    this.#signers = signers;
    signers.onChange = () => {
      for (const listener of this.#caListeners) this.#tellCas(listener);
    };
  }

  static async issue(authority: Authority, signers: Signers, terms: ServingTerms): Promise<ServingCertificate> {
    return new ServingCertificate(authority, signers, terms, await issue(authority, terms));
  }

  /** A client certificate is asked for but not required: an agent has none when it enrols, and a user may have a token. */
  credentials(): ServerCredentials {
    return experimental.createCertificateProviderServerCredentials(this, this, false);
  }

  async keepFresh(signal: AbortSignal): Promise<void> {
    for (await this.#untilDue(signal); !signal.aborted; await this.#untilDue(signal)) {
      this.#pair = await issue(this.#authority, this.#terms);
      for (const listener of this.#caListeners) this.#tellCas(listener);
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

  async #untilDue(signal: AbortSignal): Promise<void> {
    const due = new AbortController();
    const waiting = AbortSignal.any([signal, due.signal]);
    await Promise.race([pause(this.#terms.lifeMs / 2, waiting), this.#authority.replaced(this.#pair.bundle, waiting)]);
    due.abort();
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
