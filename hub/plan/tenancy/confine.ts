import type { BindingSpec, TargetCluster } from "../../../kube/api/binding.ts";
import type { Cluster } from "../../../kube/api/cluster.ts";
import type { ClusterAffinity, Placement } from "../../../kube/api/placement.ts";
import { type ConditionDraft, condition } from "../../../kube/meta/conditions.ts";
import { compareText, splitIdentity } from "../../../kube/meta/objects.ts";
import { affinityCheck, tiersOf } from "../../model/affinity.ts";
import { targetsOf } from "../../model/binding.ts";
import { isBundle } from "../../model/bundle.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import {
  clusterRefusal,
  isBound,
  kindRefusal,
  type Tenancy,
  type TenantRefusal,
  taintRefusal,
} from "../../model/tenancy.ts";
import { openBundle } from "../bundle/contents.ts";
import { isHealthTaint } from "../failover/taints.ts";
import { named } from "../model.ts";
import type { Placed } from "../placement.ts";
import { dependenciesOf, type Rendering } from "../render/render.ts";
import { tolerates } from "../schedule/filters.ts";
import { limitsKinds, objectsOfDraft, objectsRefusal, placeRefusal, workRefusal } from "./bounds.ts";

/** The stages of a plan that hold it to its Tenants' bounds: before it is placed, once it is, and once it is rendered. */

/** A binding has this condition, as False, only while a Tenant refuses something. */
export const PERMITTED = "Permitted";

/** By cluster. */
export type Refusals = ReadonlyMap<string, TenantRefusal>;

const NONE: Refusals = new Map();
const MAX_SENTENCES = 5;

export function sentenceOf({ message }: TenantRefusal): string {
  return `${message.charAt(0).toUpperCase()}${message.slice(1)}.`;
}

/** Why the template may go nowhere at all. A Bundle is one unit, so one manifest that is refused holds all of it. */
export function templateRefusal(hub: HubSnapshot, template: Template): TenantRefusal | undefined {
  const tenancy = hub.tenancyOf(template.metadata.namespace);
  const manifests = isBundle(template) && limitsKinds(tenancy) ? openBundle(hub, template)?.objects : undefined;
  return tenancy.refusal ?? kindRefusal(tenancy, template) ?? objectsRefusal(tenancy, manifests);
}

/** Why a workload may not newly enter a cluster, whoever has put that in its binding. A taint removes no copy. */
export function entryRefusal(hub: HubSnapshot, template: Template, name: string): TenantRefusal | undefined {
  const tenancy = hub.tenancyOf(template.metadata.namespace);
  const taints = tenancy.claims.length > 0 ? (hub.cluster(name)?.spec?.taints ?? []) : [];
  const [refusal] = taints.flatMap((taint) => (!isHealthTaint(taint) && taintRefusal(tenancy, taint)) || []);
  return refusal && !hub.worksOf(template.identity).has(name) ? refusal : undefined;
}

function affinitiesOf({ clusterAffinity = {}, clusterAffinities }: Placement = {}): ClusterAffinity[] {
  return clusterAffinities?.length ? clusterAffinities.flatMap((group) => tiersOf(group)) : [clusterAffinity];
}

/** The clusters that a binding or its policy names, so that to speak of them gives nothing away. */
export function namedBy(spec: BindingSpec | undefined): Set<string> {
  const wished = affinitiesOf(spec?.placement).flatMap(({ clusterNames = [] }) => clusterNames);
  return new Set([...wished, ...(spec?.clusters ?? []).map(({ name }) => name)]);
}

/** Why a Tenant keeps the placement from a cluster that it would otherwise reach. */
function wishRefusal(tenancy: Tenancy, placement: Placement | undefined, cluster: Cluster): TenantRefusal | undefined {
  const tolerated = (cluster.spec?.taints ?? []).filter(
    (taint) => !isHealthTaint(taint) && placement?.clusterTolerations?.some((each) => tolerates(each, taint)),
  );
  return clusterRefusal(tenancy, cluster) ?? tolerated.flatMap((taint) => taintRefusal(tenancy, taint) ?? [])[0];
}

export interface Confined {
  /** Where it may go. Undefined until it is scheduled. */
  readonly targets: readonly TargetCluster[] | undefined;
  /** The clusters that it asks for and does not get. They are the tenant's own, or else its policy or binding names them. */
  readonly refused: Refusals;
  /** For a placement that selects only clusters which are refused, and which must not be named. */
  readonly unnamed?: TenantRefusal | undefined;
}

/** Takes out of a placement what the Tenants do not allow. The scheduler has done so already, but people have not. */
export function confineTargets(hub: HubSnapshot, template: Template, placed: Placed): Confined {
  const { binding, targets } = placed;
  const tenancy = hub.tenancyOf(template.metadata.namespace);
  if (tenancy.claims.length === 0 || !binding) return { targets, refused: NONE };
  const { placement, requiredBy = [] } = binding.spec;
  const required = new Set(requiredBy.flatMap(({ clusters = [] }) => clusters.map(({ name }) => name)));
  const refused = new Map<string, TenantRefusal>();
  for (const { name } of targets ?? []) {
    // A dependency follows its workload past any taint.
    const refusal = placeRefusal(hub, tenancy, name) ?? (!required.has(name) && entryRefusal(hub, template, name));
    if (refusal) refused.set(name, refusal);
  }
  const allowed = targets?.filter(({ name }) => !refused.has(name));

  // Only our own scheduler reads the placement.
  if (!placed.passedOver) return { targets: allowed, refused };

  const [chosen, known] = [new Set(allowed?.map(({ name }) => name)), namedBy(binding.spec)];
  const mismatches = affinitiesOf(placement).map((affinity) => affinityCheck(affinity));
  const wished = hub.clusters().filter((cluster) => mismatches.some((mismatch) => !mismatch(cluster)));
  const foreign: TenantRefusal[] = [];
  for (const cluster of wished) {
    const { name } = cluster.metadata;
    const refusal = !chosen.has(name) && wishRefusal(tenancy, placement, cluster);
    if (refusal && (known.has(name) || refusal.reason === "TaintNotAllowed")) refused.set(name, refusal);
    else if (refusal) foreign.push(refusal);
  }
  const [first] = foreign.length === wished.length ? foreign.sort((a, b) => compareText(a.message, b.message)) : [];
  const unnamed = first && { ...first, message: `for each cluster that the placement selects, ${first.message}` };
  return { targets: allowed, refused, unnamed };
}

/** What the Tenants refuse of a template that is on hold. `general` is their refusal of all of it, if that is why. */
export function confineHeld(
  hub: HubSnapshot,
  template: Template,
  spec: BindingSpec | undefined,
  general: TenantRefusal | undefined,
): { readonly refused: Refusals; readonly conditions: ConditionDraft[] } {
  const tenancy = hub.tenancyOf(template.metadata.namespace);
  if (!spec || !isBound(tenancy)) return { refused: NONE, conditions: [] };
  const whole = general ?? kindRefusal(tenancy, template);
  const refused = new Map<string, TenantRefusal>();
  for (const { name } of targetsOf(spec)) {
    const refusal = whole ?? placeRefusal(hub, tenancy, name);
    if (refusal) refused.set(name, refusal);
  }
  return { refused, conditions: permission(whole ? NONE : refused, whole) };
}

export interface ConfinedWorks {
  readonly works: ReadonlyMap<string, Rendering>;
  readonly refused: Refusals;
  /** The refusal of something that the workload would bring along. */
  readonly ofDependency?: TenantRefusal | undefined;
}

function dependencyRefusal(tenancy: Tenancy, works: ReadonlyMap<string, Rendering>): TenantRefusal | undefined {
  for (const identity of new Set([...new Set(works.values())].flatMap(dependenciesOf))) {
    // Every kind that can be a dependency is in the core group.
    const { groupKind: kind, key } = splitIdentity(identity);
    const refusal = kindRefusal(tenancy, { apiVersion: "v1", kind });
    if (refusal) return { ...refusal, message: `${refusal.message}, so ${kind} ${key} does not come along` };
  }
  return undefined;
}

/** Blocks the Works that hold what is not allowed, as an earlier revision of a Bundle may. */
export function confineWorks(
  hub: HubSnapshot,
  template: Template,
  spec: BindingSpec | undefined,
  given: ConfinedWorks,
): ConfinedWorks {
  const tenancy = hub.tenancyOf(template.metadata.namespace);
  if (tenancy.claims.length === 0) return given;
  const [works, refused] = [new Map(given.works), new Map(given.refused)];
  const existing = hub.worksOf(template.identity);
  for (const [name, draft] of limitsKinds(tenancy) ? given.works : []) {
    const refusal = "spec" in draft && objectsRefusal(tenancy, objectsOfDraft(hub, template, draft.spec));
    if (refusal) works.set(name, { blocked: refusal.message });
    // A copy that holds what is refused, and that cannot be brought up to date, leaves.
    const work = (refusal || "blocked" in draft) && existing.get(name);
    const standing = work && workRefusal(hub, template, work);
    if (standing) works.delete(name);
    const reason = refusal || standing;
    if (reason) refused.set(name, reason);
  }
  // A dependency stays, as it is, for as long as a workload that is leaving the cluster still needs it.
  for (const { name } of spec?.requiredBy?.flatMap(({ clusters = [] }) => clusters) ?? []) {
    const refusal = given.refused.get(name);
    if (refusal) works.set(name, { blocked: refusal.message });
  }
  const ofDependency = spec?.propagateDeps && limitsKinds(tenancy) ? dependencyRefusal(tenancy, works) : undefined;
  return { works, refused, ofDependency };
}

/** The condition that tells what the Tenants refuse, if they refuse anything. */
export function permission(refused: Refusals, ...others: (TenantRefusal | undefined)[]): ConditionDraft[] {
  const byCluster = [...refused].sort(([a], [b]) => compareText(a, b));
  const general = others.filter((each) => each !== undefined);
  const first = byCluster[0]?.[1] ?? general[0];
  if (!first) return [];
  const sentences = Array.from(
    Map.groupBy(byCluster, ([, { message }]) => message),
    ([message, alike]) => `${named(alike.map(([name]) => name))}: ${message}.`,
  );
  const message = [...sentences.slice(0, MAX_SENTENCES), ...general.map(sentenceOf)].join(" ");
  return [condition(PERMITTED, false, first.reason, message)];
}
