import { Annotation, clusterOfNamespace, Label } from "../../kube/api/keys.ts";
import type { Health } from "../../kube/api/schema.ts";
import { type ManifestStatus, manifestsIn, type WorkSpec, type WorkStatus } from "../../kube/api/work.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { findCondition, isTrue } from "../../kube/meta/conditions.ts";
import { parseJson } from "../../kube/meta/json.ts";
import type { ObjectMeta, StringMap } from "../../kube/meta/objects.ts";
import { groupKind, identityOf, jsonAnnotation, keyOf, mayBeCustom, type ObjectRef } from "../../kube/meta/objects.ts";

/** How a Work's objects depend on other objects in their cluster. */
export interface Links {
  /** The identities of the ConfigMaps, Secrets, ServiceAccounts and claims that they name. */
  readonly uses: readonly string[];
  /** What they would go down with: the identities of their Namespaces, and their custom kinds. */
  readonly livesIn: readonly string[];
  /** The namespaces in which they run pods. */
  readonly podsIn: readonly string[];
}

/** A Work as the hub keeps it. The spec stays text: it is small that way, and ready to send. */
export interface WorkEntry extends Links {
  readonly metadata: ObjectMeta;
  readonly specJson: string;
  readonly specHash: string;
  readonly status: WorkStatus | undefined;
  /** Why its deletion is no order to its agent. */
  readonly doubt?: "unchecked" | "accident" | undefined;
}

/** A Work as its owner wants it. An annotation that is undefined must be absent; other keys are left alone. */
export interface WorkDraft {
  readonly spec: WorkSpec;
  readonly specHash: string;
  readonly labels: StringMap;
  readonly annotations: Readonly<Record<string, string | undefined>>;
}

export function isUpToDate(work: WorkEntry, draft: WorkDraft): boolean {
  const { labels, annotations } = work.metadata;
  return (
    work.specHash === draft.specHash &&
    Object.entries(draft.labels).every(([key, value]) => labels?.[key] === value) &&
    Object.entries(draft.annotations).every(([key, value]) => annotations?.[key] === value)
  );
}

export function specOf(work: WorkEntry): WorkSpec {
  return parseJson(work.specJson);
}

/** The identity of the template that a Work was rendered from. A hand-written Work has none. */
export function templateOf(work: Pick<WorkEntry, "metadata">): string | undefined {
  return work.metadata.annotations?.[Annotation.template];
}

/** Whether the Work's status speaks of its present spec. */
export function isReported(work: WorkEntry): boolean {
  return findCondition(work.status?.conditions, "Applied")?.observedGeneration === work.metadata.generation;
}

/** Such a Work only records something. It is never sent to its cluster, so nothing waits for its agent. */
export function isSuppressed({ metadata }: WorkEntry): boolean {
  return metadata.labels?.[Label.instruction] === "suppressed";
}

export function clusterOf({ metadata }: Pick<WorkEntry, "metadata">): string {
  return clusterOfNamespace(metadata.namespace) ?? "";
}

/** The key of the binding that a Work was rendered for. */
export function bindingKeyOf({ metadata: { annotations = {} } }: WorkEntry): string | undefined {
  const name = annotations[Annotation.bindingName];
  const namespace = annotations[Annotation.bindingNamespace];
  return name ? keyOf({ namespace, name }) : annotations[Annotation.clusterBindingName];
}

export function linksOf(interpreter: Interpreter, spec: WorkSpec): Links {
  const manifests = manifestsIn(spec);
  const uses = manifests.flatMap((manifest) => interpreter.rulesOf(manifest).dependencies?.(manifest) ?? []);
  const holders = manifests.flatMap((manifest) => [
    ...(manifest.metadata.namespace ? [`Namespace/${manifest.metadata.namespace}`] : []),
    ...(mayBeCustom(manifest) ? [groupKind(manifest)] : []),
  ]);
  const podsIn = manifests.flatMap((each) => (interpreter.rulesOf(each).podSpecPath && each.metadata.namespace) || []);
  return { uses: [...new Set(uses.map(identityOf))], livesIn: [...new Set(holders)], podsIn: [...new Set(podsIn)] };
}

/** The namespaces in which a template's Work runs pods, and is to go on doing so. */
export function workloadNamespaces(work: WorkEntry): readonly string[] {
  return templateOf(work) && !work.metadata.deletionTimestamp ? work.podsIn : [];
}

/** What pods from the Work's earlier specs may still use, or would use again after a rollback. */
export function stillUses({ metadata }: WorkEntry): string[] {
  const listed = jsonAnnotation(metadata, Annotation.stillUses);
  return Array.isArray(listed) ? listed.map(String) : [];
}

export function allUses(work: WorkEntry): readonly string[] {
  return work.metadata.annotations?.[Annotation.stillUses] ? [...work.uses, ...stillUses(work)] : work.uses;
}

/** The object that a member's status is about. */
export function reportedRef({ identifier }: ManifestStatus): ObjectRef & { readonly namespace: string } {
  const { group, version, kind, namespace = "", name } = identifier;
  return { apiVersion: group ? `${group}/${version}` : version, kind, namespace, name };
}

/** What the member last said of the object with this identity. */
export function statusIn(work: WorkEntry | undefined, identity: string | undefined): ManifestStatus | undefined {
  return work?.status?.manifestStatuses?.find((each) => identityOf(reportedRef(each)) === identity);
}

/** Whether the member has applied the Work as it is now. */
export function isApplied(work: WorkEntry): boolean {
  return !work.metadata.deletionTimestamp && isReported(work) && isTrue(work.status?.conditions, "Applied");
}

/** How one object fares. Until its own controller has seen it, its status is about an older spec. */
export function healthIn(reported: ManifestStatus | undefined): Health {
  return reported?.observed === false ? "Progressing" : (reported?.health ?? "Unknown");
}

/**
 * How a Work's objects fare, judged by the worst of them. It is Unknown until the member has applied the Work as it is
 * now, and Progressing until the member's own controllers have said how that went.
 */
export function healthOf(work: WorkEntry | undefined): Health {
  const statuses = work && isApplied(work) ? (work.status?.manifestStatuses ?? []) : [];
  const all = statuses.map(healthIn);
  if (all.length === 0) return "Unknown";
  return (["Unhealthy", "Progressing", "Unknown"] as const).find((each) => all.includes(each)) ?? "Healthy";
}
