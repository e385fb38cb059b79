import { Annotation } from "../../../kube/api/keys.ts";
import { type FederatedResourceQuota, QUOTAS } from "../../../kube/api/quota.ts";
import { CRDS } from "../../../kube/client/builtin.ts";
import { hasStatus, messageOf } from "../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { keyOf, nameOfKey } from "../../../kube/meta/objects.ts";
import { changedKey, type Indexer } from "../../../kube/runtime/cache.ts";
import type { Removal } from "../../model/removal.ts";
import { clusterOf, type WorkEntry } from "../../model/work.ts";
import { crdName, readParent, wasDeletedSince } from "../../state/cascade.ts";
import type { TemplateState, Uses } from "../../state/state.ts";
import { type Delivery, type Owner, syncWorks, throwAny } from "../../state/sync.ts";
import { QUOTA_BATCH_MS } from "../../timings.ts";
import { draftsOf, quotaStatus } from "./plan.ts";

/**
 * This controller delivers each FederatedResourceQuota's static assignments, and writes its status. Its key is the
 * quota's. The limits in `overall` are enforced where templates are planned, in plan/quota/.
 */

type Ports = Uses<"clusters" | "works" | "interpreter" | "caches" | "writes"> & Pick<TemplateState, "catalog">;

const BATCH = { priority: "batch", deadlineMs: QUOTA_BATCH_MS } as const;
/** With this reason the gate leaves alone the ResourceQuota of a restored Work, whose quota may be yet to come back. */
const UNASSIGNED: Removal = { reason: "ManifestRemoved", message: "no FederatedResourceQuota assigns it any more" };

const byQuota: Indexer<WorkEntry> = ({ metadata }) => [metadata.annotations?.[Annotation.quota] ?? []].flat();
const ownerOf = (key: string): Owner => ({ annotation: Annotation.quota, key });

/** The Works of a leaving cluster are the unjoin's to delete. */
function removable({ works, clusters }: Ports, key: string): WorkEntry[] {
  return works
    .find(byQuota, key)
    .filter((work) => !work.metadata.deletionTimestamp && !clusters.get(clusterOf(work))?.metadata.deletionTimestamp);
}

/** Only the API server can say that a quota has gone. One that went with its CRD was deleted by nobody. */
async function retire(hub: Ports, key: string): Promise<void> {
  const works = removable(hub, key);
  if (works.length === 0 || (await hub.client.get(QUOTAS, nameOfKey(key)))) return;
  const crd = await readParent(hub.client, { resource: CRDS, name: crdName(QUOTAS) });
  const departures = works.flatMap((work) =>
    wasDeletedSince(crd, work.metadata) ? [] : { work, removal: UNASSIGNED },
  );
  throwAny((await syncWorks(hub, ownerOf(key), [], departures)).errors);
}

function whyBlocked(delivery: Delivery | undefined): string | undefined {
  // A conflict, or an execution namespace that is not there yet, is over in a moment.
  if (!delivery || !("blocked" in delivery) || hasStatus(delivery.error, 404, 409)) return undefined;
  return delivery.error ? `${delivery.blocked}: ${messageOf(delivery.error)}` : delivery.blocked;
}

async function assign(hub: Ports, quota: FederatedResourceQuota): Promise<void> {
  const { ledger, quotas } = hub.catalog;
  const key = keyOf(quota.metadata);
  const drafts = draftsOf(quota);
  const assigned = new Set(drafts.map(({ cluster }) => cluster));
  const departures = removable(hub, key).flatMap((work) =>
    assigned.has(clusterOf(work)) ? [] : { work, removal: UNASSIGNED },
  );
  const { deliveries, errors } = await syncWorks(hub, ownerOf(key), drafts, departures);

  const works = new Map(hub.works.find(byQuota, key).map((work) => [clusterOf(work), work]));
  const assignments = drafts.map((draft) => ({
    cluster: draft.cluster,
    work: works.get(draft.cluster),
    blocked: whyBlocked(deliveries.get(draft)),
  }));
  const use = { charged: ledger.usedIn(quota.metadata.namespace ?? ""), waiting: ledger.waitingFor(quota) };
  const status = quotaStatus(quota, assignments, use);
  if (!jsonEqual(status, quota.status))
    quotas.absorb(await hub.client.replace(QUOTAS, { metadata: quota.metadata, status }, "status"));
  throwAny(errors);
}

export async function runQuotaController(hub: Ports): Promise<void> {
  const { client, log, catalog, works, clusters } = hub;
  const { signal } = client;
  const reconcile = async (key: string): Promise<void> => {
    await hub.caches.waitForSync(signal, catalog);
    const quota = catalog.quotas.get(key);
    await (quota ? assign(hub, quota) : retire(hub, key));
  };
  const writes = hub.writes.queue({ name: "quota", workers: 2, log, reconcile });
  catalog.quotas.subscribe((after, before) => {
    const isStatusOnly = after?.metadata.generation === before?.metadata.generation;
    writes.enqueue(changedKey(after, before), isStatusOnly ? BATCH : undefined);
  }, signal);
  catalog.ledger.subscribe((namespace) => {
    for (const { metadata } of catalog.ledger.quotasIn(namespace)) writes.enqueue(keyOf(metadata), BATCH);
  }, signal);
  works.subscribe((after, before) => {
    for (const work of [after, before]) for (const key of work ? byQuota(work) : []) writes.enqueue(key, BATCH);
  }, signal);
  clusters.subscribe((after, before) => {
    const [now, then] = [after?.metadata, before?.metadata];
    if (now?.uid === then?.uid && now?.deletionTimestamp === then?.deletionTimestamp) return;
    for (const { metadata, spec } of catalog.quotas.list())
      if (spec.staticAssignments?.length) writes.enqueue(keyOf(metadata), BATCH);
  }, signal);
  await writes.run(signal);
}
