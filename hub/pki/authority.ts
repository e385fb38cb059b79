import { hash, sign, X509Certificate } from "node:crypto";
import { LRUCache } from "lru-cache";
import { CLUSTERS } from "../../kube/api/cluster.ts";
import { fingerprintOf, splitPem } from "../../kube/api/fingerprint.ts";
import { bundleOf, CA_SECRET, type KeyPair, type Phase, phaseOf, readKeyring } from "../../kube/api/keyring.ts";
import { HUB_SERVER_NAME } from "../../kube/api/stream.ts";
import { SECRETS } from "../../kube/client/builtin.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { ignoring, messageOf } from "../../kube/meta/errors.ts";
import { decodeSecretData, keyOf, type StringMap } from "../../kube/meta/objects.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import { trackCertificate } from "../../kube/telemetry/certificate-expiry.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { ensureAuthority, Issuer, isSignedBy } from "./certificates.ts";
import { type AgentIdentity, agentUri, isEnrolled, REVOKED } from "./identity.ts";

export type { KeyPair };

/** This folder issues certificates: the hub's own, its agents', and those of the chart's bundled control plane. */

interface State {
  readonly phase: Phase;
  readonly bundle: string;
  readonly fingerprints: readonly string[];
  readonly signature: Buffer;
  readonly trusted: readonly X509Certificate[];
  /** Whether one of `trusted` has signed it, by a certificate's hash. A new connection asks that several times. */
  readonly verdicts: LRUCache<string, boolean>;
  readonly ofClients: Issuer;
  readonly ofServers: Issuer;
}

const REPLICA_URI = "towline://replica";
const VERDICTS_KEPT = 1_000;

async function stateOf(data: StringMap): Promise<State> {
  try {
    const keyring = readKeyring(data);
    const { signer, next, previous } = keyring;
    if (next) await Issuer.of(next);
    const [ofClients, ofServers] = await Promise.all([Issuer.of(signer), Issuer.of(previous ?? signer)]);
    const bundle = bundleOf(keyring);
    const trusted = splitPem(bundle).map((pem) => new X509Certificate(pem));
    const fingerprints = splitPem(bundle).map(fingerprintOf);
    const signature = sign("sha256", Buffer.from(bundle), signer.key);
    const verdicts = new LRUCache<string, boolean>({ max: VERDICTS_KEPT });
    return { phase: phaseOf(keyring), bundle, fingerprints, signature, trusted, verdicts, ofClients, ofServers };
  } catch (cause) {
    throw new Error(`Secret ${keyOf(CA_SECRET)} must hold a P-256 CA in each pair of .crt and .key`, { cause });
  }
}

/** No agent that has enrolled would trust a new CA, or be trusted by it. */
async function refuseLockout(client: KubeClient): Promise<void> {
  // On the first start there is no CRD yet.
  const enrolled = (await client.list(CLUSTERS).catch(ignoring(404)))?.filter(isEnrolled) ?? [];
  if (!enrolled[0]) return;
  const { name } = enrolled[0].metadata;
  const who = enrolled.length > 1 ? `${name} and ${enrolled.length - 1} more` : name;
  throw new Error(
    `Secret ${keyOf(CA_SECRET)} is missing, and a new CA would lock out the enrolled clusters (${who}). ` +
      "Restore it from a backup. Or, to start afresh and give each agent a new token and fingerprint, revoke them all: " +
      `kubectl get clusters.cluster.karmada.io -o name | xargs kubectl patch --type merge -p '{"spec":{"registrationId":"${REVOKED}"}}'`,
  );
}

/** The hub's certificate authority: one CA, or two during a rotation. It signs the hub's certificates and agents'. */
export class Authority {
  /** Two for each agent. An emitter would search through them all whenever one leaves. */
  readonly #waiting = new Set<() => void>();
  #state: State;

  private constructor(state: State) {
    this.#state = state;
    trackCertificate("ca", () => this.#state.ofServers.bundle);
  }

  /** Reads the CA's Secret, or makes it where that locks nobody out. */
  static async load(client: KubeClient): Promise<Authority> {
    if (!(await client.get(SECRETS, CA_SECRET))) await refuseLockout(client);
    return new Authority(await stateOf(await ensureAuthority(client, CA_SECRET)));
  }

  /** The PEM certificates that peers should trust. The first is of the CA that signs for agents. */
  get bundle(): string {
    return this.#state.bundle;
  }

  /** The first CA's signature over `bundle`. */
  get signature(): Buffer {
    return this.#state.signature;
  }

  get fingerprints(): readonly string[] {
    return this.#state.fingerprints;
  }

  get phase(): Phase {
    return this.#state.phase;
  }

  /** Keeps up with the Secret. One that is missing or damaged changes nothing. */
  follow({ client, log }: { readonly client: KubeClient; readonly log: Logger }): void {
    const selection = { namespace: CA_SECRET.namespace, fieldSelector: `metadata.name=${CA_SECRET.name}` };
    const adopt = async (data: StringMap): Promise<void> => {
      const state = await stateOf(data);
      if (state.bundle === this.bundle) return;
      this.#state = state;
      log.info({ phase: state.phase, fingerprints: this.fingerprints }, "CA changed");
      for (const wake of [...this.#waiting]) wake();
    };
    let inTurn = Promise.resolve();
    new Informer(client, SECRETS, { log, ...selection }).subscribe((secret) => {
      inTurn = inTurn
        .then(() => secret && adopt(decodeSecretData(secret)))
        .catch((error: unknown) => log.error({ error: messageOf(error) }, "keeping the CA as it was"));
    }, client.signal);
  }

  /** Resolves once the bundle is no longer this one, or `signal` ends. */
  replaced(bundle: string, signal: AbortSignal): Promise<void> {
    if (bundle !== this.bundle || signal.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        this.#waiting.delete(wake);
        signal.removeEventListener("abort", wake);
        resolve();
      };
      this.#waiting.add(wake);
      signal.addEventListener("abort", wake);
    });
  }

  /** Whether a CA that is trusted now has signed this very certificate. */
  hasSigned(der: Buffer): boolean {
    const { trusted, verdicts } = this.#state;
    const key = hash("sha256", der, "base64");
    const verdict = verdicts.get(key) ?? isSignedBy(trusted, der);
    verdicts.set(key, verdict);
    return verdict;
  }

  issueAgent(agent: AgentIdentity, publicKey: Buffer, lifeMs: number): Promise<string> {
    const subject = `CN=${agent.cluster}, O=towline:agents`;
    return this.#state.ofClients.certify({ subject, usages: ["clientAuth"], uri: agentUri(agent), lifeMs }, publicKey);
  }

  /** What one replica shows to another. Its key never leaves the process. */
  issueReplica(lifeMs: number): Promise<KeyPair> {
    const subject = `CN=${HUB_SERVER_NAME}, O=towline:replicas`;
    return this.#state.ofClients.issue({ subject, usages: ["clientAuth"], uri: REPLICA_URI, lifeMs });
  }

  /** The signature is checked here, because the endpoint also takes users' certificates, which may claim any name. */
  isReplica(der: Buffer | undefined): boolean {
    const certificate = der && new X509Certificate(der);
    return (
      certificate?.subjectAltName === `URI:${REPLICA_URI}` &&
      Date.parse(certificate.validTo) > Date.now() &&
      this.hasSigned(certificate.raw)
    );
  }

  async issueServing(names: readonly string[], lifeMs: number): Promise<KeyPair> {
    const hosts = [HUB_SERVER_NAME, "localhost", "127.0.0.1", ...names];
    const pair = await this.#state.ofServers.issue({
      subject: `CN=${HUB_SERVER_NAME}`,
      usages: ["serverAuth"],
      hosts,
      lifeMs,
    });
    trackCertificate("serving", () => pair.certificate);
    return pair;
  }
}
