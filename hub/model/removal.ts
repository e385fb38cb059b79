import { Annotation } from "../../kube/api/keys.ts";
import { type Retain, retainOf } from "../../kube/api/retain.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { dig, isObject } from "../../kube/meta/json.ts";
import { identityOf, jsonAnnotation, type ObjectMeta, type ObjectRef } from "../../kube/meta/objects.ts";
import type { OutlinedObject } from "./outline.ts";
import { isSuppressed, objectsIn, sharesService, type WorkEntry } from "./work.ts";

/**
 * Every removal from a member is an *order* or a *withdrawal*. An order names the object: someone deleted its template,
 * or took its manifest out of a Foo. A withdrawal follows from some other change.
 */

const ORDERS = ["Deleted", "Orphaned", "ManifestRemoved"] as const;
/** These follow from one person's edit of the `cause`, and are held where that reaches too many copies. */
const COUNTED = [
  "PolicyChanged",
  "ClusterChanged",
  "ClusterDeleted",
  "BindingChanged",
  "BindingDeleted",
  "NamespaceDeleted",
  "KindDeleted",
  "TenantChanged",
] as const;
const ROUTINE = ["Evicted", "Scaled", "Unjoined", "Unused", "NotImported"] as const;

/** It is stored, and shown by the API: never reword one. */
export type RemovalReason = (typeof REMOVAL_REASONS)[number];
export const REMOVAL_REASONS = [...ORDERS, ...COUNTED, ...ROUTINE] as const;

/** Why a Work is to leave its cluster. While it has to wait, this is stored on the Work. */
export interface Removal {
  readonly reason: RemovalReason;
  readonly message: string;
  /** The object whose change brought it about. Copies are counted by this. */
  readonly cause?: ObjectRef | undefined;
  readonly since?: string | undefined;
  /** The placement ruled the cluster out. If it fits again while the Work is still there, the workload goes back. */
  readonly ruledOut?: boolean | undefined;
  /** Absent until the cause's copies have been counted. */
  readonly state?: "Held" | "Confirmed" | undefined;
}

/** A Work that is to leave, as a plan hands it to the gate. */
export interface Departure {
  readonly work: WorkEntry;
  readonly removal: Removal;
  /** What must happen first, as in "its replacement is healthy". */
  readonly waitsUntil?: string | undefined;
  /** What the template and its policy say now. Undefined leaves the Work's own annotation as it is. */
  readonly retain?: Retain | "default" | undefined;
  /** The objects stay in the member, unmanaged. */
  readonly preserve?: boolean | undefined;
}

export function isOrder({ reason }: Removal): boolean {
  return ORDERS.some((each) => each === reason);
}

export function isCounted({ reason }: Removal): boolean {
  return COUNTED.some((each) => each === reason);
}

/** Whether the workload is to run elsewhere instead, so that its replacement comes first. */
export function isMove({ reason }: Removal): boolean {
  const moves: RemovalReason[] = [
    "PolicyChanged",
    "ClusterChanged",
    "BindingChanged",
    "TenantChanged",
    "Evicted",
    "Scaled",
    "Unjoined",
  ];
  return moves.includes(reason);
}

/** The same for all removals from one cause, and undefined for those that are not counted. */
export function causeKeyOf(removal: Removal | undefined): string | undefined {
  return removal?.cause && isCounted(removal) ? identityOf(removal.cause) : undefined;
}

export function removalOf({ metadata }: Pick<WorkEntry, "metadata">): Removal | undefined {
  const stored = jsonAnnotation(metadata, Annotation.removal);
  if (!isObject(stored) || typeof stored.message !== "string") return undefined;
  const isKnown = REMOVAL_REASONS.some((each) => each === stored.reason);
  const isNamed = ["apiVersion", "kind", "name"].every((field) => typeof dig(stored.cause, field) === "string");
  return isKnown && (isNamed || stored.cause === undefined) ? (stored as unknown as Removal) : undefined;
}

export function isHeld(work: WorkEntry): boolean {
  return !work.metadata.deletionTimestamp && removalOf(work)?.state === "Held";
}

/** What to store for a removal. A hold outlasts a change from one counted cause to another; a confirmation does not. */
export function mergeRemoval(next: Removal, stored: Removal | undefined, now: string): Removal {
  if (stored?.reason === next.reason && causeKeyOf(stored) === causeKeyOf(next)) return stored;
  const state = isCounted(next) && stored?.state === "Held" ? "Held" : undefined;
  return { ...next, since: next.since ?? now, state };
}

/** Records and imported endpoints are routine, and an unjoin removes no Namespace or CRD. */
export function isCountedOnUnjoin(interpreter: Interpreter, work: WorkEntry): boolean {
  if (isSuppressed(work) || sharesService(work)) return false;
  return objectsIn(interpreter, work)?.some((object) => !interpreter.rulesOf(object).holdsOthers) ?? true;
}

/** How many copies leave with a Work. Each object of a Bundle is one, and a missing content may hold any number. */
export function copiesIn({ content, objects }: WorkEntry): number {
  return content === undefined ? 1 : (objects?.length ?? Infinity);
}

/** The interpreter's `sparesClaims`, for an object of which only the outline is at hand. */
export function sparesClaims(object: OutlinedObject, byWork: Retain | undefined): boolean {
  return (retainOf(object) ?? byWork) !== "false" && object.mayOwnClaims;
}

/** Whether a Work or a Cluster is being deleted by someone who has said not to wait for its agent. */
export function isForced({ metadata }: { metadata: ObjectMeta }): boolean {
  return Boolean(metadata.deletionTimestamp) && metadata.annotations?.[Annotation.force] === "true";
}
