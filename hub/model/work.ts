import type { Content } from "../../kube/api/content.ts";
import { Annotation, clusterOfNamespace, Label } from "../../kube/api/keys.ts";
import type { Health } from "../../kube/api/schema.ts";
import {
  type ManifestStatus,
  manifestsIn,
  objectsOf,
  reportedRef,
  type Tally,
  type WorkSpec,
  type WorkStatus,
} from "../../kube/api/work.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { findCondition, isTrue } from "../../kube/meta/conditions.ts";
import { parseJson } from "../../kube/meta/json.ts";
import type { ObjectMeta, StringMap } from "../../kube/meta/objects.ts";
import { describe, groupKind, identityOf, jsonAnnotation, keyOf, mayBeCustom, refOf } from "../../kube/meta/objects.ts";
import { type OutlinedObject, outlineBy, outlineOf, usesOutside, withEdits } from "./outline.ts";
import { isSelectedBy, isSelection } from "./uses.ts";

export { reportedRef };

/** How a Work's objects depend on other objects in their cluster. */
export interface Links {
  /** The identities of the ConfigMaps, Secrets, ServiceAccounts and claims that they name. */
  readonly uses: readonly string[];
  /** What they would go down with: the identities of their Namespaces, and their custom kinds. */
  readonly livesIn: readonly string[];
  /** The namespaces in which they run pods. */
  readonly podsIn: readonly string[];
  /** For a Work that names its manifests: the hash of that content. */
  readonly content?: string | undefined;
  /** The outline of that content, with the Work's edits. Undefined while it is missing. See `objectsIn`. */
  readonly objects?: readonly OutlinedObject[] | undefined;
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

/** Whether the hub made the Work in order to share a Service between clusters. */
export function sharesService({ metadata: { annotations = {} } }: WorkEntry): boolean {
  return Annotation.serviceImport in annotations || Annotation.multiClusterService in annotations;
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

/** It asks no script or rule. The plan stores what those say with the Work, where it outlasts them. */
function outlineInline(interpreter: Interpreter, spec: WorkSpec): OutlinedObject[] {
  return manifestsIn(spec).map((each, ordinal) => {
    const rules = interpreter.rulesOf(each);
    return outlineBy(rules.unlayered ?? rules, each, ordinal, each.metadata.namespace);
  });
}

/** The objects that a Work puts in its cluster. Undefined while the content that it names is missing. */
export function objectsIn(interpreter: Interpreter, work: WorkEntry): readonly OutlinedObject[] | undefined {
  return work.content === undefined ? outlineInline(interpreter, specOf(work)) : work.objects;
}

/** For people: each of a Work's objects, or else the Bundle that they are of. */
export function describeObjects(work: WorkEntry): string[] {
  if (work.content === undefined) return objectsOf([specOf(work)]);
  return work.objects?.map((object) => describe(refOf(object))) ?? [`the objects of ${templateOf(work)}`];
}

function linksAmong(interpreter: Interpreter, objects: readonly OutlinedObject[]): Links {
  const holders = objects.flatMap((object) => [
    ...(object.metadata.namespace ? [`Namespace/${object.metadata.namespace}`] : []),
    ...(mayBeCustom(object) ? [groupKind(object)] : []),
  ]);
  const podsIn = objects.flatMap((each) => (interpreter.rulesOf(each).hasPods && each.metadata.namespace) || []);
  return { uses: usesOutside(objects), livesIn: [...new Set(holders)], podsIn: [...new Set(podsIn)] };
}

/** An edit that does not fit, as in a Work that someone has changed by hand, leaves the objects unknown. */
function outlineContent(interpreter: Interpreter, spec: WorkSpec, content: Content): Links["objects"] {
  const { objects } = outlineOf(interpreter, content, spec.bundle?.defaultNamespace);
  try {
    return withEdits(interpreter, content, objects, spec.workload?.content?.edits ?? []);
  } catch {
    return undefined;
  }
}

/** `content` is the one that the spec names, if it names one and that is here. */
export function linksOf(interpreter: Interpreter, spec: WorkSpec, content?: Content): Links {
  const hash = spec.workload?.content?.hash;
  if (hash === undefined) return linksAmong(interpreter, outlineInline(interpreter, spec));
  const objects = content && outlineContent(interpreter, spec, content);
  return { ...linksAmong(interpreter, objects ?? []), content: hash, objects };
}

/** The namespaces in which a template's Work runs pods, and is to go on doing so. */
export function workloadNamespaces(work: WorkEntry): readonly string[] {
  return templateOf(work) && !work.metadata.deletionTimestamp ? work.podsIn : [];
}

/** What pods from the Work's earlier specs may still use, or would use again after a rollback, and what a Bundle, a rule or a script names. */
export function stillUses({ metadata }: WorkEntry): string[] {
  const listed = jsonAnnotation(metadata, Annotation.stillUses);
  return Array.isArray(listed) ? listed.map(String) : [];
}

export function allUses(work: WorkEntry): readonly string[] {
  return work.metadata.annotations?.[Annotation.stillUses] ? [...work.uses, ...stillUses(work)] : work.uses;
}

/** A test for whether a Work's template is among these uses, by its name or by its labels. */
export function isAmong(uses: readonly string[]): (work: WorkEntry) => boolean {
  const [named, selections] = [new Set(uses), uses.filter(isSelection)];
  return (work) =>
    named.has(templateOf(work) ?? "") ||
    (selections.length > 0 &&
      templateOf(work) !== undefined &&
      manifestsIn(specOf(work)).some((each) => isSelectedBy(selections, each)));
}

/** What the member last said of the object with this identity. */
export function statusIn(work: WorkEntry | undefined, identity: string | undefined): ManifestStatus | undefined {
  return work?.status?.manifestStatuses?.find((each) => identityOf(reportedRef(each)) === identity);
}

/** Whether the member has applied the Work as it is now. */
export function isApplied(work: WorkEntry): boolean {
  return !work.metadata.deletionTimestamp && isReported(work) && isTrue(work.status?.conditions, "Applied");
}

/** The agent's reasons for leaving alone an object of the same name. */
const FOREIGN = ["AlreadyExists", "OwnedByAnotherWork"];

/** Whether the member last said that it has the Work's objects from us, or from someone else. Often it has said neither. */
export function originOf({ status }: WorkEntry): "ours" | "foreign" | undefined {
  const applied = findCondition(status?.conditions, "Applied");
  if (applied?.status === "True") return "ours";
  return FOREIGN.includes(applied?.reason ?? "") ? "foreign" : undefined;
}

/**
 * Endpoints are read from a Work's Service, and added to it, only once it is known to be ours. After that, an edit that
 * the member rejects, or a status that a restore has lost, cuts off no caller.
 */
export function mayShare(work: WorkEntry, isSharedAlready: boolean): boolean {
  const origin = originOf(work);
  return origin ? origin === "ours" : isSharedAlready;
}

/** How one object fares. Until its own controller has seen it, its status is about an older spec. */
export function healthIn(reported: ManifestStatus | undefined): Health {
  return reported?.observed === false ? "Progressing" : (reported?.health ?? "Unknown");
}

export function healthOfTally({ unhealthy, progressing, unknown }: Tally): Health {
  return unhealthy > 0 ? "Unhealthy" : progressing > 0 ? "Progressing" : unknown > 0 ? "Unknown" : "Healthy";
}

/**
 * How a Work's objects fare, judged by the worst of them. It is Unknown until the member has applied the Work as it is
 * now, and Progressing until the member's own controllers have said how that went.
 */
export function healthOf(work: WorkEntry | undefined): Health {
  if (!work || !isApplied(work)) return "Unknown";
  const { tally, manifestStatuses = [] } = work.status ?? {};
  if (tally) return healthOfTally(tally);
  const all = manifestStatuses.map(healthIn);
  if (all.length === 0) return "Unknown";
  return (["Unhealthy", "Progressing", "Unknown"] as const).find((each) => all.includes(each)) ?? "Healthy";
}
