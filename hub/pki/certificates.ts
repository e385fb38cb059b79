import "reflect-metadata";
import { createPrivateKey, generateKeyPairSync, randomBytes, webcrypto, X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";
import { SECRETS } from "../../kube/client/builtin.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { ignoring } from "../../kube/meta/errors.ts";
import { decodeSecretData, encodeSecretData, keyOf, type ObjectName, type StringMap } from "../../kube/meta/objects.ts";

export interface KeyPair {
  readonly certificate: string;
  readonly key: string;
}

export interface Leaf {
  /** A distinguished name, such as `CN=east, O=towline:agents`. */
  readonly subject: string;
  readonly usages: readonly ("serverAuth" | "clientAuth")[];
  /** Host names and IP addresses. */
  readonly hosts?: readonly string[];
  readonly uri?: string;
  readonly lifeMs: number;
}

interface Signer {
  readonly name: string;
  readonly key: webcrypto.CryptoKey;
}

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const CA_LIFE_MS = 3_650 * 86_400_000;
/** Certificates start in the past, for peers whose clocks are behind. */
const CLOCK_SKEW_MS = 5 * 60_000;

/** A P-256 key: the public half as DER, the private half as PEM. */
export function newKey(): { publicKey: Buffer; privateKey: string } {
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
  signer: Signer,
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

export async function newAuthority(label: string): Promise<KeyPair> {
  const { publicKey, privateKey } = newKey();
  const name = `CN=${label}-${randomBytes(4).toString("hex")}`;
  const extensions = [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
  ];
  const signer = { name, key: await signingKeyOf(privateKey) };
  return { certificate: await sign(signer, { name, publicKey, lifeMs: CA_LIFE_MS, extensions }), key: privateKey };
}

/** The data of a CA's Secret, which is made if there is none. A damaged one is never replaced: that locks peers out. */
export async function ensureAuthority(client: KubeClient, metadata: ObjectName): Promise<StringMap> {
  for (;;) {
    const secret = await client.get(SECRETS, metadata);
    if (secret) return decodeSecretData(secret);
    const { certificate, key } = await newAuthority(metadata.name);
    const data = encodeSecretData({ "tls.crt": certificate, "tls.key": key });
    await client.create(SECRETS, { metadata, type: "kubernetes.io/tls", data }).catch(ignoring(409));
  }
}

function leafExtensions({ usages, hosts = [], uri }: Leaf): x509.Extension[] {
  const names = [...new Set(hosts)].map((value): x509.JsonGeneralName => ({ type: isIP(value) ? "ip" : "dns", value }));
  if (uri) names.push({ type: "url", value: uri });
  return [
    new x509.BasicConstraintsExtension(false, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
    new x509.ExtendedKeyUsageExtension(usages.map((usage) => x509.ExtendedKeyUsage[usage])),
    ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
  ];
}

/** A certificate authority that lives in a Secret. */
export class Issuer {
  /** The PEM certificates that peers should trust. */
  readonly bundle: string;
  readonly #signer: Signer;

  private constructor(bundle: string, key: webcrypto.CryptoKey) {
    this.bundle = bundle;
    this.#signer = { name: new x509.X509Certificate(bundle).subject, key };
  }

  static async of({ certificate, key }: KeyPair): Promise<Issuer> {
    if (!new X509Certificate(certificate).checkPrivateKey(createPrivateKey(key))) {
      throw new Error("the key is not the certificate's");
    }
    return new Issuer(certificate, await signingKeyOf(key));
  }

  /** Reads the Secret, or makes it. */
  static async load(client: KubeClient, metadata: ObjectName): Promise<Issuer> {
    const { "tls.crt": certificate = "", "tls.key": key = "" } = await ensureAuthority(client, metadata);
    return Issuer.of({ certificate, key }).catch((cause: unknown) => {
      throw new Error(`Secret ${keyOf(metadata)} holds no P-256 CA in tls.crt and tls.key`, { cause });
    });
  }

  /** Certifies a key that someone else holds. */
  certify(leaf: Leaf, publicKey: Buffer): Promise<string> {
    return sign(this.#signer, { name: leaf.subject, publicKey, lifeMs: leaf.lifeMs, extensions: leafExtensions(leaf) });
  }

  /** Makes a key and certifies it. */
  async issue(leaf: Leaf): Promise<KeyPair> {
    const { publicKey, privateKey } = newKey();
    return { certificate: await this.certify(leaf, publicKey), key: privateKey };
  }
}
