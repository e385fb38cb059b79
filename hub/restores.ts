import { register } from "prom-client";
import { RESTORE_MARKER } from "../kube/api/restore.ts";
import { CONFIG_MAPS } from "../kube/client/builtin.ts";
import type { KubeClient } from "../kube/client/client.ts";
import { pause } from "../kube/meta/timing.ts";
import { Informer } from "../kube/runtime/informer.ts";
import type { Logger } from "../kube/telemetry/log.ts";
import { POLL_MS } from "./timings.ts";

export interface Life {
  /**
   * Runs the hub until its client ends. A restore ends that client only after `started` has been called, so that a hub
   * which is half set up need not be taken down.
   */
  serve(client: KubeClient, started: () => void): Promise<void>;
  /** Called when the hub begins to wait for a restore. */
  onPause(): void;
}

const metricNames = (): string[] => register.getMetricsAsArray().map(({ name }) => name);

/**
 * Runs the hub whenever no `towline restore` is under way. After one it starts from nothing, as a new process would, so
 * it reads the restored CA and never plans from half of the objects.
 */
export async function runBetweenRestores(client: KubeClient, log: Logger, life: Life): Promise<void> {
  const { namespace, name } = RESTORE_MARKER;
  const markers = new Informer(client, CONFIG_MAPS, { log, namespace, fieldSelector: `metadata.name=${name}` });
  await markers.requireSynced();
  const lastingMetrics = new Set(metricNames());

  while (!client.signal.aborted) {
    if (markers.size > 0) {
      life.onPause();
      log.warn("paused until towline restore has finished");
      while (markers.size > 0 && !client.signal.aborted) await pause(POLL_MS, client.signal);
      continue;
    }
    const restoring = new AbortController();
    const own = client.until(restoring.signal);
    const started = (): void => markers.subscribe((marker) => marker && restoring.abort(), own.signal);
    await life.serve(own, started).catch((error: unknown) => {
      if (!restoring.signal.aborted) throw error;
    });
    // These read the caches that have just ended, and are registered again with the next ones.
    for (const metric of metricNames()) if (!lastingMetrics.has(metric)) register.removeSingleMetric(metric);
  }
}
