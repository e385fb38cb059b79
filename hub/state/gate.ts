import { Counter } from "prom-client";
import { Annotation } from "../../kube/api/keys.ts";
import { type Retain, retainOf } from "../../kube/api/retain.ts";
import { WORKS } from "../../kube/api/work.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { timestamp } from "../../kube/meta/conditions.ts";
import { canonicalJson } from "../../kube/meta/json.ts";
import { keyOf } from "../../kube/meta/objects.ts";
import { forEachOrThrow } from "../../kube/meta/timing.ts";
import { isRestored } from "../model/provenance.ts";
import {
  type Departure,
  isCounted,
  isOrder,
  mergeRemoval,
  REMOVAL_REASONS,
  type RemovalReason,
  removalOf,
  sparesClaims,
} from "../model/removal.ts";
import { objectsIn, specOf, type WorkEntry } from "../model/work.ts";
import { leaveBehind, type Staying, stayingFor } from "./left-behind.ts";
import { annotateWork, clusterUidFor, type WorkStore } from "./work-writer.ts";

/**
 * The one way by which the hub deletes a Work. An order goes ahead. A withdrawal leaves data in the member, and one
 * that follows from a person's edit waits until all the copies of that edit have been counted.
 */

const PARALLEL_WRITES = 16;

const removals = new Counter({
  name: "towline_removals_total",
  help: "Works that the hub deleted, by the reason why they left.",
  labelNames: ["reason"],
});

// `rate` cannot see the first increase of a series that did not exist before it.
for (const reason of REMOVAL_REASONS) removals.inc({ reason }, 0);

/** Someone has named the Work's template, Foo or cluster, so it does not matter whether the Work was restored. */
const EXPLICIT: readonly RemovalReason[] = ["Deleted", "Orphaned", "Unjoined", "ClusterDeleted"];

/** Delete the Work; store why it waits; delete it but leave its objects; or do nothing to it yet. */
export type Verdict = "remove" | "wait" | "abandon" | "leave";

/** A restored Work that nothing seems to want may only have come back early, so its agent is never told to delete it. */
export function judge(
  { removal, waitsUntil }: Pick<Departure, "removal" | "waitsUntil">,
  isRestoredWork: boolean,
): Verdict {
  if (isRestoredWork && !EXPLICIT.includes(removal.reason)) return waitsUntil ? "leave" : "abandon";
  return waitsUntil || (isCounted(removal) && removal.state !== "Confirmed") ? "wait" : "remove";
}

export function retainedByWork({ work, retain }: Departure): Retain | undefined {
  return retain === "default" ? undefined : (retain ?? retainOf(work));
}

/** Whether a departure leaves objects in the member, and how. */
export function howItStays(interpreter: Interpreter, departure: Departure): Staying | undefined {
  const { work, removal, preserve } = departure;
  const spec = specOf(work);
  if (preserve || spec.preserveResourcesOnDeletion) return "preserved";
  // The hub cannot see when a user that was left behind has finished, so someone has to prune the object then.
  if (isOrder(removal)) return stayingFor(work) && "retained";
  const byWork = retainedByWork(departure);
  // Content that is missing may hold data. The agent has it, and picks out the objects to keep.
  const retains = objectsIn(interpreter, work)?.some((each) => interpreter.isRetained(each, byWork)) ?? true;
  return stayingFor(work) ?? (retains ? "retained" : undefined);
}

function retainAnnotation({ retain }: Departure): Record<string, string | undefined> {
  return retain ? { [Annotation.retain]: retain === "default" ? undefined : retain } : {};
}

/** The departure for the Work as it is now, with the gate's verdict. Undefined where the Work has gone or is going. */
function review(hub: WorkStore, planned: Departure, crdsHash: string | undefined): [Departure, Verdict] | undefined {
  const work = hub.works.get(keyOf(planned.work.metadata));
  if (!work || work.metadata.uid !== planned.work.metadata.uid || work.metadata.deletionTimestamp) return undefined;
  const departure = { ...planned, work, removal: mergeRemoval(planned.removal, removalOf(work), timestamp()) };
  return [departure, judge(departure, isRestored(work.metadata, clusterUidFor(hub, work.metadata), crdsHash))];
}

async function record(hub: WorkStore, departure: Departure): Promise<void> {
  const changes = { ...retainAnnotation(departure), [Annotation.removal]: canonicalJson(departure.removal) };
  await annotateWork(hub, departure.work, changes);
}

async function abandon(hub: WorkStore, work: WorkEntry): Promise<void> {
  await annotateWork(hub, work, { [Annotation.abandoned]: "true" });
  await hub.client.delete(WORKS, work.metadata);
  hub.log.warn({ work: keyOf(work.metadata) }, "nothing asks for this restored Work; its objects stay, as an orphan");
}

async function remove(hub: WorkStore, departure: Departure): Promise<void> {
  const { work, removal, preserve } = departure;
  const { uid } = work.metadata;
  const staying = howItStays(hub.interpreter, departure);
  // On `unjoin --keep`, everything stays anyway.
  if (staying && !(preserve && removal.reason === "Unjoined")) await leaveBehind(hub, work, staying);
  if (staying === "preserved" && !specOf(work).preserveResourcesOnDeletion) {
    await hub.client.patch(WORKS, work.metadata, { metadata: { uid }, spec: { preserveResourcesOnDeletion: true } });
  }
  const byWork = retainedByWork(departure);
  const ownsClaims =
    !staying && !isOrder(removal) && objectsIn(hub.interpreter, work)?.some((each) => sparesClaims(each, byWork));
  const retained = (staying === "retained" || ownsClaims) && {
    ...(stayingFor(work) ? { [Annotation.retain]: "true" } : retainAnnotation(departure)),
    [Annotation.retainedBecause]: removal.message,
  };
  await annotateWork(hub, work, retained || { [Annotation.retainedBecause]: undefined });
  await hub.client.delete(WORKS, work.metadata);
  removals.inc({ reason: removal.reason });
}

/** Stores why each Work that has to wait is leaving. Call it before anything is written that would hide the cause. */
export function recordDepartures(hub: WorkStore, departures: readonly Departure[], crdsHash?: string): Promise<void> {
  return forEachOrThrow(departures, PARALLEL_WRITES, async (planned) => {
    const [departure, verdict] = review(hub, planned, crdsHash) ?? [];
    if (departure && verdict === "wait") await record(hub, departure);
  });
}

/** Takes each Work as far towards leaving as it may go now. A template's come with the catalog's `policyCrdsHash`. */
export function passGate(hub: WorkStore, departures: readonly Departure[], crdsHash?: string): Promise<void> {
  return forEachOrThrow(departures, PARALLEL_WRITES, async (planned) => {
    const [departure, verdict] = review(hub, planned, crdsHash) ?? [];
    if (!departure) return;
    if (verdict === "wait") await record(hub, departure);
    else if (verdict === "abandon") await abandon(hub, departure.work);
    else if (verdict === "remove") await remove(hub, departure);
  });
}
