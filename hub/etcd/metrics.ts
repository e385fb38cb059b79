import { X509Certificate } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Counter, Gauge, type Registry } from "prom-client";
import type { Seen } from "./membership.ts";

/** What the keeper exports. The hub shares its bundle, so nothing is registered until a keeper starts. */
export class KeeperMetrics {
  readonly defragmentations: Counter;
  readonly full: Gauge;
  readonly #size: Gauge;
  readonly #used: Gauge;
  readonly #up: Gauge;

  constructor(registry: Registry, quotaBytes: number) {
    const registers = [registry];
    const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
      new Gauge({ name, help, labelNames, registers });
    gauge("towline_etcd_quota_bytes", "The size at which etcd refuses writes.").set(quotaBytes);
    this.#size = gauge("towline_etcd_size_bytes", "The size of a member's database file.", "member");
    this.#used = gauge("towline_etcd_used_bytes", "What a defragmentation would leave of that file.", "member");
    this.#up = gauge("towline_etcd_member_up", "1 while a member answers, votes and has a leader.", "member");
    this.full = gauge("towline_etcd_full", "1 while etcd refuses writes for want of room.");
    const help = "Defragmentations of a member.";
    this.defragmentations = new Counter({ name: "towline_etcd_defragmentations_total", help, registers });
  }

  observe(members: readonly Seen[]): void {
    for (const { name: member, status } of members) {
      this.#up.set({ member }, Number(Boolean(status?.hasLeader && !status.isLearner)));
      if (!status) continue;
      this.#size.set({ member }, status.sizeBytes);
      this.#used.set({ member }, status.usedBytes);
    }
  }
}

/** Exports the expiry of each `NAME.crt` in `dir`, read at each scrape. One that is damaged counts as expired. */
export function trackCertificateFiles(registry: Registry, dir: string): void {
  const expiryOf = (file: string): number => {
    try {
      return new X509Certificate(readFileSync(join(dir, file))).validToDate.getTime() / 1_000;
    } catch {
      return 0;
    }
  };
  new Gauge({
    name: "towline_control_plane_certificate_expiry_timestamp_seconds",
    help: "When a certificate of the bundled control plane expires.",
    labelNames: ["certificate"],
    registers: [registry],
    collect(): void {
      for (const file of readdirSync(dir)) {
        if (file.endsWith(".crt")) this.set({ certificate: file.slice(0, -".crt".length) }, expiryOf(file));
      }
    },
  });
}
