import { shortHash } from "../../kube/api/names.ts";
import { MAX_LINEAGE } from "../../kube/api/work.ts";
import { digObjects, jsonEqual, parseJson } from "../../kube/json.ts";
import type { Order } from "./record.ts";

/** Tells an order that follows from the one that is held from one that a restore has brought back. No clock is used. */

/** An order as it arrives. */
export interface Offer extends Omit<Order, "stamp" | "heldBack"> {
  readonly lineage: readonly string[];
  readonly release: string;
  readonly prune: string;
}

/** What an operator names in order to give up an order. It fits no other, so one left in a backup is harmless. */
export function versionOf({ uid, generation, hash }: Order): string {
  return shortHash(`${uid}/${generation}/${hash}`);
}

/** Imported endpoints mirror what is live elsewhere, and frozen ones would soon lead nowhere. */
function carriesEndpoints({ urgent, specJson }: Offer): boolean {
  const manifests = urgent ? digObjects(parseJson(specJson), "workload", "manifests") : [];
  return manifests.length > 0 && manifests.every(({ kind }) => kind === "EndpointSlice");
}

/** Undefined where the offer is known to come after what is held. */
function doubtAbout(held: Order, { uid, generation, deleting, lineage }: Offer): string | undefined {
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
  return isSilent && !held.heldBack ? undefined : forked;
}

/** What to hold from now on. Undefined for an order to prune something other than what is held. */
export function admit(held: Order | undefined, offer: Offer): Order | undefined {
  const { lineage, release, prune, ...rest } = offer;
  const taken = { ...rest, stamp: lineage.at(-1) };
  if (!held) return taken;
  if (prune) {
    const isMeant = prune === versionOf(held) || held.uid === offer.uid;
    // The orphan's own spec says what it made, and whether that is to be preserved.
    return isMeant ? { ...taken, specJson: held.specJson } : undefined;
  }
  const why = held.deleting || release === versionOf(held) ? undefined : doubtAbout(held, offer);
  if (why === undefined) return taken;
  const { uid, generation, hash, deleting } = offer;
  const isHarmless =
    !deleting && (jsonEqual(parseJson(offer.specJson), parseJson(held.specJson)) || carriesEndpoints(offer));
  return isHarmless ? taken : { ...held, heldBack: { uid, generation, hash, deleting, why } };
}
