import { pause } from "../../kube/meta/timing.ts";
import type { Authority, KeyPair } from "../pki/authority.ts";
import type { Listener } from "./listener.ts";
import type { Signers } from "./signers.ts";

export interface ServingTerms {
  readonly hosts: readonly string[];
  readonly lifeMs: number;
}

export interface ServingCertificate {
  keepFresh(signal: AbortSignal): Promise<void>;
}

/**
 * Gives the listener the hub's own certificate. It lives only in memory, and is replaced without a dropped stream: at
 * half its life, and when the CA changes.
 */
export async function issueServingCertificate(
  authority: Authority,
  signers: Signers,
  listener: Pick<Listener, "secureWith">,
  { hosts, lifeMs }: ServingTerms,
): Promise<ServingCertificate> {
  // The bundle is read first, so that a CA which changes meanwhile is noticed.
  const issue = async (): Promise<KeyPair & { bundle: string }> => ({
    bundle: authority.bundle,
    ...(await authority.issueServing(hosts, lifeMs)),
  });
  let pair = await issue();
  const install = (): void => listener.secureWith({ ca: signers.bundle, cert: pair.certificate, key: pair.key });
  signers.onChange = install;
  install();

  return {
    async keepFresh(signal) {
      for (;;) {
        const due = new AbortController();
        const waiting = AbortSignal.any([signal, due.signal]);
        await Promise.race([pause(lifeMs / 2, waiting), authority.replaced(pair.bundle, waiting)]);
        due.abort();
        if (signal.aborted) return;
        pair = await issue();
        install();
      }
    },
  };
}
