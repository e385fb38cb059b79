import "reflect-metadata";
import { KeyObject, type webcrypto } from "node:crypto";
import * as x509 from "@peculiar/x509";
import { LOOPBACK } from "./ports.ts";

/** PEM text. */
export interface Identity {
  readonly cert: string;
  readonly key: string;
}

export interface ClusterCertificates {
  readonly ca: string;
  readonly server: Identity;
  readonly admin: Identity;
  readonly serviceAccountKey: string;
}

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const HOUR_MS = 3_600_000;

/** Everything that one API server needs, under a CA of its own: no cluster's credential opens another. */
export async function makeCertificates(cluster: string): Promise<ClusterCertificates> {
  const terms = {
    signingAlgorithm: ALGORITHM,
    notBefore: new Date(Date.now() - HOUR_MS),
    notAfter: new Date(Date.now() + 365 * 24 * HOUR_MS),
  };
  const caKeys = await makeKeys();
  const ca = await x509.X509CertificateGenerator.createSelfSigned({
    ...terms,
    name: [{ CN: [`${cluster} CA`] }],
    keys: caKeys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(caKeys.publicKey),
    ],
  });

  async function issue(subject: x509.JsonName, extensions: x509.Extension[]): Promise<Identity> {
    const keys = await makeKeys();
    const cert = await x509.X509CertificateGenerator.create({
      ...terms,
      subject,
      issuer: ca.subjectName,
      publicKey: keys.publicKey,
      signingKey: caKeys.privateKey,
      extensions: [
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        await x509.AuthorityKeyIdentifierExtension.create(caKeys.publicKey),
        ...extensions,
      ],
    });
    return { cert: `${cert.toString("pem")}\n`, key: privatePem(keys) };
  }

  return {
    ca: `${ca.toString("pem")}\n`,
    server: await issue(
      [{ CN: ["kube-apiserver"] }],
      [
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
        new x509.SubjectAlternativeNameExtension([
          { type: "ip", value: LOOPBACK },
          { type: "dns", value: "localhost" },
        ]),
      ],
    ),
    admin: await issue(
      [{ O: ["system:masters"] }, { CN: ["admin"] }],
      [new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.clientAuth])],
    ),
    serviceAccountKey: privatePem(await makeKeys()),
  };
}

function makeKeys(): Promise<webcrypto.CryptoKeyPair> {
  return crypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
}

function privatePem({ privateKey }: webcrypto.CryptoKeyPair): string {
  return KeyObject.from(privateKey).export({ type: "sec1", format: "pem" }).toString();
}
