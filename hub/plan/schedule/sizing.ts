import type { Cluster } from "../../../kube/api/cluster.ts";
import { manifestIn } from "../../../kube/api/work.ts";
import { componentSets, type PodSet, replicaSet } from "../../../kube/kinds/pod-sets.ts";
import { type Amounts, parseAmounts, sumAmounts } from "../../../kube/kinds/requests.ts";
import type { KindRules } from "../../../kube/kinds/rules.ts";
import { hashJson } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { parseMillis } from "../../../kube/meta/quantity.ts";
import type { Estimate, Need, Unit } from "../../model/estimate.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import { overridesFor } from "../render/override/select.ts";
import { render } from "../render/render.ts";
import { substitutes } from "../render/variables.ts";

/** How the scheduler learns what a workload's pods need, and how many more of them a cluster can take. */

const MAX_FITS = 2n ** 31n - 1n;

export interface Sizing {
  /** How many components with pods its interpreter names. 0 for a kind that names none. */
  components(): number;
  /** The agent's count, where it was asked. */
  estimate(cluster: Cluster, need: Omit<Need, "unit"> & { readonly isWhole: boolean }): Estimate | undefined;
  /** What all its components ask for together, with their pod slots. */
  total(): Amounts;
}

function unitOf(manifest: Manifest, rules: KindRules, isWhole: boolean): Unit {
  const sets = isWhole ? componentSets(manifest, rules) : [replicaSet(manifest, rules)];
  return { key: hashJson(sets), sets, isWhole, size: JSON.stringify(sets).length };
}

/** Each cluster's manifest, where overrides or variables may give its pods other needs. Those that are alike share one. */
function manifestsByCluster(hub: HubSnapshot, template: Template, declared: Manifest): Map<string, Manifest> {
  if (!substitutes(declared) && overridesFor(hub, template).length === 0) return new Map();
  const everywhere = hub.clusters().map(({ metadata }) => ({ name: metadata.name }));
  return new Map(
    Array.from(render(hub, template, undefined, everywhere), ([name, rendering]) => [
      name,
      ("spec" in rendering && manifestIn(rendering.spec, template.identity)) || declared,
    ]),
  );
}

/** It reads the template only when it is first asked, so a workload that is not placed by capacity pays nothing. */
export function sizingOf(hub: HubSnapshot, template: Template): Sizing {
  const rules = hub.interpreter.rulesOf(template);
  let declared: Manifest | undefined;
  let rendered: Map<string, Manifest> | undefined;
  const units = { whole: new Map<Manifest, Unit>(), replica: new Map<Manifest, Unit>() };
  const unitIn = (cluster: string | undefined, isWhole: boolean): Unit => {
    declared ??= manifestOf(template);
    if (cluster) rendered ??= manifestsByCluster(hub, template, declared);
    const manifest = rendered?.get(cluster ?? "") ?? declared;
    const known = isWhole ? units.whole : units.replica;
    const unit = known.get(manifest) ?? unitOf(manifest, rules, isWhole);
    known.set(manifest, unit);
    return unit;
  };
  return {
    components: () => (rules.components ? unitIn(undefined, true).sets.length : 0),
    estimate: (cluster, need) =>
      hub.estimates?.estimate(cluster, { ...need, unit: () => unitIn(cluster.metadata.name, need.isWhole) }),
    total: () => totalOf(unitIn(undefined, true).sets),
  };
}

/** What these pods ask for together, with their pod slots. */
export function totalOf(sets: readonly PodSet[]): Amounts {
  return sumAmounts(
    sets.map(({ requests, count }) => {
      const each = new Map(parseAmounts(requests)).set("pods", 1000n);
      return new Map(Array.from(each, ([resource, millis]) => [resource, millis * BigInt(count)]));
    }),
  );
}

/** How many times a cluster's summed capacity holds `each`, once `taken` is gone from it. */
export function fitInSum({ status }: Cluster, each: Amounts, taken: Amounts = new Map()): Estimate {
  const { allocatable, allocated, allocating } = status?.resourceSummary ?? {};
  if (!allocatable) return { fits: 0, ranOut: "it has not reported its capacity" };
  let least = { fits: MAX_FITS, resource: "pods" };
  for (const [resource, needed] of each) {
    if (needed <= 0n) continue;
    const millis = (amounts: typeof allocated): bigint => parseMillis(amounts?.[resource] ?? 0);
    const free = millis(allocatable) - millis(allocated) - millis(allocating) - (taken.get(resource) ?? 0n);
    const fits = free > 0n ? free / needed : 0n;
    if (fits < least.fits) least = { fits, resource };
  }
  return { fits: Number(least.fits), ranOut: `${least.resource === "pods" ? "pod slots" : least.resource} ran out` };
}

/** The most pods of `victim` that one pod of `other` can crowd out of a node or, in one namespace, out of a quota. */
function crowdedOut(victim: PodSet, other: PodSet): number {
  let most = 1;
  for (const part of victim.namespace === other.namespace ? (["requests", "limits"] as const) : ["requests" as const]) {
    const taken = parseAmounts(other[part]);
    for (const [resource, needed] of parseAmounts(victim[part])) {
      if (needed > 0n) most = Math.max(most, Number(((taken.get(resource) ?? 0n) + needed - 1n) / needed));
    }
  }
  return most;
}

/** The most units of `victim` that one of `other` can cost, on whichever nodes its pods land. */
export function displacement(victim: Unit, other: Unit): number {
  if (victim.key === other.key) return 1;
  const costs = other.sets.flatMap((set) => victim.sets.map((each) => set.count * crowdedOut(each, set)));
  return costs.reduce((total, cost) => total + cost, 0);
}
