import { experimental, type ServerCredentials } from "@grpc/grpc-js";
import { pause } from "../../kube/meta/timing.ts";
import type { Authority, KeyPair } from "../pki/authority.ts";
import type { Signers } from "./signers.ts";

export interface ServingTerms {
  readonly hosts: readonly string[];
  readonly lifeMs: number;
}

export interface ServingCertificate {
  readonly credentials: ServerCredentials;
  keepFresh(signal: AbortSignal): Promise<void>;
}

interface Feed<T> {
  add(listener: (value: T) => void): void;
  remove(listener: (value: T) => void): void;
  tellAll(): void;
}

/** Tells grpc-js's listeners the `current` value: each as it is added, and all of them on `tellAll`. */
function feed<T>(current: () => T): Feed<T> {
  const listeners = new Set<(value: T) => void>();
  // grpc-js starts to listen for the result only after it has added its listener.
  const tell = (listener: (value: T) => void): void => queueMicrotask(() => listener(current()));
  return {
    add(listener) {
      listeners.add(listener);
      tell(listener);
    },
    remove: (listener) => listeners.delete(listener),
    tellAll: () => listeners.forEach(tell),
  };
}

/**
 * The hub's own certificate. It lives only in memory, and is replaced without a dropped stream: at half its life, and
 * when the CA changes.
 */
export async function issueServingCertificate(
  authority: Authority,
  signers: Signers,
  { hosts, lifeMs }: ServingTerms,
): Promise<ServingCertificate> {
  // The bundle is read first, so that a CA which changes meanwhile is noticed.
  const issue = async (): Promise<KeyPair & { bundle: string }> => ({
    bundle: authority.bundle,
    ...(await authority.issueServing(hosts, lifeMs)),
  });
  let pair = await issue();
  const cas = feed(() => ({ caCertificate: Buffer.from(signers.bundle) }));
  const identity = feed(() => ({ certificate: Buffer.from(pair.certificate), privateKey: Buffer.from(pair.key) }));
  signers.onChange = cas.tellAll;
  const provider: experimental.CertificateProvider = {
    addCaCertificateListener: cas.add,
    removeCaCertificateListener: cas.remove,
    addIdentityCertificateListener: identity.add,
    removeIdentityCertificateListener: identity.remove,
  };

  return {
    // A client certificate is asked for but not required: an agent has none when it enrols, and a user may have a token.
    credentials: experimental.createCertificateProviderServerCredentials(provider, provider, false),
    async keepFresh(signal) {
      for (;;) {
        const due = new AbortController();
        const waiting = AbortSignal.any([signal, due.signal]);
        await Promise.race([pause(lifeMs / 2, waiting), authority.replaced(pair.bundle, waiting)]);
        due.abort();
        if (signal.aborted) return;
        pair = await issue();
        cas.tellAll();
        identity.tellAll();
      }
    },
  };
}
