import type { KeyPair } from "../../kube/api/keyring.ts";
import { newKey } from "../../kube/api/keyring.ts";
import { newAuthority, type Signer, sign, signingKeyOf } from "../../kube/api/signing.ts";
import "reflect-metadata";
import { createPrivateKey, type webcrypto, X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";
import { SECRETS } from "../../kube/client/builtin.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { ignoring } from "../../kube/meta/errors.ts";
import { decodeSecretData, encodeSecretData, keyOf, type ObjectName, type StringMap } from "../../kube/meta/objects.ts";

export interface Leaf {
  /** A distinguished name, such as `CN=east, O=towline:agents`. */
  readonly subject: string;
  readonly usages: readonly ("serverAuth" | "clientAuth")[];
  /** Host names and IP addresses. */
  readonly hosts?: readonly string[];
  readonly uri?: string;
  readonly lifeMs: number;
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

/** Whether one of these CAs has signed this very certificate. */
export function isSignedBy(cas: readonly X509Certificate[], der: Buffer): boolean {
  const leaf = new X509Certificate(der);
  return cas.some((ca) => leaf.checkIssued(ca) && leaf.verify(ca.publicKey));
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
