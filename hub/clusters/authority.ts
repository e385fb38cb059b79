import "reflect-metadata";
import { createPrivateKey, generateKeyPairSync, randomBytes, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";
import { HUB_NAMESPACE } from "../../kube/api/keys.ts";
import { SECRETS } from "../../kube/builtin.ts";
import type { KubeClient } from "../../kube/client.ts";
import { ignoring } from "../../kube/errors.ts";
import { decodeSecretData, encodeSecretData, type StringMap } from "../../kube/objects.ts";
import { HUB_SERVER_NAME } from "../../kube/stream.ts";
import { type AgentIdentity, agentUri } from "./identity.ts";

export interface KeyPair {
  readonly certificate: string;
  readonly key: string;
}

const CA_SECRET = { namespace: HUB_NAMESPACE, name: "towline-ca" };
const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const CA_LIFE_MS = 3_650 * 86_400_000;
/** Certificates start in the past, for peers whose clocks are behind. */
const CLOCK_SKEW_MS = 5 * 60_000;

function newKey(): { publicKey: Buffer; privateKey: string } {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return {
    publicKey: publicKey.export({ type: "spki", format: "der" }),
    privateKey: privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
  };
}

function signingKeyOf(pem: string): Promise<webcrypto.CryptoKey> {
  const der = createPrivateKey(pem).export({ type: "pkcs8", format: "der" });
  return webcrypto.subtle.importKey("pkcs8", der, ALGORITHM, false, ["sign"]);
}

async function sign(
  signer: { name: string; key: webcrypto.CryptoKey },
  request: { name: string; publicKey: Buffer; lifeMs: number; extensions: x509.Extension[] },
): Promise<string> {
  const publicKey = new x509.PublicKey(new Uint8Array(request.publicKey));
  const certificate = await x509.X509CertificateGenerator.create({
    serialNumber: `01${randomBytes(15).toString("hex")}`,
    subject: request.name,
    issuer: signer.name,
    notBefore: new Date(Date.now() - Math.min(CLOCK_SKEW_MS, request.lifeMs / 10)),
    notAfter: new Date(Date.now() + request.lifeMs),
    publicKey,
    signingKey: signer.key,
    signingAlgorithm: ALGORITHM,
    extensions: [...request.extensions, await x509.SubjectKeyIdentifierExtension.create(publicKey)],
  });
  return `${certificate.toString("pem")}\n`;
}

async function newAuthority(): Promise<StringMap> {
  const { publicKey, privateKey } = newKey();
  const name = `CN=towline-ca-${randomBytes(4).toString("hex")}`;
  const extensions = [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
  ];
  const signer = { name, key: await signingKeyOf(privateKey) };
  return { "tls.crt": await sign(signer, { name, publicKey, lifeMs: CA_LIFE_MS, extensions }), "tls.key": privateKey };
}

/** The hub's certificate authority. It signs the hub's serving certificates and every agent's. */
export class Authority {
  /** The PEM certificates that peers should trust. */
  readonly bundle: string;
  readonly #signer: { name: string; key: webcrypto.CryptoKey };

  private constructor(bundle: string, key: webcrypto.CryptoKey) {
    this.bundle = bundle;
    this.#signer = { name: new x509.X509Certificate(bundle).subject, key };
  }

  /** Reads the CA's Secret, or makes it. A damaged one is never replaced: that would lock every agent out. */
  static async load(client: KubeClient): Promise<Authority> {
    for (;;) {
      const secret = await client.get(SECRETS, CA_SECRET);
      if (secret) {
        const { "tls.crt": certificate = "", "tls.key": key = "" } = decodeSecretData(secret);
        try {
          return new Authority(certificate, await signingKeyOf(key));
        } catch (cause) {
          throw new Error(`Secret ${HUB_NAMESPACE}/${CA_SECRET.name} holds no P-256 CA in tls.crt and tls.key`, {
            cause,
          });
        }
      }
      const data = encodeSecretData(await newAuthority());
      await client.create(SECRETS, { metadata: CA_SECRET, type: "kubernetes.io/tls", data }).catch(ignoring(409));
    }
  }

  issueAgent(agent: AgentIdentity, publicKey: Buffer, lifeMs: number): Promise<string> {
    const extensions = leafExtensions(x509.ExtendedKeyUsage.clientAuth, [{ type: "url", value: agentUri(agent) }]);
    return sign(this.#signer, { name: `CN=${agent.cluster}, O=towline:agents`, publicKey, lifeMs, extensions });
  }

  async issueServing(hosts: readonly string[], lifeMs: number): Promise<KeyPair> {
    const { publicKey, privateKey } = newKey();
    const names = [...new Set([HUB_SERVER_NAME, "localhost", "127.0.0.1", ...hosts])].map(
      (value): x509.JsonGeneralName => ({ type: isIP(value) ? "ip" : "dns", value }),
    );
    const extensions = leafExtensions(x509.ExtendedKeyUsage.serverAuth, names);
    const certificate = await sign(this.#signer, { name: `CN=${HUB_SERVER_NAME}`, publicKey, lifeMs, extensions });
    return { certificate, key: privateKey };
  }
}

function leafExtensions(usage: x509.ExtendedKeyUsage, names: x509.JsonGeneralName[]): x509.Extension[] {
  return [
    new x509.BasicConstraintsExtension(false, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
    new x509.ExtendedKeyUsageExtension([usage]),
    new x509.SubjectAlternativeNameExtension(names),
  ];
}
