import { latest } from "../../../kube/runtime/cache.ts";
import { Controller } from "../../../kube/runtime/controller.ts";
import { QUOTA_BATCH_MS } from "../../timings.ts";
import type { Ports, Propagator } from "./propagator.ts";

/** Queues the templates of a namespace whose quota has changed, and those that wait when room is made for them. */
export function watchQuotas({ client, catalog, log }: Ports, { queue, sweeps }: Propagator): Promise<void> {
  const { ledger, quotas } = catalog;
  ledger.open(client.signal);
  quotas.subscribe((after, before) => {
    const isAlike =
      after?.metadata.uid === before?.metadata.uid && after?.metadata.generation === before?.metadata.generation;
    if (!isAlike) sweeps.placed(latest(after, before).metadata.namespace);
  }, client.signal);

  const reconcile = async (namespace: string): Promise<void> => {
    for (const identity of ledger.readyIn(namespace)) queue.add(identity);
  };
  const rooms = new Controller({ name: "quota-room", workers: 1, log, reconcile });
  ledger.subscribe((namespace) => rooms.addAfter(namespace, QUOTA_BATCH_MS), client.signal);
  return rooms.run(client.signal);
}
