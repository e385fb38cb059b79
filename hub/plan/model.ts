import type { ConditionDraft } from "../../kube/meta/conditions.ts";
import type { QuotaClaim } from "../model/quota.ts";
import type { Departure } from "../model/removal.ts";
import type { TenantRefusal } from "../model/tenancy.ts";
import type { WorkEntry } from "../model/work.ts";
import type { Match } from "./match.ts";
import type { BindingDraft, Rendering } from "./render/render.ts";
import type { RolloutPlan } from "./rollout/outcome.ts";
import type { VersionPlan } from "./rollout/versions.ts";

/** A binding as a plan wants it. An annotation that is undefined must be absent; other keys are left alone. */
export interface PlannedBinding extends BindingDraft {
  readonly annotations: Readonly<Record<string, string | undefined>>;
}

/** What can change a plan while no template, policy or binding changes. */
export interface Recheck {
  readonly atMs?: number | undefined;
  /** The readiness of clusters, or the status of the template's Works. */
  readonly onHealth?: boolean | undefined;
}

/** What keeps a Bundle from being sent anywhere. */
export const BUNDLE_FAULTS = ["ContentMissing", "InvalidBundle", "NotPermitted"] as const;

/** What a Tenant, or the want of one, keeps from being sent anywhere. */
export const TENANT_FAULTS = ["NoTenant", "TenantConflict", "TenantUnknown", "KindNotAllowed"] as const;

export type HoldReason =
  | "Reserved"
  | "NoPolicy"
  | "PolicyGone"
  | "Lazy"
  | "MissingOverrides"
  | "MissingPriorityClass"
  | "RulesGone"
  | "NotScheduled"
  | "InterpreterFailed"
  | TenantRefusal["reason"]
  | (typeof BUNDLE_FAULTS)[number];

interface Findings {
  /** The policy that places the template. */
  readonly match: Match | undefined;
  /** Undefined where the template needs none. */
  readonly binding: PlannedBinding | undefined;
  readonly conditions: readonly ConditionDraft[];
  /** Why each cluster that was not chosen was not. */
  readonly passedOver?: ReadonlyMap<string, string> | undefined;
  /** The clusters that it asks for, and that a Tenant keeps it from. */
  readonly refused?: ReadonlyMap<string, TenantRefusal> | undefined;
  /** Undefined in a namespace without a quota. */
  readonly quota?: QuotaClaim | undefined;
  readonly recheck: Recheck;
}

/** The template's copies stay as they are. */
export interface Hold extends Findings {
  readonly action: "hold";
  readonly reason: HoldReason;
  readonly message: string;
  /** The Works that a Tenant was withdrawing, and that stay after all. */
  readonly reprieved?: readonly WorkEntry[];
}

/** The template has these Works, and no others. */
export interface Sync extends Findings {
  readonly action: "sync";
  /** By cluster. */
  readonly works: ReadonlyMap<string, Rendering>;
  /** Those of `works` that must not be written yet, each with what it waits for. */
  readonly deferred?: ReadonlyMap<string, string> | undefined;
  readonly withdraw: readonly Departure[];
  /** Undefined where no rollout is to be kept. */
  readonly rollout: RolloutPlan | undefined;
  /** For a ConfigMap or Secret that staged workloads bring. */
  readonly versions: VersionPlan | undefined;
}

export type Plan = Hold | Sync;

export function earliest(...rechecks: readonly (Recheck | undefined)[]): Recheck {
  const times = rechecks.flatMap((each) => each?.atMs ?? []);
  return { atMs: times.length > 0 ? Math.min(...times) : undefined, onHealth: rechecks.some((each) => each?.onHealth) };
}

/** For a message: the first `max` of these clusters, and how many more there are. */
export function named(clusters: readonly string[], max = 5): string {
  const more = clusters.length - max;
  return clusters.slice(0, max).join(", ") + (more > 0 ? ` and ${more} more` : "");
}
