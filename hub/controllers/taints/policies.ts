import { Counter } from "prom-client";
import type { Cluster, Taint } from "../../../kube/api/cluster.ts";
import type { TaintPolicy } from "../../../kube/api/taint-policy.ts";
import { type ConditionDraft, stampConditions } from "../../../kube/meta/conditions.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import type { Informer } from "../../../kube/runtime/informer.ts";
import { taintId } from "../../plan/failover/taint-policies.ts";
import { isHealthTaint } from "../../plan/failover/taints.ts";
import type { Io } from "../../state/state.ts";

/** Tells what ClusterTaintPolicies have done: in events, a metric and their status. */

const changes = new Counter({
  name: "towline_policy_taints_total",
  help: "Taints that ClusterTaintPolicies have changed, by action (added or removed).",
  labelNames: ["action"],
});
for (const action of ["added", "removed"]) changes.inc({ action }, 0);

/** Apart from the taints of ill health, only a policy makes the hub add or remove one. */
export function recordTaints({ events }: Io, before: Cluster, taints: readonly Taint[]): void {
  const idsOf = (list: readonly Taint[] = []): Set<string> =>
    new Set(list.filter((taint) => !isHealthTaint(taint)).map(taintId));
  const [had, has] = [idsOf(before.spec?.taints), idsOf(taints)];
  for (const [action, ids] of Object.entries({ added: has.difference(had), removed: had.difference(has) })) {
    if (ids.size === 0) continue;
    changes.inc({ action }, ids.size);
    const message = `A ClusterTaintPolicy ${action} ${[...ids].join(", ")}.`;
    events.record(before, { type: "Normal", reason: "TaintClusterSucceed", message });
  }
}

export async function writePolicyStatus(
  { client }: Io,
  policies: Informer<TaintPolicy>,
  { metadata, status: before }: TaintPolicy,
  ready: ConditionDraft | undefined,
): Promise<void> {
  if (!ready) return;
  const observedGeneration = metadata.generation;
  const conditions = stampConditions([{ ...ready, observedGeneration }], before?.conditions);
  const status = { observedGeneration, conditions };
  if (jsonEqual(status, before)) return;
  const written = await client.replace(policies.resource, { metadata, status }, "status").catch(ignoring(404));
  if (written) policies.absorb(written);
}
