// Makes certificates. Its library costs 21 MB, so the agent never imports this file.
import { type KeyPair, newKey } from "./keyring.ts";
import "reflect-metadata";
import { createPrivateKey, randomBytes, webcrypto } from "node:crypto";
import * as x509 from "@peculiar/x509";

export interface Signer {
  readonly name: string;
  readonly key: webcrypto.CryptoKey;
}

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const CA_LIFE_MS = 3_650 * 86_400_000;
/** Certificates start in the past, for peers whose clocks are behind. */
const CLOCK_SKEW_MS = 5 * 60_000;

export function signingKeyOf(pem: string): Promise<webcrypto.CryptoKey> {
  const der = createPrivateKey(pem).export({ type: "pkcs8", format: "der" });
  return webcrypto.subtle.importKey("pkcs8", der, ALGORITHM, false, ["sign"]);
}

export async function sign(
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
