import { X509Certificate } from "node:crypto";
import { Gauge } from "prom-client";

type Role = "ca" | "serving" | "agent";

const certificates = new Map<Role, () => string | undefined>();

new Gauge({
  name: "towline_certificate_expiry_timestamp_seconds",
  help: "When a certificate that this process uses expires (ca, serving or agent).",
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
