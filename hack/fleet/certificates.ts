import { generateKeyPairSync } from "node:crypto";
import { Issuer, type Leaf } from "../../hub/pki/certificates.ts";
import { newAuthority } from "../../kube/api/signing.ts";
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

const LIFE_MS = 365 * 86_400_000;

/** Everything that one API server needs, under a CA of its own: no cluster's credential opens another. */
export async function makeCertificates(cluster: string, hosts = [LOOPBACK, "localhost"]): Promise<ClusterCertificates> {
  const issuer = await Issuer.of(await newAuthority(cluster));
  const issue = async (leaf: Omit<Leaf, "lifeMs">): Promise<Identity> => {
    const { certificate, key } = await issuer.issue({ ...leaf, lifeMs: LIFE_MS });
    return { cert: certificate, key };
  };
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return {
    ca: issuer.bundle,
    server: await issue({ subject: "CN=kube-apiserver", usages: ["serverAuth"], hosts }),
    admin: await issue({ subject: "O=system:masters, CN=admin", usages: ["clientAuth"] }),
    // The API server finds the public half of an EC key only in this form.
    serviceAccountKey: privateKey.export({ type: "sec1", format: "pem" }).toString(),
  };
}
