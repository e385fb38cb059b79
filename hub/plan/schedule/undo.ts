import type { BindingSpec, TargetCluster } from "../../../kube/api/binding.ts";
import type { Cluster } from "../../../kube/api/cluster.ts";
import { compareText } from "../../../kube/meta/objects.ts";
import { isCounted, removalOf } from "../../model/removal.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import { replicasInWork } from "../replicas.ts";
import { fitCheck } from "./dropped.ts";

/**
 * The scheduler prefers the clusters that a workload is in, so it would stay with a stand-in after the edit that moved
 * it has been undone. While the old copies are still there, it starts from where the workload was before that edit.
 */

export interface Undo {
  /** The clusters that were ruled out, and fit again. */
  readonly returning: readonly TargetCluster[];
  /** Those, and the others that had the workload when they were ruled out. */
  readonly previous: readonly TargetCluster[];
  /** Whether it was the policy that ruled one out, and not a change to the cluster. */
  readonly wasPolicyEdited: boolean;
}

function isEvicting({ metadata, spec }: Cluster): boolean {
  return Boolean(metadata.deletionTimestamp || spec?.taints?.some(({ effect }) => effect === "NoExecute"));
}

/** Undefined where no cluster that the workload is being withdrawn from has come to fit again. */
export function findUndo(hub: HubSnapshot, template: Template, spec: BindingSpec): Undo | undefined {
  const works = hub.worksOf(template.identity);
  const withdrawn = [...works].flatMap(([name, work]) => {
    const removal = work.metadata.deletionTimestamp ? undefined : removalOf(work);
    return removal && isCounted(removal) ? { name, work, removal, sinceMs: Date.parse(removal.since ?? "") } : [];
  });
  if (withdrawn.length === 0) return undefined;

  const placed = new Set(spec.clusters?.map(({ name }) => name));
  const fits = fitCheck(spec);
  const eligible = withdrawn.filter(({ name }) => {
    const cluster = hub.cluster(name);
    return cluster && !placed.has(name) && fits(cluster) && !isEvicting(cluster);
  });
  const back = eligible.filter(({ removal }) => removal.ruledOut);
  if (back.length === 0) return undefined;

  const editMs = back.reduce((earliest, { sinceMs }) => Math.min(earliest, sinceMs), Infinity);
  const wasThere = ({ name }: TargetCluster): boolean =>
    Date.parse(works.get(name)?.metadata.creationTimestamp ?? "") < editMs;
  // As when a whole affinity group was left for want of one of its clusters.
  const wentAlong = eligible.filter((each) => !each.removal.ruledOut && each.sinceMs >= editMs && wasThere(each));
  const rules = hub.interpreter.rulesOf(template);
  const restored = [...back, ...wentAlong].map(({ name, work }) => ({ name, replicas: replicasInWork(work, rules) }));
  return {
    returning: restored.slice(0, back.length),
    previous: [...restored, ...(spec.clusters ?? []).filter(wasThere)].sort((a, b) => compareText(a.name, b.name)),
    wasPolicyEdited: back.some(({ removal }) => removal.reason === "PolicyChanged"),
  };
}
