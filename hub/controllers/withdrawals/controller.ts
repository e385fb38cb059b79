import { CLUSTERS } from "../../../kube/api/cluster.ts";
import { TENANTS } from "../../../kube/api/tenant.ts";
import { describe } from "../../../kube/meta/objects.ts";
import { forEachOrThrow } from "../../../kube/meta/timing.ts";
import { Controller, type Requeue } from "../../../kube/runtime/controller.ts";
import { causeKeyOf, isHeld, type Removal, removalOf } from "../../model/removal.ts";
import { decideRemoval } from "../../state/held.ts";
import { byCause } from "../../state/work-cache.ts";
import { STALE_RETRY_MS, UNREADABLE_TEMPLATES_MS } from "../../timings.ts";
import { type Ports, takeCensus } from "./census.ts";

const PARALLEL_WRITES = 8;

function announce(hub: Ports, { cause, message }: Removal): void {
  if (!cause) return;
  const { apiVersion, kind, namespace, name } = cause;
  const live =
    kind === CLUSTERS.kind
      ? hub.clusters.get(name)
      : kind === TENANTS.kind
        ? hub.catalog?.tenants.tenants.get(name)
        : hub.catalog?.policies(namespace).find((each) => each.kind === kind && each.metadata.name === name);
  const metadata = { namespace, name, uid: live?.kind === kind ? live.metadata.uid : undefined };
  const text = `This withdraws more than ${hub.withdrawalLimit} copies, so all stay until someone runs towline confirm: ${message}.`;
  hub.log.warn({ cause: describe(cause) }, "a withdrawal is held until someone runs towline confirm");
  hub.events.record({ apiVersion, kind, metadata }, { type: "Warning", reason: "WithdrawalHeld", message: text });
}

/** Holds the withdrawals of a cause that reaches too many copies, and confirms the others. Its key is the cause. */
export async function runWithdrawalController(hub: Ports): Promise<void> {
  const { client, log, works, withdrawalLimit } = hub;
  const countingSinceMs = new Map<string, number>();

  const reconcile = async (cause: string): Promise<Requeue | undefined> => {
    await hub.caches.waitForSync(client.signal, hub.catalog);
    const marked = works.find(byCause, cause);
    const [first, ...others] = marked.filter((work) => !removalOf(work)?.state);
    if (!first) return void countingSinceMs.delete(cause);

    let holds = marked.some(isHeld);
    if (!holds) {
      const { copies, unknown } = await takeCensus(hub, [first, ...marked]);
      holds = copies + unknown > withdrawalLimit;
      if (!countingSinceMs.has(cause)) countingSinceMs.set(cause, Date.now());
      const isUnsure = holds && copies <= withdrawalLimit;
      if (isUnsure && Date.now() < (countingSinceMs.get(cause) ?? 0) + UNREADABLE_TEMPLATES_MS)
        return { afterMs: STALE_RETRY_MS };
      if (holds) announce(hub, removalOf(first) as Removal);
    }
    countingSinceMs.delete(cause);
    const state = holds ? "Held" : "Confirmed";
    await forEachOrThrow([first, ...others], PARALLEL_WRITES, (work) => decideRemoval(hub, work, state));
    return undefined;
  };

  const controller = new Controller({ name: "withdrawal", workers: 2, log, reconcile });
  works.subscribe((work) => {
    const removal = work && !work.metadata.deletionTimestamp ? removalOf(work) : undefined;
    const cause = causeKeyOf(removal);
    if (cause && !removal?.state) controller.add(cause);
  }, client.signal);
  await controller.run(client.signal);
}
