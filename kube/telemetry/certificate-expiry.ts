import { X509Certificate } from "node:crypto";
import { Gauge } from "prom-client";

type Role = "ca" | "serving" | "agent" | "client";

const certificates = new Map<Role, () => string | undefined>();

new Gauge({
  name: "towline_certificate_expiry_timestamp_seconds",
  help: "When a certificate that this process uses expires (ca, serving, agent or client).",
  labelNames: ["certificate"],
  collect(): void {
    this.reset();
    for (const [certificate, read] of certificates) {
      try {
        this.set({ certificate }, new X509Certificate(read() ?? "").validToDate.getTime() / 1_000);
      } catch {
        // One that is missing or damaged has no expiry, and must not spoil the scrape.
      }
    }
  },
});

/** `read` gives the PEM at each scrape, so a renewal needs no call. Of a bundle, the first certificate counts. */
export function trackCertificate(role: Role, read: () => string | undefined): void {
  certificates.set(role, read);
}

export interface CertificateLife {
  readonly role: string;
  readonly notBefore: Date | undefined;
  readonly notAfter: Date | undefined;
  /** It is a CA's, which does not renew itself. */
  readonly authority: boolean;
}

/** Undefined where the certificate is missing or damaged. */
export function lifeOf(role: string, pem: string | undefined): CertificateLife | undefined {
  try {
    const { validFromDate, validToDate, ca } = new X509Certificate(pem ?? "");
    return { role, notBefore: validFromDate, notAfter: validToDate, authority: ca };
  } catch {
    return undefined;
  }
}

/** Of every certificate that this process tracks. */
export function trackedLives(): CertificateLife[] {
  return [...certificates].flatMap(([role, read]) => lifeOf(role, read()) ?? []);
}
