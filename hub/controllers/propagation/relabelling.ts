import { boundIdentity } from "../../../kube/api/binding.ts";
import type { ClusterTraits } from "../../../kube/api/cluster.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { isReserved } from "../../model/template.ts";
import { overridesFor } from "../../plan/render/override/select.ts";
import { traitsReadBy } from "../../plan/render/reads.ts";
import { entryOf } from "../../plan/render/variable-text.ts";
import type { Ports } from "./propagator.ts";

/** Finds the templates that a change of a Cluster's labels, annotations, provider, region or zones bears on. */

/** The traits that differ, each by the name of its variable. */
export function changedTraits(after: ClusterTraits, before: ClusterTraits): string[] {
  const entries = (["labels", "annotations"] as const).flatMap((map) => {
    const [now, then] = [after.metadata[map] ?? {}, before.metadata[map] ?? {}];
    return Object.keys({ ...now, ...then }).flatMap((key) => (now[key] === then[key] ? [] : `cluster.${map}.${key}`));
  });
  const fields = Object.entries({ provider: "provider", region: "region", zone: "zones" } as const).flatMap(
    ([name, field]) => (jsonEqual(after.spec?.[field], before.spec?.[field]) ? [] : `cluster.${name}`),
  );
  return [...entries, ...fields];
}

/**
 * Whether some terms of placement may read one of these traits. Affinities, weights and spread constraints all name a
 * label by its key, and a field by its name. None reads annotations.
 */
export function mayRead(terms: unknown, traits: readonly string[]): boolean {
  const text = JSON.stringify(terms ?? null);
  return traits.some((name) => {
    const { map, key } = entryOf(name) ?? { map: "spec", key: name.replace("cluster.", "") };
    return map !== "annotations" && text.includes(JSON.stringify(key));
  });
}

/** The placed templates whose placement, Tenants, rendering or unfinished rollout may read one of these traits. */
export function readersOf({ catalog, templates }: Ports, traits: readonly string[]): string[] {
  const namespaces = templates.list("Namespace").filter((each) => !isReserved(catalog.interpreter, each));
  const placed = new Set([
    ...catalog.bindings.list().map(boundIdentity),
    ...namespaces.map(({ identity }) => identity),
  ]);
  return [...placed].filter((identity) => {
    const [template, spec] = [templates.get(identity), catalog.bindingOf(identity)?.spec];
    const phase = catalog.rollouts.rolloutOf(identity)?.status?.phase;
    if (!template || (phase && phase !== "Complete")) return true;
    const weights = catalog.replicaPolicies(template.metadata.namespace).map((policy) => policy.spec);
    const { claims } = catalog.tenancyOf(template.metadata.namespace ?? (spec ? undefined : template.metadata.name));
    if (mayRead([spec?.placement, weights, claims.map((claim) => claim.spec.clusters)], traits)) return true;
    return traitsReadBy(catalog, template, overridesFor(catalog, template)).some((name) => traits.includes(name));
  });
}
