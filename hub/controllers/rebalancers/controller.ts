import { Counter } from "prom-client";
import { Annotation } from "../../../kube/api/keys.ts";
import { type ObservedWorkload, REBALANCERS } from "../../../kube/api/rebalancer.ts";
import { isScheduledByUs } from "../../../kube/api/scheduling.ts";
import { timestamp } from "../../../kube/meta/conditions.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { identityOf } from "../../../kube/meta/objects.ts";
import { Controller, type Requeue } from "../../../kube/runtime/controller.ts";
import { Informer } from "../../../kube/runtime/informer.ts";
import type { Catalog } from "../../state/catalog.ts";
import type { Uses } from "../../state/state.ts";
import { expiryMs, observedWorkloads } from "./plan.ts";

const rebalanced = new Counter({
  name: "towline_rebalanced_workloads_total",
  help: "Workloads that a WorkloadRebalancer has acted on, by result (Successful or Failed).",
  labelNames: ["result"],
});
for (const result of ["Successful", "Failed"]) rebalanced.inc({ result }, 0);

/** A timer cannot wait for as long as a time to live may be. */
const LONGEST_WAIT_MS = 3_600_000;

type Ports = Uses<"caches" | "watches"> & { readonly catalog: Catalog };

/** Tells a workload's binding to rebalance. The propagator does the rest. */
async function trigger({ client, catalog }: Ports, { workload }: ObservedWorkload): Promise<ObservedWorkload> {
  const binding = catalog.bindingOf(identityOf(workload));
  if (binding && !isScheduledByUs(binding)) return { workload, result: "Failed", reason: "NotScheduledByTowline" };
  const now = new Date().toISOString();
  const patch = { metadata: { annotations: { [Annotation.divideAfresh]: now } }, spec: { rescheduleTriggeredAt: now } };
  const { resource } = catalog.bindings.cacheFor(binding?.metadata.namespace);
  const patched = binding && (await client.patch(resource, binding.metadata, patch).catch(ignoring(404)));
  return patched
    ? { workload, result: "Successful" }
    : { workload, result: "Failed", reason: "ReferencedBindingNotFound" };
}

/** Carries out each WorkloadRebalancer, and deletes it when its time is up. Its key is a rebalancer's name. */
export function runRebalancerController(hub: Ports): Promise<void> {
  const { client, log, watches } = hub;
  const rebalancers = new Informer(client, REBALANCERS, { log, watches });

  const reconcile = async (name: string): Promise<Requeue | undefined> => {
    await hub.caches.waitForSync(client.signal, hub.catalog, rebalancers);
    const stored = rebalancers.get(name);
    if (!stored || stored.metadata.deletionTimestamp) return undefined;
    const { metadata } = stored;
    const entries = observedWorkloads(stored);
    const errors: unknown[] = [];
    for (const [at, entry] of entries.entries()) {
      if (entry.result) continue;
      try {
        const outcome = await trigger(hub, entry);
        rebalanced.inc({ result: outcome.result });
        entries[at] = outcome;
      } catch (error) {
        // The others go on, and their results are stored, so that a retry does not repeat them.
        errors.push(error);
      }
    }
    const hadFinished = jsonEqual(entries, stored.status?.observedWorkloads) ? stored.status?.finishTime : undefined;
    const finishTime = errors.length > 0 ? undefined : (hadFinished ?? timestamp(new Date()));
    const status = { observedWorkloads: entries, observedGeneration: metadata.generation, finishTime };
    if (!jsonEqual(status, stored.status)) {
      const written = await client.replace(REBALANCERS, { metadata, status }, "status").catch(ignoring(404));
      if (written) rebalancers.absorb(written);
    }
    if (errors.length > 0) throw errors[0];

    const latest = rebalancers.get(name);
    const atMs = latest && expiryMs(latest);
    if (!latest || atMs === undefined) return undefined;
    if (atMs > Date.now()) return { afterMs: Math.min(atMs - Date.now(), LONGEST_WAIT_MS) };
    await client.delete(REBALANCERS, latest.metadata);
    return undefined;
  };

  const controller = new Controller({ name: "rebalancer", workers: 2, log, reconcile });
  rebalancers.subscribe((after) => after && controller.add(after.metadata.name), client.signal);
  return controller.run(client.signal);
}
