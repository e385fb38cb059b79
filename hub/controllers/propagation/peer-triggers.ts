import { Controller } from "../../../kube/runtime/controller.ts";
import { PLACEMENT_BATCH_MS } from "../../timings.ts";
import type { Ports, Propagator } from "./propagator.ts";

/** Queues the members of a group of `workloadAffinity` when one of them has moved. A burst shares one pass. */
export function watchPeers({ client, catalog, log }: Ports, { queue }: Propagator): Promise<void> {
  const reconcile = async (key: string): Promise<void> => {
    for (const { identity } of catalog.peersIn(key)) queue.add(identity);
  };
  const groups = new Controller({ name: "workload-affinity", workers: 1, log, reconcile });
  catalog.peers.open(client.signal, (key) => groups.addAfter(key, PLACEMENT_BATCH_MS));
  return groups.run(client.signal);
}
