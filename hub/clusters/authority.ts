import { X509Certificate } from "node:crypto";
import { HUB_NAMESPACE } from "../../kube/api/keys.ts";
import type { KubeClient } from "../../kube/client.ts";
import { trackCertificate } from "../../kube/program/certificate-expiry.ts";
import { HUB_SERVER_NAME } from "../../kube/stream.ts";
import { Issuer, type KeyPair } from "../certificates.ts";
import { type AgentIdentity, agentUri } from "./identity.ts";

export type { KeyPair };

const CA_SECRET = { namespace: HUB_NAMESPACE, name: "towline-ca" };
const REPLICA_URI = "towline://replica";

/** The hub's certificate authority. It signs the hub's own certificates and every agent's. */
export class Authority {
  /** The PEM certificates that peers should trust. */
  readonly bundle: string;
  readonly #issuer: Issuer;

  private constructor(issuer: Issuer) {
    this.bundle = issuer.bundle;
    this.#issuer = issuer;
    trackCertificate("ca", () => this.bundle);
  }

  /** Reads the CA's Secret, or makes it. */
  static async load(client: KubeClient): Promise<Authority> {
    return new Authority(await Issuer.load(client, CA_SECRET));
  }

  issueAgent(agent: AgentIdentity, publicKey: Buffer, lifeMs: number): Promise<string> {
    const subject = `CN=${agent.cluster}, O=towline:agents`;
    return this.#issuer.certify({ subject, usages: ["clientAuth"], uri: agentUri(agent), lifeMs }, publicKey);
  }

  /** What one replica shows to another. Its key never leaves the process. */
  issueReplica(lifeMs: number): Promise<KeyPair> {
    const subject = `CN=${HUB_SERVER_NAME}, O=towline:replicas`;
    return this.#issuer.issue({ subject, usages: ["clientAuth"], uri: REPLICA_URI, lifeMs });
  }

  /** The signature is checked here, because the endpoint also takes users' certificates, which may claim any name. */
  isReplica(der: Buffer | undefined): boolean {
    const certificate = der && new X509Certificate(der);
    return (
      certificate?.subjectAltName === `URI:${REPLICA_URI}` &&
      Date.parse(certificate.validTo) > Date.now() &&
      certificate.verify(new X509Certificate(this.bundle).publicKey)
    );
  }

  async issueServing(names: readonly string[], lifeMs: number): Promise<KeyPair> {
    const hosts = [HUB_SERVER_NAME, "localhost", "127.0.0.1", ...names];
    const pair = await this.#issuer.issue({ subject: `CN=${HUB_SERVER_NAME}`, usages: ["serverAuth"], hosts, lifeMs });
    trackCertificate("serving", () => pair.certificate);
    return pair;
  }
}
