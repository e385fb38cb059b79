import { CLUSTERS, type Cluster, type Taint } from "../../../kube/api/cluster.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { forEachOrThrow } from "../../../kube/meta/timing.ts";
import { Controller, type Requeue } from "../../../kube/runtime/controller.ts";
import { isSuspected, planTaints, vanishedAtOnce } from "../../plan/failover/taints.ts";
import type { Uses } from "../../state/state.ts";
import { TAINT_BATCH_MS } from "../../timings.ts";

export interface FailoverOptions {
  /** How long agents get to return, after a leader's start and after a time in which the hub was suspected. */
  readonly reconnectGraceMs: number;
}

const KEY = "all";

/** Taints each cluster that is not Ready, unless the hub itself is the likelier cause. */
export function runTaintController(hub: Uses<"clusters">, { reconnectGraceMs }: FailoverOptions): Promise<void> {
  const { client, log, clusters, events } = hub;
  let judgingFromMs = Date.now() + reconnectGraceMs;
  let wasSuspected = false;

  const write = async (cluster: Cluster, taints: readonly Taint[], vanished: number): Promise<void> => {
    const { name, resourceVersion } = cluster.metadata;
    const patch = { metadata: { resourceVersion }, spec: { taints: taints.length > 0 ? taints : null } };
    const written = await client.patch(CLUSTERS, { name }, patch).catch(ignoring(404));
    if (!written || !isSuspected(clusters.absorb(written)) || isSuspected(cluster)) return;
    const message = `${vanished} of ${clusters.size} clusters vanished at once, so the hub may be at fault. Nothing fails over.`;
    events.record(written, { type: "Warning", reason: "HubSuspected", message });
  };

  const reconcile = async (): Promise<Requeue | undefined> => {
    const nowMs = Date.now();
    const vanished = vanishedAtOnce(clusters.list());
    if (wasSuspected && vanished.size === 0) judgingFromMs = nowMs + reconnectGraceMs;
    if (!wasSuspected && vanished.size > 0) {
      log.warn({ vanished: vanished.size }, "most clusters vanished at once; suspecting the hub, and moving nothing");
    }
    wasSuspected = vanished.size > 0;

    const plans = clusters.list().map((cluster) => ({
      cluster,
      ...planTaints(cluster, vanished.has(cluster.metadata.name), { nowMs, judgingFromMs }),
    }));
    const changed = plans.filter(({ cluster, taints }) => !jsonEqual(taints, cluster.spec?.taints ?? []));
    await forEachOrThrow(changed, 4, ({ cluster, taints }) => write(cluster, taints, vanished.size));
    const rechecks = plans.flatMap(({ recheckAtMs }) => recheckAtMs ?? []);
    return rechecks.length > 0 ? { afterMs: Math.min(...rechecks) - Date.now() } : undefined;
  };
  const controller = new Controller({ name: "cluster-taints", workers: 1, log, reconcile });
  clusters.subscribe(() => controller.addAfter(KEY, TAINT_BATCH_MS), client.signal);
  return controller.run(client.signal);
}
