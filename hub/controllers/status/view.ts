import type { Binding } from "../../../kube/api/binding.ts";
import { Annotation, Label } from "../../../kube/api/keys.ts";
import type { MemberStatus } from "../../../kube/kinds/rules.ts";
import { type ConditionDraft, findCondition } from "../../../kube/meta/conditions.ts";
import { digCount } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { targetsOf } from "../../model/binding.ts";

/**
 * Whose counters a template's status shows. Helm, Flux and Argo CD compare them with the template's replicas, and take
 * 4 of 2 for a rollout that never ends. So they are shown one member: the least advanced.
 */

export interface StatusView {
  readonly isSlowest: boolean;
  /** Why an annotation was not followed. */
  readonly problem?: string | undefined;
}

const MARKS = [
  "meta.helm.sh/release-name",
  "helm.toolkit.fluxcd.io/name",
  "kustomize.toolkit.fluxcd.io/name",
  "argocd.argoproj.io/tracking-id",
  "argocd.argoproj.io/instance",
];

function isMarked({ metadata: { labels = {}, annotations = {} } }: Manifest): boolean {
  return labels["app.kubernetes.io/managed-by"] === "Helm" || MARKS.some((key) => key in labels || key in annotations);
}

/** Each member has a count of its own, which the template's says nothing about. Only the sum shows what runs. */
function retainsReplicas({ metadata }: Manifest): boolean {
  return metadata.labels?.[Label.retainReplicas]?.toLowerCase() === "true";
}

function isDivided({ spec }: Binding, conditions: readonly ConditionDraft[]): boolean {
  const byReplicaPolicy = findCondition(conditions, "ReplicasDivided")?.status === "True";
  return (
    byReplicaPolicy || targetsOf(spec).some(({ replicas }) => replicas !== undefined && replicas !== spec.replicas)
  );
}

/** The template's annotation decides, then its policy's, which the binding carries, and then its marks. */
export function viewOf(template: Manifest, binding: Binding, conditions: readonly ConditionDraft[]): StatusView {
  const asked =
    template.metadata.annotations?.[Annotation.statusView] ?? binding.metadata.annotations?.[Annotation.statusView];
  if (asked === "Summed" || asked === "Slowest") return { isSlowest: asked === "Slowest" };
  return {
    isSlowest: isMarked(template) && !retainsReplicas(template) && !isDivided(binding, conditions),
    problem:
      asked === undefined
        ? undefined
        : `${Annotation.statusView} must be Summed or Slowest, not "${asked.slice(0, 40)}"`,
  };
}

/** The share of a member's pods that are both up to date and available, as far as its counters tell. */
function progressOf({ status }: MemberStatus): number {
  const count = (...fields: readonly string[]): number => Math.max(...fields.map((each) => digCount(status, each)));
  const updated = count("updatedReplicas", "updatedNumberScheduled");
  const available = count("availableReplicas", "numberAvailable", "readyReplicas");
  return Math.min(updated, available) / Math.max(count("replicas", "desiredNumberScheduled"), 1);
}

/**
 * The least advanced member, as a list of one. An override or an autoscaler may have given it another count than the
 * template's `replicas`. So once it is healthy, each counter that covers all its pods is given as the template's count.
 */
export function slowestOf(members: readonly MemberStatus[], replicas: number | undefined): MemberStatus[] {
  const isWell = ({ health }: MemberStatus): number => Number(health === "Healthy");
  const [slowest] = members.toSorted((a, b) => isWell(a) - isWell(b) || progressOf(a) - progressOf(b));
  if (!slowest) return [];
  if (!isWell(slowest) || replicas === undefined) return [slowest];
  const own = digCount(slowest.status, "replicas");
  const full = [
    "replicas",
    "currentReplicas",
    "updatedReplicas",
    "readyReplicas",
    "availableReplicas",
    "fullyLabeledReplicas",
  ]
    .filter((field) => digCount(slowest.status, field) === own)
    .map((field) => [field, replicas]);
  return [{ ...slowest, status: { ...slowest.status, ...Object.fromEntries(full) } }];
}
