import { dig } from "../meta/json.ts";
import { compareText } from "../meta/objects.ts";

/** Reads Helm's annotations as Helm does. Every function copes with a manifest of any shape. */

const HOOK = "helm.sh/hook";
const WEIGHT = "helm.sh/hook-weight";
const DELETE_POLICY = "helm.sh/hook-delete-policy";
export const RESOURCE_POLICY = "helm.sh/resource-policy";
const RELEASE_NAME = "meta.helm.sh/release-name";

export const HOOK_EVENTS = ["pre-install", "post-install", "pre-upgrade", "post-upgrade"] as const;
const TESTS = ["test", "test-success", "test-failure"];
const NOT_RUN = ["pre-delete", "post-delete", "pre-rollback", "post-rollback"];

export type HookEvent = (typeof HOOK_EVENTS)[number];
export type DeletePolicy = "before-hook-creation" | "hook-succeeded" | "hook-failed";

export interface Hook {
  /** The events at which it runs. Without any, the manifest is left out. */
  readonly events: readonly HookEvent[];
  /** What it also asks for, and does not get: this deserves a warning. Tests are left out without one. */
  readonly skipped: readonly string[];
  readonly weight: number;
  readonly deletePolicies: readonly string[];
}

function annotationOf(manifest: unknown, key: string): string | undefined {
  const value = dig(manifest, "metadata", "annotations", key);
  return value === undefined ? undefined : String(value ?? "");
}

const wordsIn = (text: string): string[] => text.split(",").map((word) => word.trim().toLowerCase());

/** Undefined for an ordinary manifest. As in Helm, one unknown event leaves the whole hook out. */
export function hookOf(manifest: unknown): Hook | undefined {
  const declared = annotationOf(manifest, HOOK);
  if (declared === undefined) return undefined;
  const asked = [...new Set(wordsIn(declared))].filter((word) => !TESTS.includes(word));
  const isKnown = asked.every((word) => [...HOOK_EVENTS, ...NOT_RUN].includes(word));
  const events = HOOK_EVENTS.filter((event) => isKnown && asked.includes(event));
  const weight = annotationOf(manifest, WEIGHT) ?? "";
  return {
    events,
    skipped: asked.filter((word) => !events.some((event) => event === word)),
    weight: /^[-+]?\d+$/.test(weight) ? Number(weight) : 0,
    deletePolicies: wordsIn(annotationOf(manifest, DELETE_POLICY) ?? "before-hook-creation"),
  };
}

/** Names a hook that is not run as it asks, as in `Job cleanup (pre-delete)`. Undefined for any other manifest. */
export function describeSkippedHook(manifest: unknown): string | undefined {
  const skipped = hookOf(manifest)?.skipped ?? [];
  if (skipped.length === 0) return undefined;
  return `${dig(manifest, "kind")} ${dig(manifest, "metadata", "name")} (${skipped.join(", ") || "no event"})`;
}

/** Whether the object asks to stay when it leaves its chart, or the chart is uninstalled. */
export function asksToBeKept(object: unknown): boolean {
  return annotationOf(object, RESOURCE_POLICY)?.trim().toLowerCase() === "keep";
}

/** The release that Helm itself installed this object for. */
export function helmReleaseOf(object: unknown): string | undefined {
  return annotationOf(object, RELEASE_NAME);
}

/** Helm's order among hooks of one weight and name. Other kinds follow, by their own names. */
const KIND_ORDER = `PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget ServiceAccount
  Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole
  ClusterRoleBinding Role RoleBinding Service DaemonSet Pod ReplicationController ReplicaSet Deployment
  HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService MutatingWebhookConfiguration
  ValidatingWebhookConfiguration`.split(/\s+/);

interface Placed {
  readonly weight: number;
  readonly name: string;
  readonly kind: string;
}

/** The order in which the hooks of one event run: by weight, then by name, then by kind. */
export function compareHooks(a: Placed, b: Placed): number {
  const rank = ({ kind }: Placed): number => (KIND_ORDER.includes(kind) ? KIND_ORDER.indexOf(kind) : KIND_ORDER.length);
  return a.weight - b.weight || compareText(a.name, b.name) || rank(a) - rank(b) || compareText(a.kind, b.kind);
}
