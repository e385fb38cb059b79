import { CLUSTERS, type Cluster, type Taint } from "../../../kube/api/cluster.ts";
import { TAINT_POLICIES } from "../../../kube/api/taint-policy.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { forEachOrThrow } from "../../../kube/meta/timing.ts";
import { Controller, type Requeue } from "../../../kube/runtime/controller.ts";
import { Informer } from "../../../kube/runtime/informer.ts";
import { applyTaintPolicies } from "../../plan/failover/taint-policies.ts";
import { bearsOnTaints, isSuspected, planTaints, vanishedAtOnce } from "../../plan/failover/taints.ts";
import type { Uses } from "../../state/state.ts";
import { STALE_RETRY_MS, TAINT_BATCH_MS } from "../../timings.ts";
import { recordTaints, writePolicyStatus } from "./policies.ts";

export interface FailoverOptions {
  /** How long agents get to return, after a leader's start and after a time in which the hub was suspected. */
  readonly reconnectGraceMs: number;
}

const KEY = "all";

/** Taints each cluster that is not Ready, unless the hub itself is the likelier cause, and as ClusterTaintPolicies say. */
export function runTaintController(
  hub: Uses<"clusters" | "keepsTemplates" | "watches">,
  { reconnectGraceMs }: FailoverOptions,
): Promise<void> {
  const { client, log, clusters, events, watches } = hub;
  const policies = hub.keepsTemplates ? new Informer(client, TAINT_POLICIES, { log, watches }) : undefined;
  let judgingFromMs = Date.now() + reconnectGraceMs;
  let wasSuspected = false;

  const write = async (cluster: Cluster, taints: readonly Taint[], vanished: number): Promise<void> => {
    const { name, resourceVersion } = cluster.metadata;
    const patch = { metadata: { resourceVersion }, spec: { taints: taints.length > 0 ? taints : null } };
    const written = await client.patch(CLUSTERS, { name }, patch).catch(ignoring(404));
    if (written) recordTaints(hub, cluster, taints);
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
    // Policies from a cache that has lost its watch may have been mended since.
    const inForce = policies?.isFollowing ? policies.list() : [];
    const byPolicy = inForce.length > 0 ? applyTaintPolicies(plans, inForce, nowMs) : undefined;
    const changed = plans
      .map(({ cluster, taints }) => ({ cluster, taints: byPolicy?.taints.get(cluster.metadata.name) ?? taints }))
      .filter(({ cluster, taints }) => !jsonEqual(taints, cluster.spec?.taints ?? []));
    await forEachOrThrow(changed, 4, ({ cluster, taints }) => write(cluster, taints, vanished.size));
    if (policies)
      await forEachOrThrow(inForce, 4, (each) =>
        writePolicyStatus(hub, policies, each, byPolicy?.conditions.get(each.metadata.name)),
      );
    const rechecks = plans.flatMap(({ recheckAtMs }) => recheckAtMs ?? []);
    if (policies && policies.size > inForce.length) rechecks.push(nowMs + STALE_RETRY_MS);
    return rechecks.length > 0 ? { afterMs: Math.min(...rechecks) - Date.now() } : undefined;
  };
  const controller = new Controller({ name: "cluster-taints", workers: 1, log, reconcile });
  clusters.subscribe((after, before) => {
    if (bearsOnTaints(after, before)) controller.addAfter(KEY, TAINT_BATCH_MS);
  }, client.signal);
  policies?.subscribe(() => controller.addAfter(KEY, TAINT_BATCH_MS), client.signal);
  return controller.run(client.signal);
}
