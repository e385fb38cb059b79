/** How a workload's count turns into pods across the fleet, and how far its quotas let it grow. */

import { isTrue } from "../../../kube/meta/conditions.ts";
import { dig } from "../../../kube/meta/json.ts";
import { identityOf, type Manifest, refOf } from "../../../kube/meta/objects.ts";
import { targetsOf } from "../../model/binding.ts";
import { amountOf, type QuotaLedger } from "../../model/quota.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import { isQuotaReason, limitsOf } from "../quota/limits.ts";
import { replicasInWork } from "../replicas.ts";
import { modeOf } from "../schedule/model.ts";

export interface Copy {
  readonly cluster: string;
  readonly workName: string;
  readonly replicas: number;
}

/** A count that may not be passed, with the reason and message of `ScalingLimited`. */
export interface Bound {
  readonly count: number;
  readonly reason: string;
  readonly message: string;
}

export interface Spread {
  /** Every copy that is to run pods, with those that wait for their replacement. */
  readonly copies: readonly Copy[];
  readonly podsPerReplica: number;
  readonly quota?: Bound | undefined;
  /** Why the load cannot decide its count. */
  readonly inert?: { readonly reason: string; readonly message: string } | undefined;
}

/** A quota refuses a rise whole. So an autoscaler asks only for what fits, going by what its pods cost so far. */
export function quotaBound(
  ledger: QuotaLedger,
  { identity, namespace }: { identity: string; namespace: string },
  { pods, podsPerReplica }: { pods: number; podsPerReplica: number },
): Bound | undefined {
  const bounds = limitsOf(ledger.quotasIn(namespace)).flatMap(({ quota, key, resource, hard }) => {
    const held = amountOf(ledger.chargeOf(identity), resource);
    if (held === 0n) return [];
    const room = hard - amountOf(ledger.usedIn(namespace), resource) + held;
    const count = Math.floor(Number((room * BigInt(pods)) / held) / podsPerReplica);
    return { count, reason: "QuotaExceeded", message: `FederatedResourceQuota ${quota} has no room for more ${key}.` };
  });
  return bounds.sort((a, b) => a.count - b.count)[0];
}

export function spreadOf(
  hub: Pick<HubSnapshot, "bindingOf" | "worksOf" | "interpreter" | "ledger">,
  workload: Manifest,
  count: number,
): Spread {
  const identity = identityOf(refOf(workload));
  const binding = hub.bindingOf(identity);
  const rules = hub.interpreter.rulesOf(workload);
  const copies = [...hub.worksOf(identity)]
    .filter(([, work]) => !work.metadata.deletionTimestamp)
    .map(([cluster, work]) => ({
      cluster,
      workName: work.metadata.name,
      replicas: replicasInWork(work, rules) ?? count,
    }))
    .filter(({ replicas }) => replicas > 0);
  const inert = (reason: string, message: string): Spread => ({
    copies: [],
    podsPerReplica: 1,
    inert: { reason, message },
  });
  if (count === 0) return inert("ScalingDisabled", "Scaling is off while the workload has no replicas.");
  if (!binding || copies.length === 0) return inert("NotPlaced", "The workload runs in no cluster.");
  const conditions = binding.status?.conditions ?? [];
  if (isTrue(conditions, "ReplicasDivided"))
    return inert("ReplicasSetByPolicy", "A ReplicaSchedulingPolicy sets the replicas, whatever the workload's count.");

  const targets = new Set(targetsOf(binding.spec).map(({ name }) => name));
  const pods = copies.reduce((sum, { cluster, replicas }) => sum + (targets.has(cluster) ? replicas : 0), 0);
  // The Works tell what overrides make of the count, but only once they have caught up with it. To divide by a count
  // that is held back would ask for more at every look.
  const isDelivered = pods > 0 && dig(workload, "status", "observedGeneration") === workload.metadata.generation;
  const byPlacement = modeOf(binding.spec.placement ?? {}) === "Duplicated" ? Math.max(targets.size, 1) : 1;
  const refusal = conditions.find(({ status, reason }) => status === "False" && isQuotaReason(reason));
  const podsPerReplica = isDelivered && !refusal ? pods / count : byPlacement;
  const { namespace = "" } = workload.metadata;
  const quota = refusal
    ? { count, reason: refusal.reason, message: refusal.message }
    : hub.ledger && quotaBound(hub.ledger, { identity, namespace }, { pods, podsPerReplica });
  return { copies, podsPerReplica, quota };
}
