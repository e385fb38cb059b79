import { Annotation, Label } from "../../kube/api/keys.ts";
import { CRDS } from "../../kube/client/builtin.ts";
import { customRules } from "../../kube/kinds/custom.ts";
import { unlessFailing } from "../../kube/kinds/failure.ts";
import type { FieldPath, KindRules } from "../../kube/kinds/rules.ts";
import { cloneJson, dig, digObjects, isObject, jsonEqual } from "../../kube/meta/json.ts";
import {
  type ManagedFieldsEntry,
  type Manifest,
  mayBeCustom,
  type StringMap,
  splitApiVersion,
} from "../../kube/meta/objects.ts";
import { isOurs, retainedPathOf } from "../observe/managed-fields.ts";
import type { MemberContext } from "./context.ts";
import type { Wanted } from "./wanted.ts";

/** The values that the member keeps when we update an object, although the manifest declares others. */

function retainsReplicas({ metadata }: Manifest): boolean {
  return String(metadata.labels?.[Label.retainReplicas]).toLowerCase() === "true";
}

/** Whether the count was set through the scale subresource, as by an autoscaler or `kubectl scale`. */
function wasScaled({ metadata }: Manifest): boolean {
  return metadata.managedFields?.some(({ subresource }) => subresource === "scale") ?? false;
}

/** Where the replica count lies, if the manifest leaves it to the member. A custom kind's CRD says where. */
export async function findRetainedPath(
  { client, discovery }: MemberContext,
  { manifest, resource, rules }: Wanted,
): Promise<FieldPath | undefined> {
  if (!retainsReplicas(manifest) && !manifest.metadata.annotations?.[Annotation.yieldsReplicas]) return undefined;
  if (!discovery.find(resource)?.subresources.includes("scale")) return rules.replicasPath;
  const { group, version } = splitApiVersion(resource.apiVersion);
  const crd = mayBeCustom(resource) ? await client.get(CRDS, { name: `${resource.plural}.${group}` }) : undefined;
  return (crd && customRules(crd, version).replicasPath) ?? rules.replicasPath ?? ["spec", "replicas"];
}

/** Whether an update of this manifest has to start from the object as it is. */
export function retainsAnything({ retain, sharedList }: KindRules, manifest: Manifest): boolean {
  return (retainedPathOf(manifest) ?? retain ?? sharedList) !== undefined;
}

/** Appends, in place, the entries that the member's controllers have added to a shared list. */
function keepAdded(manifest: Manifest, live: Manifest, list: string, taken: readonly ManagedFieldsEntry[]): void {
  const holders = (live.metadata.managedFields ?? []).filter(({ fieldsV1 }) => dig(fieldsV1, `f:${list}`));
  const lastDeclared = live.metadata.annotations?.[Annotation.declaredEntries]?.split(",");
  if (holders.some((entry) => taken.includes(entry) || (isOurs(entry) && !lastDeclared))) return;
  const declared = digObjects(manifest, list);
  const ours = new Set([...(lastDeclared ?? []), ...declared.map(({ name }) => name)]);
  const present = new Set(digObjects(live, list).map(({ name }) => name));
  // An entry that stands where one of ours is missing is an edit of that one.
  const isSwap = (at: number): boolean => Boolean(lastDeclared?.[at]) && !present.has(lastDeclared?.[at]);
  const added = digObjects(live, list).filter(({ name }, at) => !ours.has(name) && !isSwap(at));
  // While the list is theirs alone, and holds nothing of ours, there is no need to write it.
  const isTheirs = declared.length === 0 && !holders.some(isOurs) && added.length === digObjects(live, list).length;
  if (added.length === 0 || isTheirs) return;
  manifest[list] = [...declared, ...added];
  const record = { [Annotation.declaredEntries]: declared.map(({ name }) => name).join() };
  Object.assign(manifest.metadata, { annotations: { ...manifest.metadata.annotations, ...record } });
}

const OUR_ANNOTATIONS = new Set<string>(Object.values(Annotation));

/** A script may hand back all of the member's object. This undoes, in place, what is no script's to decide. */
function restoreMarks(retained: Manifest, { metadata }: Manifest): void {
  const { labels, annotations, finalizers, ownerReferences } = retained.metadata;
  const entries = (map: unknown, areOurs: boolean): [string, string][] =>
    Object.entries((isObject(map) ? map : {}) as StringMap).filter(([key]) => OUR_ANNOTATIONS.has(key) === areOurs);
  delete retained.status;
  retained.metadata = {
    ...metadata,
    finalizers,
    ownerReferences,
    labels: { ...labels, [Label.managed]: "true" },
    annotations: Object.fromEntries([...entries(annotations, false), ...entries(metadata.annotations, true)]),
  };
}

/** Whether all that is declared has that value in `live`, which may hold more. */
function isWithin(declared: unknown, live: unknown): boolean {
  if (isObject(declared))
    return Object.entries(declared).every(([key, value]) => value === undefined || isWithin(value, dig(live, key)));
  if (!Array.isArray(declared)) return jsonEqual(declared, live);
  return (
    Array.isArray(live) && live.length === declared.length && declared.every((each, at) => isWithin(each, live[at]))
  );
}

/** Whether the member has changed only what a script lets it keep, which is no drift and so no fight. */
export async function isOnlyRetained(
  { client }: MemberContext,
  { resource, ref, rules, manifest }: Wanted,
): Promise<boolean> {
  const live = rules.origins?.retain && (await client.get(resource, ref));
  return Boolean(live && unlessFailing(() => isWithin(withRetained(rules, manifest, live, []), live)));
}

/** The manifest with the values that the member keeps. If a script fails, this throws, and nothing is written. */
export function withRetained(
  { retain, sharedList, origins }: KindRules,
  manifest: Manifest,
  live: Manifest,
  taken: readonly ManagedFieldsEntry[],
): Manifest {
  const copy = cloneJson(manifest);
  retain?.(copy, live);
  if (origins?.retain) restoreMarks(copy, manifest);
  if (sharedList) keepAdded(copy, live, sharedList, taken);
  const path = retainedPathOf(copy);
  const count = path && (retainsReplicas(copy) || wasScaled(live)) ? dig(live, ...path) : undefined;
  const parent = path && dig(copy, ...path.slice(0, -1));
  if (path && count !== undefined && isObject(parent)) parent[path.at(-1) as string] = count;
  return copy;
}
