import { MAX_REBALANCED, type ObservedWorkload, type Rebalancer } from "../../../kube/api/rebalancer.ts";
import { compareText, identityOf } from "../../../kube/meta/objects.ts";

/** The entries of a rebalancer's status. Those without a result have yet to be acted on. */
export function observedWorkloads({ spec, status }: Rebalancer): ObservedWorkload[] {
  const before = new Map(status?.observedWorkloads?.map((each) => [identityOf(each.workload), each]));
  const named = new Map(spec.workloads.map((workload) => [identityOf(workload), workload]));
  // What has been done stays on record when the spec stops naming it, so naming it again does not repeat it.
  const done = [...before].filter(([identity, { result }]) => result === "Successful" && !named.has(identity));
  const present = Array.from(
    named,
    ([identity, workload]) => [identity, before.get(identity) ?? { workload }] as const,
  );
  return [...done.slice(0, MAX_REBALANCED), ...present].sort(([a], [b]) => compareText(a, b)).map(([, each]) => each);
}

/** When it is to be deleted. Undefined where it has no time to live, or has not finished what it says now. */
export function expiryMs({ metadata, spec, status }: Rebalancer): number | undefined {
  const finishTime = status?.observedGeneration === metadata.generation ? status?.finishTime : undefined;
  if (!finishTime || spec.ttlSecondsAfterFinished === undefined) return undefined;
  return Date.parse(finishTime) + spec.ttlSecondsAfterFinished * 1000;
}
