import type { Binding } from "../../kube/api/binding.ts";
import type { Cluster } from "../../kube/api/cluster.ts";
import type { Rollout } from "../../kube/api/rollout.ts";
import { findCondition } from "../../kube/conditions.ts";
import { jsonEqual } from "../../kube/json.ts";
import { keyOf, refOf } from "../../kube/objects.ts";
import type { ExplainResponse } from "../../proto/towline/v1/inspect.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import { isDeleted, isReserved, type Template } from "../model/template.ts";
import { healthOf, isReported, isUpToDate, type WorkEntry } from "../model/work.ts";
import type { Plan, Sync } from "../plan/model.ts";
import type { Rendering } from "../plan/render/render.ts";
import { unknownClusters } from "../plan/schedule/affinity.ts";
import { departuresOf } from "../plan/withdraw.ts";
import { leavingView, rolloutView } from "../query/parts.ts";
import { refMessage } from "./lookup.ts";
import { clusterVerdicts, policyVerdicts } from "./verdicts.ts";

/** The first thing that stands between one cluster and a healthy copy. */
function obstacle(cluster: Cluster | undefined, rendering: Rendering, work: WorkEntry | undefined): string | undefined {
  if (!cluster || cluster.metadata.deletionTimestamp) return "the cluster is not in the fleet";
  // The plan's own conditions name a failed override.
  if ("blocked" in rendering) return undefined;
  if (rendering.spec.suspendDispatching) return "dispatching is suspended";
  const ready = findCondition(cluster.status?.conditions, "Ready");
  if (ready?.status !== "True") return `the cluster is not Ready${ready ? `: ${ready.message}` : ""}`;
  if (work?.metadata.deletionTimestamp) return "the previous Work is still being deleted";
  if (!work || !isUpToDate(work, rendering)) return "its Work has yet to be written";
  if (!isReported(work)) return "waiting for the agent";
  const applied = findCondition(work.status?.conditions, "Applied");
  if (applied?.status !== "True") return applied?.message;
  const health = healthOf(work);
  if (health === "Progressing") return "the member's controller has not seen the latest change";
  return health === "Unhealthy" ? "it is applied, but not healthy" : undefined;
}

function isPending(plan: Plan, binding: Binding | undefined, works: ReadonlyMap<string, WorkEntry>): boolean {
  if (plan.binding && !jsonEqual(plan.binding.spec, binding?.spec)) return true;
  return (
    plan.action === "sync" &&
    [...plan.works].some(([cluster, rendering]) => {
      const work = works.get(cluster);
      return !("blocked" in rendering) && !plan.deferred?.has(cluster) && !(work && isUpToDate(work, rendering));
    })
  );
}

/** A change that waits for approval, or in a pause, alters no Work. Only the stored progress shows that it was seen. */
function isUnrecorded({ rollout }: Sync, stored: Rollout | undefined): boolean {
  const planned = rollout?.record?.status;
  return (
    planned !== undefined && (planned.revision !== stored?.status?.revision || planned.phase !== stored.status.phase)
  );
}

/** Makes the very plan that the propagator makes, and puts it into words. */
export function explain(hub: HubSnapshot, template: Template, plan: Plan): ExplainResponse {
  const binding = hub.bindingOf(template.identity);
  const policies = isReserved(template) ? [] : hub.policies(template.metadata.namespace);
  const typo = plan.match && unknownClusters(plan.match.policy, (name) => hub.cluster(name) !== undefined);
  const answer = {
    ref: refMessage(refOf(template)),
    policies: policyVerdicts(template, policies, plan.match, binding),
    clusters: [],
    requiredBy: [],
    pending: false,
    rollout: undefined,
    leaving: [],
    warnings: typo ? [typo] : [],
  };
  if (isDeleted(template)) return { ...answer, blockers: ["It is being deleted."] };

  const works = hub.worksOf(template.identity);
  const planned = {
    ...answer,
    clusters: plan.action === "sync" || plan.binding ? clusterVerdicts(hub, template, plan) : [],
    requiredBy: plan.binding?.spec.requiredBy?.map(keyOf) ?? [],
    pending: isPending(plan, binding, works),
    leaving: departuresOf(hub, template, plan).map(({ work, removal, waitsUntil }) =>
      leavingView(work, removal, waitsUntil),
    ),
  };
  if (plan.action === "hold") return { ...planned, blockers: [plan.message] };

  const blockers = plan.conditions.filter(({ status }) => status === "False").map(({ message }) => message);
  for (const [name, rendering] of plan.works) {
    const why = plan.deferred?.get(name) ?? obstacle(hub.cluster(name), rendering, works.get(name));
    if (why) blockers.push(`${name}: ${why}`);
  }
  return {
    ...planned,
    blockers,
    pending: planned.pending || isUnrecorded(plan, hub.rollouts?.rolloutOf(template.identity)),
    rollout: plan.rollout?.record && rolloutView(plan.rollout.record.status),
  };
}
