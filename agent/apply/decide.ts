import { Annotation } from "../../kube/api/keys.ts";
import { isRetentionRecord } from "../../kube/api/retain.ts";
import { RESOURCE_POLICY } from "../../kube/kinds/helm.ts";
import type { KindRules } from "../../kube/kinds/rules.ts";
import { groupKind, type ObjectRef } from "../../kube/meta/objects.ts";
import type { Live } from "../observe/live.ts";
import type { StoredWork } from "../store/record.ts";
import { entryFor } from "../store/record.ts";
import type { Takeover } from "./takeover.ts";
import { IMPLIED_HASH, type Wanted } from "./wanted.ts";

/**
 * The Work that an object belongs to, among those that list it. The UID that we recorded outlasts edits to the
 * annotations; the annotations outlast a crash or a damaged store.
 */
export function ownerOf(
  live: Live,
  identity: string,
  holders: readonly StoredWork[],
  workNamespace: string,
): StoredWork | undefined {
  return (
    holders.find((work) => live.workNamespace === workNamespace && live.workName === work.name) ??
    holders.find((work) => entryFor(work, identity)?.uid === live.metadata.uid)
  );
}

export type Step =
  /** `shared`: a Namespace, or the hub's copy of a CRD, that is there, though not through this Work. */
  | { readonly action: "none" | "shared" | "create" | "update" | "repair" | "adopt" }
  | { readonly action: "refuse"; readonly reason: string; readonly message: string };

export interface ApplyInput {
  readonly work: StoredWork;
  readonly wanted: Wanted;
  readonly live: Live | undefined;
  readonly owner: StoredWork | undefined;
  /** Whether the hub has vouched for our copy of the Work since we started. */
  readonly confirmed: boolean;
}

function mayOverwrite({ work, wanted }: ApplyInput): boolean {
  const own = wanted.manifest.metadata.annotations?.[Annotation.conflictResolution];
  return own === undefined ? work.overwrite : String(own).toLowerCase() === "overwrite";
}

const PAUSED = {
  reason: "RepairPaused",
  message: `the annotation ${Annotation.pauseRepair} in the member keeps it as it is`,
} as const;

const AWAITING_HUB = {
  reason: "AwaitingHub",
  message: "it is newer than the agent's stored copy of the Work",
} as const;

const isImplied = ({ revision }: Live): boolean => revision?.hash === IMPLIED_HASH;

function isAhead({ revision }: Live, work: StoredWork): boolean {
  return revision?.workUid === work.uid && revision.generation > work.generation;
}

/** What to do about one manifest. Every decision in this file is pure. */
export function decide(input: ApplyInput): Step {
  const step = stepTowards(input);
  const isOursToWrite = step.action !== "shared" && step.action !== "refuse";
  return input.live?.paused && isOursToWrite ? { action: "refuse", ...PAUSED } : step;
}

function stepTowards(input: ApplyInput): Step {
  const { work, wanted, live, owner, confirmed } = input;
  const refuse = (reason: string, message: string): Step => ({ action: "refuse", reason, message });
  if (!live) return { action: "create" };
  if (live.metadata.deletionTimestamp)
    return refuse("Terminating", "it is being deleted, and will be made again once it has gone");

  if (owner?.name !== work.name) {
    // A Bundle only needs its default namespace to be there. Whoever declares that Namespace comes first.
    if (wanted.hash === IMPLIED_HASH && !isImplied(live)) return { action: "shared" };
    if (wanted.hash !== IMPLIED_HASH && isImplied(live) && owner) return { action: "adopt" };
    // What we have retained is ours to take up again.
    if (isRetentionRecord(live.workName) && (!owner || owner.retainedBecause)) return { action: "adopt" };
    // So is a Namespace or CRD that we made, and left behind on an unjoin.
    if (!owner && ((live.created && !live.workName) || mayOverwrite(input))) return { action: "adopt" };
    if (wanted.rules.isNamespace || (!owner && live.keptByHub)) return { action: "shared" };
    if (owner) return refuse("OwnedByAnotherWork", `it belongs to Work ${owner.name}`);
    return refuse(
      "AlreadyExists",
      "it exists already and is not ours; set conflictResolution to Overwrite to take it over",
    );
  }

  const { revision } = live;
  if (revision?.hash !== wanted.hash) {
    if (isAhead(live, work) && !confirmed) return { action: "refuse", ...AWAITING_HUB };
    return { action: revision ? "update" : "repair" };
  }
  return { action: entryFor(work, wanted.identity)?.fingerprint === live.fingerprint ? "none" : "repair" };
}

/** Whose fields a write of the object removes, where the manifest does not declare them. */
export function takeoverFor(work: StoredWork, wanted: Wanted, live: Live, action: Step["action"]): Takeover {
  // What others put on a Namespace or a CRD, such as a Pod Security label, guards more than our own objects.
  if (wanted.rules.holdsOthers) return "nothing";
  if (action === "adopt") return "deliveries";
  const isDrifted = action !== "update" || live.fingerprint !== entryFor(work, wanted.identity)?.fingerprint;
  return (live.handEdited || live.mayHoldSwaps) && isDrifted ? "handEdits" : "nothing";
}

export type PruneStep =
  /** `forget`: not ours, or gone. `release`: it stays, without our marks. `park`: the same, but marked as our making. */
  | { readonly action: "forget" | "delete" | "release" | "park" }
  /** It stays, and is recorded as retained. */
  | { readonly action: "retain"; readonly because: string }
  /** A Namespace or CRD goes only once it has been found to hold nothing else. */
  | { readonly action: "deleteIfEmpty" }
  | { readonly action: "handOver"; readonly to: string }
  | { readonly action: "wait"; readonly reason?: string; readonly message: string };

export interface PruneInput {
  readonly work: StoredWork;
  readonly ref: ObjectRef;
  readonly rules: KindRules;
  readonly live: Live | undefined;
  readonly owner: StoredWork | undefined;
  readonly preserve: boolean;
  /** The Work is a Bundle's, so Helm's resource policy holds. */
  readonly isBundled: boolean;
  /** Whether the hub has vouched for this very copy of the Work since we started. */
  readonly confirmed: boolean;
  /** Another Work that wants this very object, and takes it over. */
  readonly successor: StoredWork | undefined;
  /** For a Namespace or CRD: a Work whose object lives in it. */
  readonly occupant: StoredWork | undefined;
  /** The namespace in which the agent itself runs. */
  readonly homeNamespace: string;
}

/** `named` is as a manifest has it, which may lack a namespace or have a needless one. */
export function isSameObject(named: ObjectRef, ref: ObjectRef): boolean {
  const isSameScope = !ref.namespace || (named.namespace || "default") === ref.namespace;
  return isSameScope && named.name === ref.name && groupKind(named) === groupKind(ref);
}

/** What to do about an object that has left its Work, or whose Work is being deleted. */
export function decidePrune(input: PruneInput): PruneStep {
  const { work, ref, rules, live, owner, preserve, confirmed, successor, occupant, homeNamespace } = input;
  if (!live || owner?.name !== work.name) return { action: "forget" };
  const { isNamespace, holdsOthers } = rules;
  if (live.metadata.deletionTimestamp) {
    // Emptying a Namespace is the member's business, and can take as long as it likes.
    return isNamespace ? { action: "forget" } : { action: "wait", message: "its finalizers have not let it go yet" };
  }
  // A later order has put it back, and was lost in a crash.
  if (isAhead(live, work) && !confirmed) return { action: "wait", ...AWAITING_HUB };
  if (successor) return { action: "handOver", to: successor.name };
  if (preserve) return { action: "release" };
  if (work.retention?.objects.some((kept) => isSameObject(kept, ref))) {
    return { action: "retain", because: work.retention.reason };
  }
  if (input.isBundled && live.asksToBeKept) return { action: "retain", because: `it has ${RESOURCE_POLICY}: keep` };
  if (!holdsOthers) return live.paused ? { action: "wait", ...PAUSED } : { action: "delete" };
  if (!live.created || (isNamespace && ref.name === homeNamespace)) return { action: "release" };
  if (work.unjoining) return { action: "park" };
  if (occupant) {
    const message = `Work ${occupant.name} still has an object in it`;
    // Nobody ordered a default namespace away, so its Bundle's deletion does not wait for its other users.
    const isInUse = isImplied(live) && occupant.name !== work.name && !occupant.deleting;
    return isInUse ? { action: "retain", because: message } : { action: "wait", message };
  }
  return live.paused ? { action: "wait", ...PAUSED } : { action: "deleteIfEmpty" };
}
