import type { ClusterTraits } from "../../../kube/api/cluster.ts";
import type { KindRule, Tenant, TenantSpec, TenantStatus } from "../../../kube/api/tenant.ts";
import { type ConditionDraft, condition, stampConditions } from "../../../kube/meta/conditions.ts";
import { groupKind, type ObjectMeta } from "../../../kube/meta/objects.ts";
import { clusterMismatch, selectsNamespace, type Tenancy } from "../../model/tenancy.ts";
import { allows, denies, resembles, type Type } from "../../model/tenant-kinds.ts";
import type { TenantRecord } from "../../model/tenant-record.ts";
import { named } from "../../plan/model.ts";
import { sentenceOf } from "../../plan/tenancy/confine.ts";

/** A namespace that the Tenant binds. */
export interface Bound {
  readonly metadata: ObjectMeta;
  readonly tenancy: Tenancy;
}

export interface Surroundings {
  readonly bound: readonly Bound[];
  readonly clusters: readonly ClusterTraits[];
  /** The kinds that the hub serves. */
  readonly kinds: readonly Type[];
}

/** A namespace that a selector has ever claimed stays marked so, since its labels may not be an admin's doing. */
export function recordFor(
  { metadata, spec }: Tenant,
  bound: readonly Bound[],
  last: TenantRecord | undefined,
): TenantRecord {
  const before = new Set(last?.selected);
  const { selected = [], named = [] } = Object.groupBy(bound, (each) =>
    before.has(each.metadata.name) || selectsNamespace(spec, each.metadata) ? "selected" : "named",
  );
  const names = (list: readonly Bound[]): string[] => list.map((each) => each.metadata.name);
  return { tenant: metadata.name, spec, named: names(named), selected: names(selected) };
}

/** The names that cover nothing, so that their author can see why a Tenant does not do what was meant. */
function slipsIn(spec: TenantSpec, { clusters, kinds }: Surroundings): string[] {
  const joined = new Set(clusters.map(({ metadata }) => metadata.name));
  const { clusterNames = [], exclude = [] } = spec.clusters ?? {};
  const strangers = [...new Set([...clusterNames, ...exclude]).difference(joined)];
  // A kind that is like none on the hub may well be meant: a Bundle can hold it.
  const slipIn = (rule: KindRule, covers: typeof allows): string | [] => {
    const alike = kinds.filter(({ kind }) => resembles(rule.kind, kind));
    if (!alike[0] || alike.some((each) => covers(rule, each))) return [];
    const written = rule.group ? `${rule.kind}.${rule.group}` : rule.kind;
    return `The hub serves no kind ${written}, but it serves ${groupKind(alike[0])}.`;
  };
  const { allow = [], deny = [] } = spec.kinds ?? {};
  const misspelt = [...allow.flatMap((rule) => slipIn(rule, allows)), ...deny.flatMap((rule) => slipIn(rule, denies))];
  return strangers.length > 0 ? [`No cluster has joined under the name ${named(strangers)}.`, ...misspelt] : misspelt;
}

function readiness(bound: readonly Bound[], clusters: number): ConditionDraft {
  const conflict = bound.find(({ tenancy }) => tenancy.refusal?.reason === "TenantConflict")?.tenancy.refusal;
  if (conflict) return condition("Ready", false, conflict.reason, sentenceOf(conflict));
  if (bound.length === 0) return condition("Ready", false, "NoNamespaces", "It claims no namespace that exists.");
  if (clusters === 0) return condition("Ready", false, "NoClusters", "It allows no cluster that has joined.");
  return condition("Ready", true, "Enforced", "Its namespaces are held to its rules.");
}

export function tenantStatus({ metadata, spec, status }: Tenant, around: Surroundings): TenantStatus {
  const { bound } = around;
  const { name, generation: observedGeneration } = metadata;
  const clusters = around.clusters.filter((cluster) => !clusterMismatch(spec, cluster)).length;
  const drafts = [readiness(bound, clusters)];

  const shared = bound.flatMap(({ metadata: namespace, tenancy }) => {
    const others = tenancy.claims.flatMap(({ tenant }) => (tenant === name ? [] : tenant));
    return others.length > 0 ? `${namespace.name} (with ${named(others)})` : [];
  });
  if (shared.length > 0) {
    const message = `These namespaces get only what each of their Tenants allows: ${named(shared)}.`;
    drafts.push(condition("Overlapping", true, "NamespaceShared", message));
  }
  const left = bound.filter(({ tenancy }) => tenancy.claims.some((each) => each.tenant === name && each.lapsed));
  if (left.length > 0) {
    const names = named(left.map((each) => each.metadata.name));
    const message = `It no longer claims ${names}, but binds them until someone runs towline confirm tenant/${name}.`;
    drafts.push(condition("ReleaseHeld", true, "AwaitingConfirmation", message));
  }
  const slips = slipsIn(spec, around);
  if (slips.length > 0) drafts.push(condition("NamesResolved", false, "UnknownName", slips.join(" ")));

  const conditions = stampConditions(
    drafts.map((each) => ({ ...each, observedGeneration })),
    status?.conditions,
  );
  return { observedGeneration, conditions, namespaces: bound.length, clusters };
}
