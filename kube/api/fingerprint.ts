import { X509Certificate } from "node:crypto";

export function splitPem(bundle: string): string[] {
  return bundle.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----\n?/g) ?? [];
}

/** `sha256:` and the hex digest of a certificate's DER form. Of a bundle, the first certificate's. */
export function fingerprintOf(pem: string): string {
  return normalizeFingerprint(new X509Certificate(pem).fingerprint256) as string;
}

/** Accepts the forms that tools print: with or without `sha256:` and colons, in either case. */
export function normalizeFingerprint(text: string): string | undefined {
  const hex = text
    .trim()
    .toLowerCase()
    .replace(/^sha256:/, "")
    .replaceAll(":", "");
  return /^[0-9a-f]{64}$/.test(hex) ? `sha256:${hex}` : undefined;
}
