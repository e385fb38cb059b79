import type { Health } from "../api/schema.ts";
import type { JsonObject } from "../meta/json.ts";
import type { Manifest, ObjectRef } from "../meta/objects.ts";
import type { DerivedDefault } from "./defaults.ts";

export type FieldPath = readonly string[];

export interface MemberStatus {
  readonly cluster: string;
  readonly health: Health;
  readonly status: JsonObject;
}

export interface StatusInput {
  /** As it is sent to members: without status, and stripped. */
  readonly template: Manifest;
  /** The template's status on the hub now. */
  readonly previous: JsonObject;
  /** One for each target cluster, by name. A target that has reported nothing has an empty status. */
  readonly members: readonly MemberStatus[];
  /** Whose counters of replicas to add up, where that is not all of `members`. */
  readonly counted?: readonly MemberStatus[] | undefined;
  /** The template's generation once every target has observed it; until then, the previous value. */
  readonly observedGeneration: number | undefined;
  /** Whether every target has applied and observed the template as it is now. */
  readonly current: boolean;
  readonly now: string;
}

/** Numbers from a pool of the hub's API server, by what an object's managedFields say of them. */
export interface Allocations {
  /** Nobody set these. */
  readonly assigned: readonly number[];
  /** A write set these, which may have chosen them, or only have moved them within the object. */
  readonly written: readonly number[];
  /** Those of `written` that were most likely only moved, going by the object alone. */
  readonly moved: readonly number[];
}

/**
 * Where a count of 1, which is also the server's default, came from. `creation` is the object's creator by a plain
 * write, which the server records alike whether or not it named a count.
 */
export type CountOrigin = "user" | "default" | "creation";

/** What is special about one kind. Every function is pure, and copes with an object of any shape. */
export interface KindRules {
  readonly replicasPath?: FieldPath;
  /** For a kind whose count defaults to 1. Undefined for any other count. Read before `strip`. */
  readonly countOrigin?: (object: Manifest) => CountOrigin | undefined;
  /** For a kind that runs pods but has no field to count them. */
  readonly fixedReplicas?: number;
  /** Adjusts, in place, whatever else follows from dividing the replicas. `shares` holds every cluster's, by name. */
  readonly divide?: (manifest: Manifest, cluster: string, shares: ReadonlyMap<string, number>) => void;
  /** The most replicas that it can put to use, which is all that a division hands out. */
  readonly usableReplicas?: (manifest: Manifest) => number | undefined;
  /** Whether a template with this status has had its one run, and so must start nowhere else. */
  readonly hasRun?: (status: JsonObject) => boolean;
  /** Says why this object's replicas cannot be divided among clusters, if they cannot. */
  readonly indivisible?: (manifest: Manifest) => string | undefined;
  readonly podSpecPath?: FieldPath;
  /** The objects in its own namespace that it cannot run without. */
  readonly dependencies?: (manifest: Manifest) => ObjectRef[];
  /** The fields whose defaults follow from other fields. */
  readonly derivedDefaults?: (manifest: Manifest) => DerivedDefault[];
  /** Removes, in place, what the hub's API server assigned. The object still has its managedFields. */
  readonly strip?: (object: Manifest) => void;
  /** For a kind in which an edit can make what the server assigned look declared. Read before `strip`. */
  readonly allocations?: (object: Manifest) => Allocations | undefined;
  /** Removes, in place, the fields that hold these allocations. */
  readonly stripAllocations?: (manifest: Manifest, numbers: readonly number[]) => void;
  /** Its controller always sets status.observedGeneration, so an object without one has not been seen yet. */
  readonly reportsGeneration?: boolean;
  /** Judges a member's object. */
  readonly health: (live: Manifest) => Health;
  /** For a kind that runs to an end: how far a member's status says that it has come. */
  readonly runState?: (status: unknown) => "Unfinished" | "Complete" | "Failed";
  /** The template's whole new status, which the hub's API server must accept. Equal inputs give an equal result. */
  readonly sumStatus?: (input: StatusInput) => JsonObject;
  /** The same status for an older API server that has refused it, where no one form suits every version. */
  readonly olderStatus?: (status: JsonObject) => JsonObject;
  /**
   * Other objects live in it. It is applied before them and deleted after them, only if we made it, and never on
   * unjoin.
   */
  readonly holdsOthers?: boolean;
  /** Deleting it destroys data, so a withdrawal retains it. */
  readonly holdsData?: boolean;
  /** Whether its controller may have made it the owner of claims, which would then be deleted with it. */
  readonly mayOwnClaims?: (manifest: Manifest) => boolean;
  /** A merge patch that stops its controller from doing so again. */
  readonly disownClaims?: JsonObject;
}
