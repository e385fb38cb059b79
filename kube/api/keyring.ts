import { generateKeyPairSync } from "node:crypto";
import type { StringMap } from "../meta/objects.ts";
import type { Cluster } from "./cluster.ts";
import { fingerprintOf } from "./fingerprint.ts";
import { Annotation, HUB_NAMESPACE } from "./keys.ts";

export const CA_SECRET = { namespace: HUB_NAMESPACE, name: "towline-ca" };

export interface KeyPair {
  readonly certificate: string;
  readonly key: string;
}

/** A P-256 key: the public half as DER, the private half as PEM. */
export function newKey(): { publicKey: Buffer; privateKey: string } {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return {
    publicKey: publicKey.export({ type: "spki", format: "der" }),
    privateKey: privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
  };
}

/** The hub's CAs. Peers trust all of them. Outside a rotation there is only the signer. */
export interface Keyring {
  /** Signs the certificates of agents and replicas. */
  readonly signer: KeyPair;
  /** Will be the signer. */
  readonly next?: KeyPair | undefined;
  /** Was the signer. It still signs the hub's own certificate, for agents that know no other CA. */
  readonly previous?: KeyPair | undefined;
}

export type Phase = "Steady" | "Trusted" | "Overlap";

/** Each role lies in the Secret as `<prefix>.crt` and `<prefix>.key`. This is a stored format. */
const PREFIXES = { signer: "tls", next: "next", previous: "previous" } as const;

export function readKeyring(data: StringMap): Keyring {
  const pair = (prefix: string): KeyPair => ({
    certificate: data[`${prefix}.crt`] ?? "",
    key: data[`${prefix}.key`] ?? "",
  });
  const ifAny = (prefix: string): KeyPair | undefined => (data[`${prefix}.crt`] ? pair(prefix) : undefined);
  return { signer: pair(PREFIXES.signer), next: ifAny(PREFIXES.next), previous: ifAny(PREFIXES.previous) };
}

/** The Secret's data with this keyring in place of its own. Other keys stay. */
export function withKeyring(data: StringMap, keyring: Keyring): StringMap {
  const result = { ...data };
  for (const [role, prefix] of Object.entries(PREFIXES)) {
    const pair = keyring[role as keyof Keyring];
    delete result[`${prefix}.crt`];
    delete result[`${prefix}.key`];
    if (pair) Object.assign(result, { [`${prefix}.crt`]: pair.certificate, [`${prefix}.key`]: pair.key });
  }
  return result;
}

export function phaseOf({ next, previous }: Keyring): Phase {
  if (previous) return "Overlap";
  return next ? "Trusted" : "Steady";
}

/** The signer comes first, so every step of a rotation changes the bundle, and a bundle says who signs. */
export function bundleOf({ signer, next, previous }: Keyring): string {
  return [signer, next, previous].flatMap((pair) => pair?.certificate.replace(/\n?$/, "\n") ?? []).join("");
}

const NEXT_STEP: Record<Phase, string> = {
  Steady: "no rotation is under way; `towline ca rotate` starts one",
  Trusted: "the new CA is trusted but does not sign yet; the next step is `towline ca promote`",
  Overlap: "the new CA signs and the old one is still trusted; the next step is `towline ca retire`",
};

export function describePhase(keyring: Keyring): string {
  return NEXT_STEP[phaseOf(keyring)];
}

export function rotate(keyring: Keyring, next: KeyPair): Keyring {
  if (phaseOf(keyring) !== "Steady") throw new Error(describePhase(keyring));
  return { signer: keyring.signer, next };
}

export function promote(keyring: Keyring): Keyring {
  if (!keyring.next || keyring.previous) throw new Error(describePhase(keyring));
  return { signer: keyring.next, previous: keyring.signer };
}

export function retire(keyring: Keyring): Keyring {
  if (!keyring.previous) throw new Error(describePhase(keyring));
  return { signer: keyring.signer };
}

/** The enrolled clusters that retiring would lock out: their agents have not said that they hold the new CA. */
export function dependents({ signer, previous }: Keyring, clusters: readonly Cluster[]): Cluster[] {
  if (!previous) return [];
  const fingerprint = fingerprintOf(signer.certificate);
  return clusters.filter(
    ({ metadata, spec }) => spec?.registrationId && metadata.annotations?.[Annotation.authority] !== fingerprint,
  );
}
