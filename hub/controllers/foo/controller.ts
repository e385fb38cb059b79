import { isReady } from "../../../kube/api/cluster.ts";
import { FOOS, type Foo } from "../../../kube/api/foo.ts";
import { Annotation, clusterOfNamespace, Finalizer } from "../../../kube/api/keys.ts";
import { retainOf } from "../../../kube/api/retain.ts";
import { WORKS } from "../../../kube/api/work.ts";
import { hasStatus, isRejection, messageOf } from "../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { keyOf, type ObjectMeta } from "../../../kube/meta/objects.ts";
import { forEachBounded } from "../../../kube/meta/timing.ts";
import { changedKey } from "../../../kube/runtime/cache.ts";
import type { Requeue } from "../../../kube/runtime/controller.ts";
import { hasFinalizer, setFinalizer } from "../../../kube/runtime/finalizers.ts";
import { Informer } from "../../../kube/runtime/informer.ts";
import { type Departure, type Removal, removalOf } from "../../model/removal.ts";
import { clusterOf, type WorkEntry } from "../../model/work.ts";
import { removalWithNamespace } from "../../state/cascade.ts";
import type { Uses } from "../../state/state.ts";
import { syncWorks } from "../../state/sync.ts";
import { byFoo } from "../../state/work-cache.ts";
import { isAdopted } from "../../state/work-writer.ts";
import { FOO_BATCH_MS } from "../../timings.ts";
import { ailingIn } from "./health.ts";
import { syncCrds } from "./hub-crds.ts";
import { type Contents, contentsOf, ownerLabels } from "./manifests.ts";
import { planCluster, TAKEN_OUT } from "./plan.ts";
import { type ClusterOutcome, fooStatus, newFailures, type Outcome } from "./status.ts";

/** A Foo is a list of manifests for every cluster. This folder delivers them, and installs its CRDs on the hub too. */

type Ports = Uses<"clusters" | "works" | "interpreter" | "crds" | "caches" | "watches" | "writes">;

interface FooContext extends Ports {
  readonly foos: Informer<Foo>;
}

const PARALLEL_CLUSTERS = 16;
const BATCH = { priority: "batch", deadlineMs: FOO_BATCH_MS } as const;

const ownerOf = (object: { metadata: ObjectMeta } | undefined): string | undefined =>
  object?.metadata.annotations?.[Annotation.foo];

const DELETED: Removal = { reason: "Deleted", message: "its Foo was deleted" };

/** The Works of a leaving cluster are the unjoin's to delete. */
function removable({ works, clusters }: Ports, key: string): WorkEntry[] {
  return works
    .find(byFoo, key)
    .filter((work) => !work.metadata.deletionTimestamp && !clusters.get(clusterOf(work))?.metadata.deletionTimestamp);
}

async function withdraw(hub: Ports, key: string, departures: readonly Departure[]): Promise<void> {
  const { errors } = await syncWorks(hub, { annotation: Annotation.foo, key }, [], departures);
  if (errors.length > 0) throw errors[0];
}

/** Writes one cluster's Works. It adds to `errors` the failures that another attempt may cure. */
async function deliver(
  hub: Ports,
  { key, name, contents, existing }: { key: string; name: string; contents: Contents; existing: readonly WorkEntry[] },
  errors: unknown[],
): Promise<ClusterOutcome> {
  const plan = planCluster(contents, existing, (work) => isAdopted(hub, work));
  const drafts = plan.write.map(({ parcel }) => ({
    cluster: name,
    name: parcel.workName,
    content: parcel.draft,
    parcel,
  }));
  const departures = plan.remove.map((work) => ({ work, removal: TAKEN_OUT }));
  const synced = await syncWorks(hub, { annotation: Annotation.foo, key }, drafts, departures);
  errors.push(...synced.errors.filter((error) => !isRejection(error)));
  const refused = drafts.flatMap((draft) => {
    const delivery = synced.deliveries.get(draft);
    const error = delivery && "error" in delivery ? delivery.error : undefined;
    // A new cluster's namespace is on its way, or our cache was behind.
    return error && !hasStatus(error, 404, 409)
      ? `${draft.parcel.label}: cannot write its Work: ${messageOf(error)}`
      : [];
  });
  const health = { ailing: ailingIn(contents, existing), isStale: !isReady(hub.clusters.get(name)) };
  return { name, failures: [...plan.failures, ...refused], pending: plan.pending, ...health };
}

async function report({ client, events, foos }: FooContext, foo: Foo, outcome: Outcome): Promise<void> {
  const status = fooStatus(foo, outcome);
  if (jsonEqual(status, foo.status)) return;
  foos.absorb(await client.replace(FOOS, { metadata: foo.metadata, status }, "status"));
  for (const { reason, message } of newFailures(status, foo.status))
    events.record(foo, { type: "Warning", reason, message });
}

async function distribute(hub: FooContext, foo: Foo): Promise<void> {
  const contents = contentsOf(foo);
  const { problems: crdProblems, errors } = await syncCrds(hub, foo, contents);
  const key = keyOf(foo.metadata);
  const works = hub.works.find(byFoo, key);
  const byCluster = Map.groupBy(works, ({ metadata }) => clusterOfNamespace(metadata.namespace));
  const targets = hub.clusters.list().filter(({ metadata }) => !metadata.deletionTimestamp);
  const clusters: ClusterOutcome[] = [];
  const failures = await forEachBounded(targets, PARALLEL_CLUSTERS, async ({ metadata: { name } }) => {
    clusters.push(await deliver(hub, { key, name, contents, existing: byCluster.get(name) ?? [] }, errors));
  });
  if (failures[0]) throw failures[0].error;
  await report(hub, foo, { problems: contents.problems, clusters, crdProblems });
  if (errors.length > 0) throw errors[0];
}

/** The Foo goes once its Works are being deleted, or are held. Their own finalizers wait for the agents. */
async function finalize(hub: FooContext, foo: Foo): Promise<Requeue | undefined> {
  const { client, works } = hub;
  if (!hasFinalizer(foo, Finalizer.foo)) return undefined;
  const key = keyOf(foo.metadata);
  // The cache may lack a Work that the previous leader has just made, and there is no later chance.
  const labelSelector = Object.entries(ownerLabels(foo))
    .map((pair) => pair.join("="))
    .join();
  const listed = await client.list(WORKS, { labelSelector, metadataOnly: true });
  if (listed.some(({ metadata }) => works.get(keyOf(metadata))?.metadata.uid !== metadata.uid))
    return { afterMs: FOO_BATCH_MS };

  const why = (await removalWithNamespace(client, foo.metadata.namespace ?? "", foo.metadata)) ?? { removal: DELETED };
  const retain = why.retain ?? retainOf(foo);
  const departures = removable(hub, key).map((work) => ({ work, ...why, retain }));
  await withdraw(hub, key, departures);
  const { errors } = await syncCrds(hub, foo, { parcels: [], malformed: [], problems: [] });
  if (errors.length > 0) throw errors[0];
  await setFinalizer(client, FOOS, foo, Finalizer.foo, false);
  return undefined;
}

async function reconcile(hub: FooContext, key: string): Promise<Requeue | undefined> {
  // After a restore, a Foo from before it must not meet Works from after it.
  await hub.caches.waitForSync(hub.client.signal, hub.foos);
  const foo = hub.foos.get(key);
  if (foo?.metadata.deletionTimestamp) return finalize(hub, foo);
  if (!foo) {
    // A Foo that is merely absent, as in the middle of a restore, takes nothing down but what it left held.
    const held = removable(hub, key).flatMap((work) => {
      const removal = removalOf(work);
      return removal ? { work, removal } : [];
    });
    await withdraw(hub, key, held);
  } else if (hasFinalizer(foo, Finalizer.foo)) await distribute(hub, foo);
  else await setFinalizer(hub.client, FOOS, foo, Finalizer.foo, true);
  return undefined;
}

/** Keeps a Work for each manifest of each Foo in every cluster. */
export async function runFooController(hub: Ports): Promise<void> {
  const { client, log, clusters, works, crds, watches } = hub;
  const { signal } = client;
  const foos = new Informer(client, FOOS, { log, watches });
  const context = { ...hub, foos };

  const writes = hub.writes.queue({ name: "foo", workers: 4, log, reconcile: (key) => reconcile(context, key) });
  const touchAll = (): void => {
    for (const { metadata } of foos.list()) writes.enqueue(keyOf(metadata), BATCH);
  };
  foos.subscribe((after, before) => {
    // A status write must not set off the next one at once.
    if (after?.metadata.generation === before?.metadata.generation && !jsonEqual(after?.status, before?.status)) {
      writes.enqueue(changedKey(after, before), BATCH);
    } else writes.enqueue(changedKey(after, before));
  }, signal);
  works.subscribe((after, before) => {
    for (const owner of [ownerOf(after), ownerOf(before)]) if (owner) writes.enqueue(owner, BATCH);
  }, signal);
  clusters.subscribe((after, before) => {
    const isAlike = isReady(after) === isReady(before);
    if (!after || !before || !isAlike || after.metadata.deletionTimestamp !== before.metadata.deletionTimestamp)
      touchAll();
  }, signal);
  crds.subscribe((after, before) => {
    if (!after || after.owner !== before?.owner) touchAll();
  }, signal);
  await writes.run(signal);
}
