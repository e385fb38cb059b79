import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import type { WorkEntry } from "../../model/work.ts";

/**
 * No manifest says which Services, roles or policies a pod relies on. So in a drain, an object that runs no pods stays
 * for as long as any workload of its namespace is in that cluster, or, for a cluster-scoped one, any workload at all.
 */
export function workloadsAround(hub: HubSnapshot, template: Template, cluster: string): readonly WorkEntry[] {
  return hub.interpreter.rulesOf(template).podSpecPath ? [] : hub.workloadsIn(cluster, template.metadata.namespace);
}
