import type { Binding, BindingSpec, Requirer } from "../../kube/api/binding.ts";
import { Annotation, clusterOfNamespace } from "../../kube/api/keys.ts";
import { canonicalJson, isObject } from "../../kube/json.ts";
import { compareText, keyOf, nameOfKey, splitIdentity } from "../../kube/objects.ts";
import { isSuspended, targetsOf } from "../model/binding.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import type { Rendering } from "./render/render.ts";

/**
 * `propagateDeps`. A workload's binding lists what it needs, and each needed object's binding lists its users. Both
 * lists are stored, so a hub that has only just started cannot mistake an object for unneeded.
 */

/** The identities that a binding's workload needs, each with the clusters where. Only its own namespace counts. */
export function dependenciesOf(binding: Binding): Map<string, string[]> {
  const { annotations, namespace } = binding.metadata;
  const text = annotations?.[Annotation.dependencies];
  if (!text || !namespace) return new Map();
  let listed: unknown;
  try {
    listed = JSON.parse(text);
  } catch {
    // Someone has edited it. The binding's own reconcile writes it afresh.
  }
  const everywhere = targetsOf(binding.spec).map(({ name }) => name);
  return new Map(
    Object.entries(isObject(listed) ? listed : {})
      .filter(([identity]) => nameOfKey(splitIdentity(identity).key).namespace === namespace)
      .map(([identity, clusters]) => [identity, Array.isArray(clusters) ? clusters.map(String) : everywhere]),
  );
}

/** The annotation for these renderings. An override may give one cluster a Secret that no other should get. */
export function dependencyAnnotation(
  spec: BindingSpec,
  renderings: ReadonlyMap<string, Rendering>,
  current: Binding | undefined,
): string | undefined {
  const before = current ? [...dependenciesOf(current)] : [];
  const needs = [...renderings].flatMap(([cluster, rendering]) => {
    const now = "blocked" in rendering ? [] : rendering.dependencies;
    // A cluster that is held back still runs the old rendering.
    const isBehind = "blocked" in rendering || isSuspended(spec, cluster);
    const old = isBehind ? before.filter(([, where]) => where.includes(cluster)).map(([identity]) => identity) : [];
    return Array.from(new Set([...now, ...old]), (identity) => ({ identity, cluster }));
  });
  const entries = [...Map.groupBy(needs, ({ identity }) => identity)].map(([identity, where]) => [
    identity,
    where.length === renderings.size ? null : where.map(({ cluster }) => cluster),
  ]);
  return entries.length > 0 ? canonicalJson(Object.fromEntries(entries)) : undefined;
}

/** The clusters that a user has been told to leave, or has lost its binding for, but where it still runs. */
function stillRunning(hub: HubSnapshot, user: Requirer): string[] {
  const binding = hub.binding(keyOf(user));
  const placed = binding && !binding.metadata.deletionTimestamp ? targetsOf(binding.spec).map(({ name }) => name) : [];
  const running = hub.worksOfBinding(keyOf(user)).map(({ metadata }) => clusterOfNamespace(metadata.namespace));
  return (user.clusters ?? [])
    .map(({ name }) => name)
    .filter((name) => running.includes(name) && !placed.includes(name));
}

/** Who needs the object, and where. A user counts until its own copy has gone. */
export function requirersOf(hub: HubSnapshot, identity: string, previous: readonly Requirer[] = []): Requirer[] {
  const live = hub.usersOf(identity).filter(({ metadata }) => !metadata.deletionTimestamp);
  const claims = [
    ...live.map((user) => ({ key: keyOf(user.metadata), clusters: dependenciesOf(user).get(identity) ?? [] })),
    ...previous.map((user) => ({ key: keyOf(user), clusters: stillRunning(hub, user) })),
  ];
  return [...Map.groupBy(claims, ({ key }) => key)]
    .sort(([a], [b]) => compareText(a, b))
    .map(([key, parts]) => {
      const names = [...new Set(parts.flatMap(({ clusters }) => clusters))].sort(compareText);
      return { ...nameOfKey(key), clusters: names.map((name) => ({ name })) };
    })
    .filter(({ clusters }) => clusters.length > 0);
}

/** An object without a policy of its own takes the stronger word of any user. One that has gone keeps its last word. */
export function inheritedTerms(
  hub: HubSnapshot,
  requirers: readonly Requirer[],
  current: BindingSpec | undefined,
): Pick<BindingSpec, "conflictResolution" | "preserveResourcesOnDeletion"> {
  const terms = requirers.map((user) => hub.binding(keyOf(user))?.spec ?? current);
  return {
    conflictResolution: terms.some((each) => each?.conflictResolution === "Overwrite") ? "Overwrite" : "Abort",
    preserveResourcesOnDeletion: terms.some((each) => each?.preserveResourcesOnDeletion) || undefined,
  };
}
