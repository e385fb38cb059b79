import { Gauge } from "prom-client";
import type { FederatedResourceQuota } from "../../../kube/api/quota.ts";
import { parseAmounts } from "../../../kube/kinds/requests.ts";

/** Reads the quotas from the cache at each scrape, so every replica exports them. Call it once. */
export function trackQuotas(quotas: () => readonly FederatedResourceQuota[]): void {
  const perResource = (name: string, help: string, read: (quota: FederatedResourceQuota) => unknown): Gauge =>
    new Gauge({
      name,
      help,
      labelNames: ["quota_namespace", "quota", "resource"],
      collect(): void {
        this.reset();
        for (const quota of quotas()) {
          const labels = { quota_namespace: quota.metadata.namespace, quota: quota.metadata.name };
          for (const [resource, millis] of parseAmounts(read(quota)))
            this.set({ ...labels, resource }, Number(millis) / 1_000);
        }
      },
    });
  perResource("towline_quota_limit", "A FederatedResourceQuota's overall limit.", ({ spec }) => spec.overall);
  perResource("towline_quota_used", "What is used of a FederatedResourceQuota.", ({ status }) => status?.overallUsed);
  new Gauge({
    name: "towline_quota_waiting_workloads",
    help: "Workloads that wait for a FederatedResourceQuota, counted once for each quota that they wait for.",
    collect(): void {
      this.set(quotas().reduce((sum, { status }) => sum + (status?.waiting ?? 0), 0));
    },
  });
}
