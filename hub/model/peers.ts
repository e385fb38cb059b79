import type { BindingSpec } from "../../kube/api/binding.ts";

/** Workloads are peers if they are in one group of `workloadAffinity`, which lies within one namespace. */

export type Relation = "affinityGroup" | "antiAffinityGroup";
const RELATIONS: readonly Relation[] = ["affinityGroup", "antiAffinityGroup"];

/** A binding, stored or planned. */
export interface Peer {
  readonly identity: string;
  readonly spec: BindingSpec;
  /** A plan has chosen this, and the stored binding may still say otherwise. */
  readonly isPlanned?: boolean;
}

export function groupKey(namespace: string | undefined, relation: Relation, group: string): string {
  return `${namespace ?? ""}/${relation}/${group}`;
}

/** The keys of the groups that a binding in this namespace is in. */
export function groupKeys(namespace: string | undefined, { workloadAffinityGroups: groups }: BindingSpec): string[] {
  if (!groups) return [];
  return RELATIONS.flatMap((relation) => (groups[relation] ? groupKey(namespace, relation, groups[relation]) : []));
}

/** Where it is placed, and where an old copy of it still runs. */
export function occupied({ clusters = [], gracefulEvictionTasks = [] }: BindingSpec): string[] {
  return [...clusters.map(({ name }) => name), ...gracefulEvictionTasks.map(({ fromCluster }) => fromCluster)];
}
