import type { Packed } from "../../kube/api/blobs.ts";
import type { Cause } from "../../kube/api/causes.ts";
import type { Definition } from "../../kube/api/definitions.ts";
import { retentionRecordName } from "../../kube/api/retain.ts";
import type { Health } from "../../kube/api/schema.ts";
import type { WorkSpec } from "../../kube/api/work.ts";
import { ENDPOINT_SLICES } from "../../kube/client/builtin.ts";
import type { Expiry } from "../../kube/kinds/rules.ts";
import { type JsonObject, jsonEqual, parseJson } from "../../kube/meta/json.ts";
import type { ObjectRef } from "../../kube/meta/objects.ts";
import { groupKind, identityOf } from "../../kube/meta/objects.ts";

/** An order that was not taken, because it may be older than the one that is held. */
export interface HeldBack {
  readonly uid: string;
  readonly generation: number;
  readonly hash: string;
  readonly deleting: boolean;
  readonly why: string;
  /** It is a Work that the held one replaced, so even the same spec does not stand for the same data. */
  readonly isPredecessor?: boolean | undefined;
}

/** The last order for a Work that the agent took. */
export interface Order {
  readonly name: string;
  readonly uid: string;
  readonly generation: number;
  readonly hash: string;
  readonly specJson: string;
  /** The content that the spec names, unless that is lost. It is stored apart from the rest: `fullSpecOf` reads it. */
  readonly content?: Packed | undefined;
  readonly overwrite: boolean;
  readonly deleting: boolean;
  readonly unjoining: boolean;
  readonly urgent?: boolean;
  /** Its Tenant, or else its namespace on the hub. Groups take turns. */
  readonly group?: string | undefined;
  /** The last id of its lineage. */
  readonly stamp?: string | undefined;
  readonly heldBack?: HeldBack | undefined;
  /** With `deleting`: these objects stay, for this reason, and so do the claims of these owners. */
  readonly retention?:
    | { readonly objects: readonly ObjectRef[]; readonly claimOwners?: readonly ObjectRef[]; readonly reason: string }
    | undefined;
  /** Set where this is no order but the agent's own record of a retained object: why that stayed. */
  readonly retainedBecause?: string | undefined;
}

/** An object that its cluster removes once it has finished, as we last saw it. */
export interface Run extends Expiry {
  /** Of the declared spec that it ran with. */
  readonly specHash: string;
  readonly health: Health;
  readonly status: JsonObject | undefined;
}

/** An object that a Work holds or once held. It is recorded before it is first created, so no crash can leak it. */
export interface InventoryEntry extends ObjectRef {
  /** Set once the object is known to be ours. */
  readonly uid?: string | undefined;
  /** Our fields as the API server returned them from our last apply. Any other value is drift. */
  readonly fingerprint?: string | undefined;
  /** The declared fields that this answer lacked. */
  readonly dropped?: readonly string[] | undefined;
  readonly run?: Run | undefined;
  /** In a Bundle: the hash of the manifest that was last applied. */
  readonly hash?: string | undefined;
}

/** How far a revision of a Bundle has come, so that no hook runs twice for it. */
export interface Progress {
  readonly revision: string;
  /** Counts the revisions, since the same one may return. */
  readonly serial: number;
  /** Whether the install's pre and post hooks are behind it. */
  readonly installed: { readonly pre: boolean; readonly post: boolean };
  readonly stage: "pre" | "main" | "post" | "done";
  /** How many of the stage's hooks have succeeded. `running` and `failure` are about the next. */
  readonly succeeded: number;
  readonly running?: (ObjectRef & { readonly uid: string; readonly sinceMs: number }) | undefined;
  readonly failure?: { readonly about: string; readonly cause: string } | undefined;
  /** Why the failed hook's pods did not run. They are kept here, since the hook may be deleted at once. */
  readonly podCauses?: Cause[] | undefined;
  /** After a failure: the delete policies have been carried out. */
  readonly isCleanedUp?: boolean | undefined;
}

/** A Work as the agent keeps it. This is the stored format: add optional fields, or raise the store's version. */
export interface StoredWork extends Order {
  readonly inventory: readonly InventoryEntry[];
  readonly progress?: Progress | undefined;
}

/**
 * Whether `after` adds no more than the UIDs and fingerprints of new objects. Should a crash lose these, the objects'
 * annotations still say whose they are, and one apply that changes nothing brings them back.
 */
export function addsOnlyRecoverable(before: readonly InventoryEntry[], after: readonly InventoryEntry[]): boolean {
  const isRecoverable = (entry: InventoryEntry, at: number): boolean =>
    jsonEqual(entry, before[at]) || jsonEqual({ ...entry, uid: undefined, fingerprint: undefined }, before[at]);
  return after.length === before.length && after.every(isRecoverable);
}

export function differOnlyInFingerprints(before: readonly InventoryEntry[], after: readonly InventoryEntry[]): boolean {
  const rest = (entry: InventoryEntry): InventoryEntry => ({ ...entry, fingerprint: undefined });
  return jsonEqual(before.map(rest), after.map(rest));
}

/** Whether the Work keeps up slices that it has imported already. They change whenever a pod does in another cluster. */
export function mirrorsEndpoints(work: StoredWork | undefined): boolean {
  if (!work?.urgent || work.deleting || work.heldBack || work.inventory.length === 0) return false;
  return work.inventory.every((entry) => entry.uid !== undefined && groupKind(entry) === groupKind(ENDPOINT_SLICES));
}

/**
 * A retained object is kept like an orphan: under the name of a Work that the hub does not know, so that it is watched,
 * listed and pruned in the same way. The spec says to leave it as it is.
 */
export function retentionRecord(uid: string, retainedBecause: string): Order {
  const flags = { overwrite: false, deleting: false, unjoining: false };
  const specJson = JSON.stringify({ suspendDispatching: true });
  return { name: retentionRecordName(uid), uid, generation: 0, hash: "", specJson, ...flags, retainedBecause };
}

/** No Work's name has a slash. */
const DEFINITIONS_PREFIX = "definitions/";

export function definitionsRecordName(kind: string): string {
  return DEFINITIONS_PREFIX + kind;
}

/** The kind whose definitions a record of this name holds. Undefined for a Work's name. */
export function kindOfRecord(name: string): string | undefined {
  return name.startsWith(DEFINITIONS_PREFIX) ? name.slice(DEFINITIONS_PREFIX.length) : undefined;
}

/** One kind's definitions are stored in the form of a Work, and so are written, checked and guarded like one. */
export function definitionsRecord(kind: string, hash: string, definitions: readonly Definition[]): StoredWork {
  const flags = { overwrite: false, deleting: false, unjoining: false };
  const specJson = JSON.stringify({ definitions });
  return { name: definitionsRecordName(kind), uid: "", generation: 0, hash, specJson, ...flags, inventory: [] };
}

export function specOf(work: Pick<Order, "specJson">): WorkSpec {
  return parseJson(work.specJson);
}

/** A longer inventory is indexed, so that looking up each of its entries is not quadratic. */
const MAX_SEARCHED = 16;
const indexes = new WeakMap<readonly InventoryEntry[], ReadonlyMap<string, InventoryEntry>>();

export function entryFor({ inventory }: StoredWork, identity: string): InventoryEntry | undefined {
  if (inventory.length <= MAX_SEARCHED) return inventory.find((entry) => identityOf(entry) === identity);
  if (!indexes.has(inventory)) indexes.set(inventory, new Map(inventory.map((entry) => [identityOf(entry), entry])));
  return indexes.get(inventory)?.get(identity);
}
