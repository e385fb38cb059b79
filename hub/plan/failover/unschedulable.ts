import type { BindingSpec, TargetCluster } from "../../../kube/api/binding.ts";
import { isReady } from "../../../kube/api/cluster.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import type { PropagationPolicy } from "../../../kube/api/propagation-policy.ts";
import type { KindRules } from "../../../kube/kinds/rules.ts";
import { dig, digCount } from "../../../kube/meta/json.ts";
import { unschedulableIn } from "../../model/causes.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import { healthOf, isApplied, statusIn, type WorkEntry } from "../../model/work.ts";
import { named } from "../model.ts";
import { replicasInWork } from "../replicas.ts";
import { needsCapacity } from "../schedule/model.ts";
import type { Stuck, StuckInput } from "./stuck.ts";

/** Reads from the members' reports, and from the policy, what `stuck.ts` decides by. */

/** As in Karmada. It leaves a node autoscaler the time to act first. */
const DEFAULT_SECONDS = "300";
const SECONDS = /^\d{1,6}$/;

/** How many of a share can be taken away without ending a pod that has a node. */
function stuckIn(work: WorkEntry | undefined, identity: string, rules: KindRules, share: number): Stuck {
  if (!work || healthOf(work) === "Healthy") return 0;
  const reported = statusIn(work, identity);
  if (!isApplied(work) || !reported?.causes?.length || reported.observed === false) return "unknown";
  const [pending, pods] = [unschedulableIn(work), digCount(reported.status, "replicas")];
  if (pending === 0) return 0;
  // The Work may be behind the binding, or an override may set its count.
  if (replicasInWork(work, rules) !== share) return "unknown";
  // In the middle of an update, a lower count is shared out over both revisions, and would end running pods.
  const hasRevisions = rules.removesPendingFirst === "within a revision";
  if (hasRevisions && Number(dig(reported.status, "updatedReplicas") ?? 0) < pods) return 0;
  // Causes are read only now and then, so some of those pods may have started since.
  const running = Math.max(pods - pending, digCount(reported.status, "readyReplicas"));
  return Math.max(Math.min(pending, share - running), 0);
}

/** Undefined for a workload whose replicas are never moved for being stuck. */
export function stuckFacts(
  hub: HubSnapshot,
  template: Template,
  policy: PropagationPolicy,
  { placement = {}, replicas, suspension }: BindingSpec,
): Pick<StuckInput, "patienceMs" | "stuckIn" | "hasPending" | "isHealthy" | "unavailable"> | undefined {
  if (!replicas || !needsCapacity(placement) || suspension?.dispatching) return undefined;
  const rules = hub.interpreter.rulesOf(template);
  const seconds = policy.metadata.annotations?.[Annotation.unschedulableSeconds] ?? DEFAULT_SECONDS;
  if (!rules.removesPendingFirst || seconds === "never") return undefined;
  const works = hub.worksOf(template.identity);
  const isAvailable = (name: string): boolean =>
    isReady(hub.cluster(name)) && !suspension?.dispatchingOnClusters?.clusterNames?.includes(name);
  return {
    patienceMs: SECONDS.test(seconds) ? Number(seconds) * 1000 : undefined,
    stuckIn: ({ name, replicas: share = 0 }: TargetCluster): Stuck =>
      isAvailable(name) ? stuckIn(works.get(name), template.identity, rules, share) : 0,
    hasPending: (name) => unschedulableIn(works.get(name)) > 0,
    isHealthy: (name) => healthOf(works.get(name)) === "Healthy",
    unavailable: () => hub.clusters().flatMap(({ metadata: { name } }) => (isAvailable(name) ? [] : name)),
  };
}

/** For `explain`: why replicas that are divided by capacity will not move, where a user would expect them to. */
export function* stuckWarnings(
  hub: HubSnapshot,
  template: Template,
  policy: PropagationPolicy,
  { placement = {}, replicas }: BindingSpec,
): Generator<string> {
  if (!replicas || !needsCapacity(placement)) return;
  const seconds = policy.metadata.annotations?.[Annotation.unschedulableSeconds] ?? DEFAULT_SECONDS;
  if (seconds === "never") return;
  if (!SECONDS.test(seconds))
    yield `The policy's ${Annotation.unschedulableSeconds} is neither a whole number nor "never", so stuck replicas do not move.`;
  if (hub.interpreter.rulesOf(template).removesPendingFirst) return;
  const stuck = [...hub.worksOf(template.identity)].flatMap(([name, work]) => (unschedulableIn(work) > 0 ? name : []));
  if (stuck.length > 0)
    yield `The replicas that cannot be scheduled in ${named(stuck.sort())} stay there, since lowering a ${template.kind}'s count could end a running pod.`;
}
