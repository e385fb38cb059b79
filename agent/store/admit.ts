import { shortHash } from "../../kube/api/names.ts";
import { MAX_LINEAGE, manifestsIn } from "../../kube/api/work.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { jsonEqual } from "../../kube/meta/json.ts";
import { groupKind, type ObjectRef, refOf } from "../../kube/meta/objects.ts";
import { readableManifests } from "./content.ts";
import type { Order, StoredWork } from "./record.ts";
import { specOf } from "./record.ts";

/** Tells an order that follows from the one that is held from one that a restore has brought back. No clock is used. */

/** An order as it arrives. */
export interface Offer extends Omit<Order, "stamp" | "heldBack"> {
  readonly lineage: readonly string[];
  readonly release: string;
  readonly prune: string;
  /** The objects that the Work's status lists on the hub, and whether this is the stream's first order for it. */
  readonly hubKnows?: { readonly objects: readonly ObjectRef[]; readonly afterAbsence: boolean };
}

/** What an operator names in order to give up an order. It fits no other, so one left in a backup is harmless. */
export function versionOf({ uid, generation, hash }: Order): string {
  return shortHash(`${uid}/${generation}/${hash}`);
}

/** Imported endpoints mirror what is live elsewhere, and frozen ones would soon lead nowhere. */
function carriesEndpoints(interpreter: Interpreter, { urgent, specJson }: Offer): boolean {
  const manifests = urgent ? manifestsIn(specOf({ specJson })) : [];
  return manifests.length > 0 && manifests.every((each) => interpreter.rulesOf(each).listsEndpoints);
}

/** A test of whether an object is among these. A manifest may leave its namespace out, or have a needless one. */
function among(refs: readonly ObjectRef[]): (object: ObjectRef) => boolean {
  const key = (ref: ObjectRef): string => `${groupKind(ref)}/${ref.name}`;
  const byName = Map.groupBy(refs, key);
  return (object) =>
    byName
      .get(key(object))
      ?.some(({ namespace }) => !object.namespace || (namespace || "default") === object.namespace) ?? false;
}

/** The claims, volumes and other objects that must not go by accident, of those that a Work owns. */
function dataIn(interpreter: Interpreter, held: StoredWork): ObjectRef[] {
  const manifests = readableManifests(held);
  // Without them, any object might be data.
  const isData = manifests
    ? among(manifests.filter((manifest) => interpreter.isRetained(manifest, undefined)).map(refOf))
    : () => true;
  return held.inventory.filter((entry) => entry.uid !== undefined && isData(entry));
}

/** Whether the offer would delete data that the hub has never heard of, and that nobody there can have meant. */
function dropsUnknownData(interpreter: Interpreter, held: StoredWork, offer: Offer): boolean {
  // Within one stream no restore goes unseen, and the status may merely be late.
  if (!offer.hubKnows?.afterAbsence) return false;
  const data = dataIn(interpreter, held);
  const offered = data.length > 0 ? (readableManifests(offer) ?? []) : [];
  return !data.every(among([...offer.hubKnows.objects, ...offered.map(refOf)]));
}

/** A new Work has no status, and a copy of ours has our lineage. Any other Work of that name is one that we served before. */
function isPredecessor(interpreter: Interpreter, held: StoredWork, { uid, lineage, hubKnows }: Offer): boolean {
  if (uid === held.uid || (held.stamp !== undefined && lineage.includes(held.stamp))) return false;
  // By now it has the status that we gave it.
  if (held.heldBack?.uid === uid) return held.heldBack.isPredecessor ?? false;
  return Boolean(hubKnows?.objects.length) && dataIn(interpreter, held).length > 0;
}

/** Undefined where the offer is known to come after what is held. */
function whyMaybeStale(interpreter: Interpreter, held: StoredWork, offer: Offer): string | undefined {
  const { uid, generation, deleting, lineage } = offer;
  const at = held.stamp === undefined ? -1 : lineage.indexOf(held.stamp);
  if (uid !== held.uid) {
    const isLaterCopy = at >= 0 && at < lineage.length - 1;
    return isLaterCopy && !deleting ? undefined : "it has replaced a Work that the agent was never told to delete";
  }
  if (generation < held.generation) return `its generation is ${generation}, and the agent holds ${held.generation}`;
  const forked = "it was changed from a version older than the agent's";
  // Deleting a Work raises its generation too.
  if (generation === held.generation) return forked;
  if (at >= 0) return undefined;
  // A higher generation is all that there is to go by, unless we have seen the hub go back.
  const isSilent = held.stamp === undefined || lineage.length === 0 || generation - held.generation >= MAX_LINEAGE;
  if (!isSilent || held.heldBack) return forked;
  return dropsUnknownData(interpreter, held, offer)
    ? "it would delete data that the hub has never heard of"
    : undefined;
}

/** What to hold from now on. Undefined for an order to prune something other than what is held. */
export function admit(interpreter: Interpreter, held: StoredWork | undefined, offer: Offer): Order | undefined {
  const { lineage, release, prune, hubKnows: _, ...rest } = offer;
  const taken = { ...rest, stamp: lineage.at(-1) };
  if (!held) return taken;
  if (prune) {
    const isMeant = prune === versionOf(held) || held.uid === offer.uid;
    // The orphan's own spec says what it made, and whether that is to be preserved.
    return isMeant ? { ...taken, specJson: held.specJson, content: held.content } : undefined;
  }
  const why = held.deleting || release === versionOf(held) ? undefined : whyMaybeStale(interpreter, held, offer);
  if (why === undefined) return taken;
  const { uid, generation, hash, deleting } = offer;
  const heldBack = { uid, generation, hash, deleting, why };
  // Its deletion may be on its way, and was meant for data that has gone already.
  if (isPredecessor(interpreter, held, offer)) return { ...held, heldBack: { ...heldBack, isPredecessor: true } };
  const isHarmless = !deleting && (jsonEqual(specOf(offer), specOf(held)) || carriesEndpoints(interpreter, offer));
  return isHarmless ? taken : { ...held, heldBack };
}
