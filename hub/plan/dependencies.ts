import { type Binding, type BindingSpec, boundIdentity, type Requirer } from "../../kube/api/binding.ts";
import { type Retain, retainOf } from "../../kube/api/retain.ts";
import { compareText, keyOf, nameOfKey, splitIdentity } from "../../kube/meta/objects.ts";
import { isSuspended, targetsOf } from "../model/binding.ts";
import { removalOf } from "../model/removal.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import type { Template } from "../model/template.ts";
import { kindRefusal } from "../model/tenancy.ts";
import { isSelectedBy, selectionKey } from "../model/uses.ts";
import { allUses, bindingKeyOf, clusterOf, healthOf, objectsIn, templateOf, type WorkEntry } from "../model/work.ts";
import { followedCopies } from "./exports.ts";
import type { RenderedWork } from "./render/render.ts";
import { placeRefusal } from "./tenancy/bounds.ts";

/**
 * `propagateDeps`. An object is needed in a cluster for as long as a Work there uses it, or may still use it. Works
 * are stored, so a hub that has only just started cannot mistake an object for unneeded.
 */

/** A workload that needs an object. */
export interface User {
  /** Its binding's key. */
  readonly key: string;
  /** Undefined where that has gone before the workload's copies have. */
  readonly binding: Binding | undefined;
  readonly clusters: readonly string[];
}

/** Where a user that had the object cannot show that it has finished with it: its Work is away, or is not applied. */
function undecided(hub: HubSnapshot, user: Binding | undefined, clusters: readonly string[]): string[] {
  if (!user?.spec.propagateDeps || user.metadata.deletionTimestamp || clusters.length === 0) return [];
  const works = hub.worksOf(boundIdentity(user));
  const placed = new Set(targetsOf(user.spec).map(({ name }) => name));
  // Where a Tenant keeps the user out, no Work is coming.
  const tenancy = hub.tenancyOf(user.metadata.namespace);
  const mayArrive = (name: string): boolean =>
    !kindRefusal(tenancy, user.spec.resource) && !placeRefusal(hub, tenancy, name);
  return clusters.filter(
    (name) => placed.has(name) && (works.has(name) ? isSuspended(user.spec, name) : mayArrive(name)),
  );
}

/** The Works that name the object, or select it by its labels. */
function worksNeeding(hub: HubSnapshot, object: Template): readonly WorkEntry[] {
  const naming = hub.worksUsing(object.identity);
  const selecting = hub
    .worksUsing(selectionKey(object))
    .filter((work) => templateOf(work) !== object.identity && isSelectedBy(allUses(work), object));
  return selecting.length > 0 ? [...new Set([...naming, ...selecting])] : naming;
}

/** Who needs the template, and where. `binding` is the template's own. */
export function usersOf(hub: HubSnapshot, template: Template, binding: Binding | undefined): User[] {
  if (!template.metadata.namespace) return [];
  const former = new Set(binding?.spec.requiredBy?.map(keyOf));
  const needs = worksNeeding(hub, template).flatMap((work) => {
    const key = bindingKeyOf(work);
    const user = key && hub.binding(key);
    return key && (user ? user.spec.propagateDeps : former.has(key)) ? { key, cluster: clusterOf(work) } : [];
  });

  needs.push(...followedCopies(hub, template, binding));

  const needed = new Set(needs.map(({ cluster }) => cluster));
  const spare = [...hub.worksOf(template.identity)].flatMap(([name, work]) =>
    needed.has(name) || removalOf(work) || work.metadata.deletionTimestamp ? [] : name,
  );
  for (const key of former) needs.push(...undecided(hub, hub.binding(key), spare).map((cluster) => ({ key, cluster })));

  return [...Map.groupBy(needs, ({ key }) => key)]
    .sort(([a], [b]) => compareText(a, b))
    .map(([key, where]) => ({ key, binding: hub.binding(key), clusters: where.map(({ cluster }) => cluster) }));
}

/** The binding's `requiredBy`. Each cluster stands under its first user alone, or the list would be a product. */
export function requirersOf(users: readonly User[]): Requirer[] | undefined {
  const named = new Set<string>();
  const requirers = users.map(({ key, clusters }) => {
    const own = clusters.filter((name) => !named.has(name)).sort(compareText);
    for (const name of own) named.add(name);
    return { ...nameOfKey(key), clusters: own.length > 0 ? own.map((name) => ({ name })) : undefined };
  });
  return requirers.length > 0 ? requirers : undefined;
}

export interface Inherited extends Pick<BindingSpec, "conflictResolution" | "preserveResourcesOnDeletion"> {
  readonly retain: Retain | undefined;
}

/** An object without a policy of its own takes the stronger word of any user. One that has gone keeps its last word. */
export function inheritedTerms(users: readonly User[], current: Binding | undefined, holdsData = false): Inherited {
  const bindings = users.map(({ binding }) => binding ?? current);
  const scratch = bindings.filter((each) => retainOf(each) === "false");
  const isDisputed = retainOf(current) === "true" || (scratch.length > 0 && scratch.length < bindings.length);
  return {
    conflictResolution: bindings.some((each) => each?.spec.conflictResolution === "Overwrite") ? "Overwrite" : "Abort",
    preserveResourcesOnDeletion: bindings.some((each) => each?.spec.preserveResourcesOnDeletion) || undefined,
    // Data that one user would have kept is not given up because that user happens to leave first.
    retain: holdsData && isDisputed ? "true" : scratch.length === bindings.length ? "false" : undefined,
  };
}

/**
 * What a cluster may use beside what its draft names. Pods of the earlier specs run until the member reports the
 * present one healthy, and `fallback` is what a rollback would bring back.
 */
export function lingeringUses(draft: RenderedWork, work: WorkEntry | undefined, fallback: readonly string[]): string[] {
  const isSettled = work?.specHash === draft.specHash && healthOf(work) === "Healthy";
  const earlier = work && !isSettled && !work.metadata.deletionTimestamp ? allUses(work) : [];
  if (earlier.length + fallback.length === 0) return [];
  return [...new Set([...earlier, ...fallback]).difference(new Set(draft.dependencies))].sort(compareText);
}

/**
 * The Works in each cluster that would break without the objects of `work`. Under an order, only dependents count.
 * One that selects by labels does not, or no object could ever leave its selection.
 */
export function usersByCluster(hub: HubSnapshot, work: WorkEntry, isOrdered: boolean): Map<string, WorkEntry[]> {
  const isDependent = (user: WorkEntry): boolean => {
    const key = bindingKeyOf(user);
    const binding = key && hub.binding(key);
    return binding ? Boolean(binding.spec.propagateDeps) : key !== undefined;
  };
  const isOfBundle = work.content !== undefined;
  const users = (objectsIn(hub.interpreter, work) ?? []).flatMap((object) => {
    if (!hub.interpreter.rulesOf(object).holdsOthers)
      return hub.worksUsing(object.identity).filter((each) => !isOrdered || isDependent(each));
    // The rest of a Bundle does not wait for its Namespace or CRD, which the agent retains while anything is in it.
    return isOfBundle ? [] : hub.worksInside(object.definedKind ?? object.identity);
  });
  // Two Bundles may each use the other's objects, and would wait for ever.
  const isRival = (user: WorkEntry): boolean =>
    isOfBundle && user.content !== undefined && removalOf(user) !== undefined;
  const others = [...new Set(users)].filter((user) => user.metadata.name !== work.metadata.name && !isRival(user));
  return Map.groupBy(others, clusterOf);
}

/** "Deployment shop/web has finished with it", for a departure that waits. */
export function untilUnused(users: readonly WorkEntry[] = []): string | undefined {
  const titles = users.map((user) => {
    const { groupKind: kind, key } = splitIdentity(templateOf(user) ?? `Work/${user.metadata.name}`);
    return `${kind.split(".")[0]} ${key}`;
  });
  const [first, ...more] = titles.sort(compareText);
  return (
    first && (more.length > 0 ? `${first} and ${more.length} more have` : `${first} has`).concat(" finished with it")
  );
}
