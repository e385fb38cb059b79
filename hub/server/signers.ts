import { X509Certificate } from "node:crypto";
import type { PeerCertificate } from "node:tls";
import { CONFIG_MAPS } from "../../kube/client/builtin.ts";
import { messageOf } from "../../kube/meta/errors.ts";
import { keyOf } from "../../kube/meta/objects.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import type { Authority } from "../pki/authority.ts";
import { isSignedBy } from "../pki/certificates.ts";
import type { Io } from "../state/state.ts";

/** Where an API server publishes the CAs whose client certificates it accepts. */
const PUBLISHED = { namespace: "kube-system", name: "extension-apiserver-authentication" };

/** A damaged certificate is left out, so that it locks nobody else out. */
function parseBundle(pem: string): X509Certificate[] {
  return (pem.match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g) ?? []).flatMap((block) => {
    try {
      return new X509Certificate(block);
    } catch {
      return [];
    }
  });
}

/** The CAs of agents and of users. TLS trusts them all alike, so only a signature tells the two kinds apart. */
export class Signers {
  readonly #authority: Authority;
  #ofUsers: readonly X509Certificate[] = [];
  /** Called when the users' CAs have changed. */
  onChange: () => void = () => {};

  constructor(authority: Authority) {
    this.#authority = authority;
  }

  /** Every CA, as PEM. */
  get bundle(): string {
    return [this.#authority.bundle, ...this.#ofUsers].join("");
  }

  trustUsersOf(bundle: string): void {
    this.#ofUsers = parseBundle(bundle);
    this.onChange();
  }

  /** Keeps up with the API server's client CAs. While they cannot be read, tokens and agents still work. */
  async follow({ client, log }: Io): Promise<void> {
    const selection = { namespace: PUBLISHED.namespace, fieldSelector: `metadata.name=${PUBLISHED.name}` };
    const published = new Informer(client, CONFIG_MAPS, { log, ...selection });
    published.subscribe((after) => this.trustUsersOf(after?.data?.["client-ca-file"] ?? ""), client.signal);
    await published.requireSynced().catch((error: unknown) => {
      log.warn({ configMap: keyOf(PUBLISHED), error: messageOf(error) }, "users' certificates are not accepted yet");
    });
  }

  /** Whose CA signed this very certificate. A CA that is in both sets counts as the agents'. */
  holderOf({ raw }: Pick<PeerCertificate, "raw">): "agent" | "user" | undefined {
    if (this.#authority.hasSigned(raw)) return "agent";
    return isSignedBy(this.#ofUsers, raw) ? "user" : undefined;
  }
}
