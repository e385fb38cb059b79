import { createPrivateKey, X509Certificate } from "node:crypto";
import { SECRETS } from "../../kube/client/builtin.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { decodeSecretData, encodeSecretData } from "../../kube/meta/objects.ts";
import type { Tls } from "../../kube/program/dial.ts";

/** The keys of the agent's credential Secret. This is a stored format: add keys, never change one. */
export interface StoredCredentials {
  readonly "tls.crt"?: string;
  readonly "tls.key"?: string;
  readonly "ca.crt"?: string;
  /** What the certificate was enrolled with, to tell a new token or another hub from the old. */
  readonly cluster?: string;
  readonly "token-hash"?: string;
  readonly "ca-fingerprint"?: string;
  /** Saved before it is offered: a token is bound to the first key that it sees, so a retry needs the same one. */
  readonly "pending.key"?: string;
  /** "true" from when the hub calls this agent a duplicate until it serves it. */
  readonly duplicate?: string;
}

export interface CredentialStore {
  load(): Promise<StoredCredentials>;
  save(credentials: StoredCredentials): Promise<void>;
}

export function credentialSecret(client: KubeClient, namespace: string): CredentialStore {
  const metadata = { namespace, name: "towline-agent-credentials" };
  return {
    async load() {
      const secret = await client.get(SECRETS, metadata);
      return secret ? decodeSecretData(secret) : {};
    },
    async save(credentials) {
      await client.apply(SECRETS, { metadata, data: encodeSecretData({ ...credentials }) }, "towline-agent");
    },
  };
}

/** Undefined where there is no certificate, or it is damaged. */
function certificateOf(stored: StoredCredentials): X509Certificate | undefined {
  try {
    const certificate = new X509Certificate(stored["tls.crt"] ?? "");
    return stored["ca.crt"] && certificate.checkPrivateKey(createPrivateKey(stored["tls.key"] ?? ""))
      ? certificate
      : undefined;
  } catch {
    return undefined;
  }
}

/** What is stored, parsed once, since every attempt to connect asks for it. */
export interface Credentials {
  readonly stored: StoredCredentials;
  readonly certificate: X509Certificate | undefined;
  readonly tls: Tls;
}

export function parseCredentials(stored: StoredCredentials): Credentials {
  const tls = { ca: stored["ca.crt"] ?? "", certificate: stored["tls.crt"], key: stored["tls.key"] };
  return { stored, certificate: certificateOf(stored), tls };
}

/** Why these credentials cannot serve an agent of this name, whatever the hub says. */
export function whyUnusable({ stored, certificate }: Credentials, cluster: string): string | undefined {
  if (!certificate) return "this cluster has not enrolled";
  if (stored.cluster !== cluster) return `this cluster enrolled as "${stored.cluster}", not "${cluster}"`;
  return certificate.validToDate.getTime() < Date.now() ? "the agent's certificate has expired" : undefined;
}
