import type { Health } from "../api/schema.ts";
import type { Resource } from "../client/resources.ts";
import type { JsonObject } from "../meta/json.ts";
import type { Manifest, ObjectMeta, StringMap } from "../meta/objects.ts";
import type { LabelSelector } from "../meta/selectors.ts";
import type { DerivedDefault } from "./defaults.ts";
import type { Phase } from "./phases.ts";

export type FieldPath = readonly string[];

export interface MemberStatus {
  readonly cluster: string;
  readonly health: Health;
  readonly status: JsonObject;
  /** Whether its Work is applied, and if not, why. */
  readonly applied?: boolean | undefined;
  readonly appliedMessage?: string | undefined;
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
  /** The template's own generation on the hub, which `template` lacks. */
  readonly generation?: number | undefined;
  /** The kind's `counters`, if it has any. */
  readonly counters?: readonly FieldPath[] | undefined;
}

/** What one replica asks of its node, in Karmada's form. */
export interface Requirements {
  readonly resourceRequest?: Readonly<StringMap> | undefined;
  readonly nodeClaim?: JsonObject | undefined;
  readonly priorityClassName?: string | undefined;
  readonly namespace?: string | undefined;
}

/** One sort of pod in a workload that has several, such as its workers. */
export interface Component {
  readonly name: string;
  readonly replicas: number;
  readonly replicaRequirements?: Requirements | undefined;
  /** Where its pod spec lies, if it has one. That also tells its limits and claims, which a quota counts. */
  readonly podSpec?: FieldPath | undefined;
}

/** One object by its name, or else all those of a kind that a selector matches. */
export interface Dependency {
  readonly apiVersion: string;
  readonly kind: string;
  /** Without one, it is the namespace of the object that depends on it. */
  readonly namespace?: string | undefined;
  readonly name?: string | undefined;
  readonly labelSelector?: LabelSelector | undefined;
}

/** The questions that a script, a rule or a CRD can answer. */
export const QUESTIONS = [
  "replicas",
  "reviseReplicas",
  "requirements",
  "components",
  "podSpecs",
  "dependencies",
  "retain",
  "reflectStatus",
  "health",
  "hasRun",
  "counters",
  "sumStatus",
] as const;
export type Question = (typeof QUESTIONS)[number];

/** Who gave an answer: a ResourceInterpreterCustomization, a KindRule, a rule that we ship, or the kind's CRD. */
export interface Origin {
  readonly type: "script" | "rule" | "shipped" | "crd";
  readonly name: string;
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

/** How an object that runs once and is then removed by its own cluster stands. */
export interface Expiry {
  readonly finished: boolean;
  /** The earliest time at which its cluster could remove it. Undefined while it cannot finish. */
  readonly earliestMs: number | undefined;
}

/** What a member's status says of a workload's replicas. A count is whatever the status holds, and may be no number. */
export interface ReplicaCounts {
  readonly desired: unknown;
  readonly ready: unknown;
  readonly updated: unknown;
}

/**
 * What is special about one kind. Every function is pure, and copes with an object of any shape. An answer to one of
 * the QUESTIONS may come from a user's script or rule, and so may throw an InterpreterError.
 */
export interface KindRules {
  /** Who answers each question. One that is not listed has the built-in or the generic answer. */
  readonly origins?: { readonly [Q in Question]?: Origin };
  /** What is left without any layer: the built-in or the generic rules, whose answers never fail. */
  readonly unlayered?: KindRules;

  // Replicas and pods

  /** How many replicas it declares. */
  readonly replicas?: (manifest: Manifest) => number | undefined;
  /** The manifest with another count. The argument is left alone, and the result may share parts with it. */
  readonly reviseReplicas?: (manifest: Manifest, count: number) => Manifest;
  /** The field that holds the count, where one is known to. Only for asking who owns that field. */
  readonly replicasPath?: FieldPath;
  /** What one replica needs. Without an answer, that follows from the pod specs. */
  readonly requirements?: (manifest: Manifest) => Requirements | undefined;
  /** For a kind with several sorts of pod, each with its own count. */
  readonly components?: (manifest: Manifest) => Component[];
  /** For a kind whose count defaults to 1. Undefined for any other count. Read before `strip`. */
  readonly countOrigin?: (object: Manifest) => CountOrigin | undefined;
  /** Adjusts, in place, whatever else follows from dividing the replicas. `shares` holds every cluster's, by name. */
  readonly divide?: (manifest: Manifest, cluster: string, shares: ReadonlyMap<string, number>) => void;
  /** The most replicas that it can put to use, which is all that a division hands out. */
  readonly usableReplicas?: (manifest: Manifest) => number | undefined;
  /** Whether a template with this status has had its one run, and so must start nowhere else. */
  readonly hasRun?: (status: JsonObject) => boolean;
  /** Says why this object's replicas cannot be divided among clusters, if they cannot. */
  readonly indivisible?: (manifest: Manifest) => string | undefined;
  /** A ReplicaSchedulingPolicy can divide its replicas. */
  readonly takesReplicaPolicy?: boolean;
  /** Set for every kind that runs pods, even if only a script knows of them and their specs cannot be found. */
  readonly hasPods?: boolean;
  /** Where this object's pod specs lie. A list's index is given as text. */
  readonly podSpecs?: (manifest: Manifest) => FieldPath[];
  /** The kind that stands between it and its pods in their controller references. */
  readonly ownsPodsThrough?: Resource<Manifest>;
  /** A lower count takes away the pods that have no node before any other. Only then are such replicas moved. */
  readonly removesPendingFirst?: "always" | "within a revision";
  /** Its `spec.selector` matches its pods, and stays the same when it is made again. */
  readonly selectsPods?: boolean;
  readonly isPod?: boolean;
  /** The objects that it cannot run without. */
  readonly dependencies?: (manifest: Manifest) => Dependency[];

  // From an object on the hub to a manifest

  /** Whether it is the hub's own, or one that every cluster has its own of. No policy can select such an object. */
  readonly isReserved?: (metadata: ObjectMeta) => boolean;
  /** Objects of this kind record what goes on in one cluster, so a wildcard selector leaves them out. */
  readonly isLocal?: boolean;
  /** The fields whose defaults follow from other fields. */
  readonly derivedDefaults?: (manifest: Manifest) => DerivedDefault[];
  /** Removes, in place, what the hub's API server assigned. The object still has its managedFields. */
  readonly strip?: (object: Manifest) => void;
  /** For a kind in which an edit can make what the server assigned look declared. Read before `strip`. */
  readonly allocations?: (object: Manifest) => Allocations | undefined;
  /** Removes, in place, the fields that hold these allocations. */
  readonly stripAllocations?: (manifest: Manifest, numbers: readonly number[]) => void;
  /** Pods read it as configuration, so a rollout keeps each cluster on the version that its workloads expect. */
  readonly isConfig?: boolean;
  /** Its values must never reach a log, an event, a status or a diff. */
  readonly isSecret?: boolean;
  /** The top-level map whose values are stored in base64. */
  readonly base64Field?: string;

  // From a manifest to an object in a member

  /**
   * Rewrites a manifest, in place, as the agent applies it: in the form that the server stores, and without what the
   * member's controllers fill in. Throws a TerminalError where the manifest has no such form.
   */
  readonly normalize?: (manifest: Manifest) => void;
  /** Copies, in place, what the member has set and would refuse to have undone. */
  readonly retain?: (manifest: Manifest, live: Manifest) => void;
  /** A top-level list of names, to which controllers add, but which an apply replaces whole. */
  readonly sharedList?: string;
  /** Undefined for an object that stays until someone deletes it. */
  readonly expiry?: (live: Manifest) => Expiry | undefined;
  /** It lists what is live elsewhere, so an old copy is worse than any newer one. */
  readonly listsEndpoints?: boolean;

  // In a Bundle

  /** When it is applied, where `phaseOf` cannot tell from the other rules. */
  readonly phase?: Phase;
  /** For a kind that a hook is waited for as: undefined until it has ended, and then why it failed, if it did. */
  readonly hookOutcome?: (status: unknown) => { readonly failure: string | undefined } | undefined;
  /** The field of its spec that has its cluster remove it once it has finished. */
  readonly expiryField?: string;
  /** Whether the kind that it defines is served in any version. */
  readonly servesKind?: (manifest: Manifest) => boolean;
  /** The names of the admission webhooks that it registers. */
  readonly webhooks?: (manifest: Manifest) => string[];
  /**
   * Copies, in place, what the chart's own controllers and hooks have filled in. `isChanged` says that the manifest is
   * not the one that was last applied.
   */
  readonly keepFilled?: (manifest: Manifest, live: Manifest, isChanged: boolean) => void;

  // Health and status

  /** Nothing is known of its status but the conventions, so its CRD says whether one is to be expected. */
  readonly isGeneric?: boolean;
  /** It has a status subresource, but its controller need never write to it. */
  readonly mayStaySilent?: boolean;
  /** For a kind whose status does not count replicas as a Deployment's does. `desired` is the hub's own count. */
  readonly countReplicas?: (
    status: JsonObject,
    desired: number | undefined,
    health: Health,
  ) => ReplicaCounts | undefined;
  /** Its controller always sets status.observedGeneration, so an object without one has not been seen yet. */
  readonly reportsGeneration?: boolean;
  /** What is reported of a member's object, where that is not its whole status. */
  readonly reflectStatus?: (live: Manifest) => JsonObject | undefined;
  /** The numbers in a custom kind's status that add up over clusters. Each path starts below `status`. */
  readonly counters?: readonly FieldPath[];
  /** Whether its controller has seen this generation, where a rule says how to tell. */
  readonly hasObserved?: (live: Manifest) => boolean;
  /** Loads the engine that `health` needs. Await it before asking that. */
  readonly prepare?: () => Promise<void>;
  /** Judges a member's object. */
  readonly health: (live: Manifest) => Health;
  /** Why an object is not healthy, for a kind whose status does not say. */
  readonly whyUnwell?: string;
  /** For a kind that runs to an end: how far a member's status says that it has come. */
  readonly runState?: (status: unknown) => "Unfinished" | "Complete" | "Failed";
  /** The template's whole new status, which the hub's API server must accept. Equal inputs give an equal result. */
  readonly sumStatus?: (input: StatusInput) => JsonObject;
  /** The same status for an older API server that has refused it, where no one form suits every version. */
  readonly olderStatus?: (status: JsonObject) => JsonObject;

  // Removal

  /**
   * Other objects live in it. It is applied before them and deleted after them, only if we made it, and never on
   * unjoin.
   */
  readonly holdsOthers?: boolean;
  /** The objects that live in it are those that name it as their namespace. Any number of Works may share it. */
  readonly isNamespace?: boolean;
  /** For a kind that defines another: that kind, as in `Widget.example.com`. Its objects live in this one. */
  readonly definedKind?: (manifest: Manifest) => string;
  /** Whether Kubernetes made this object by itself, so that it is no reason to keep its Namespace. */
  readonly isAutomatic?: (metadata: ObjectMeta) => boolean;
  /** No object of the kind is a reason to keep a Namespace, so none is looked for. */
  readonly isDisposable?: boolean;
  /** Deleting it destroys data, so a withdrawal retains it. */
  readonly holdsData?: boolean;
  /** Whether its controller may have made it the owner of claims, which would then be deleted with it. */
  readonly mayOwnClaims?: (manifest: Manifest) => boolean;
  /** A merge patch that stops its controller from doing so again. */
  readonly disownClaims?: JsonObject;
}
