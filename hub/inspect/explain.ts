import type { Binding } from "../../kube/api/binding.ts";
import type { Cluster } from "../../kube/api/cluster.ts";
import type { Rollout } from "../../kube/api/rollout.ts";
import { findCondition } from "../../kube/conditions.ts";
import { jsonEqual } from "../../kube/json.ts";
import { keyOf, refOf } from "../../kube/objects.ts";
import type { ExplainResponse } from "../../proto/towline/v1/inspect.ts";
import { ownerOf } from "../model/binding.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import { isDeleted, isReserved, type Template } from "../model/template.ts";
import { isReported, isUpToDate, type WorkEntry } from "../model/work.ts";
import { choosePolicy, type Match } from "../plan/match.ts";
import { type Plan, planTemplate } from "../plan/plan.ts";
import type { Rendering } from "../plan/render/render.ts";
import { rolloutView } from "../query/parts.ts";
import { refMessage } from "./lookup.ts";
import { clusterVerdicts, policyVerdicts } from "./verdicts.ts";

export function matchFor(hub: HubSnapshot, template: Template, binding: Binding | undefined): Match | undefined {
  const policies = isReserved(template) ? [] : hub.policies(template.metadata.namespace);
  return choosePolicy(template, policies, binding && ownerOf(binding));
}

function whyNoPlan(template: Template, match: Match | undefined): string {
  if (isReserved(template)) return "It belongs to the hub, or every cluster has its own: no policy can select it.";
  return match
    ? `${match.policy.kind} ${match.policy.metadata.name} is lazy: it waits for the object's next change.`
    : "No policy selects it, and no workload needs it.";
}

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
  const [manifest] = work.status?.manifestStatuses ?? [];
  if (manifest?.observed === false) return "the member's controller has not seen the latest change";
  return manifest?.health === "Unhealthy" ? "it is applied, but not healthy" : undefined;
}

function isPending(plan: Plan, binding: Binding | undefined, works: ReadonlyMap<string, WorkEntry>): boolean {
  if (plan.binding && !jsonEqual(plan.binding.spec, binding?.spec)) return true;
  return [...(plan.renderings ?? [])].some(([cluster, rendering]) => {
    const work = works.get(cluster);
    return !("blocked" in rendering) && !(work && isUpToDate(work, rendering));
  });
}

/** A change that waits for approval, or in a pause, alters no Work. Only the stored progress shows that it was seen. */
function isUnrecorded({ rollout }: Plan, stored: Rollout | undefined): boolean {
  const planned = rollout?.record?.status;
  return (
    planned !== undefined && (planned.revision !== stored?.status?.revision || planned.phase !== stored.status.phase)
  );
}

/** Makes the very plan that the propagator makes, and puts it into words. */
export function explain(hub: HubSnapshot, template: Template, binding: Binding | undefined): ExplainResponse {
  const match = matchFor(hub, template, binding);
  const policies = isReserved(template) ? [] : hub.policies(template.metadata.namespace);
  const answer = {
    ref: refMessage(refOf(template)),
    policies: policyVerdicts(template, policies, match, binding),
    clusters: [],
    requiredBy: [],
    pending: false,
    rollout: undefined,
  };
  if (isDeleted(template)) return { ...answer, blockers: ["It is being deleted."] };
  const plan = planTemplate(hub, template, match?.policy, binding);
  if (!plan) return { ...answer, blockers: [whyNoPlan(template, match)] };

  const works = hub.worksOf(template.identity);
  const clusters = new Map(hub.clusters().map((each) => [each.metadata.name, each]));
  const blockers = plan.conditions.filter(({ status }) => status === "False").map(({ message }) => message);
  if (!plan.renderings && blockers.length === 0) {
    blockers.push(`Waiting for the scheduler "${plan.binding?.spec.schedulerName}" to set the binding's clusters.`);
  }
  for (const [name, rendering] of plan.renderings ?? []) {
    const why = obstacle(clusters.get(name), rendering, works.get(name));
    if (why) blockers.push(`${name}: ${why}`);
  }
  return {
    ...answer,
    clusters: clusterVerdicts(hub, template, plan),
    blockers,
    requiredBy: plan.binding?.spec.requiredBy?.map(keyOf) ?? [],
    pending: isPending(plan, binding, works) || isUnrecorded(plan, hub.rollouts?.rolloutOf(template.identity)),
    rollout: plan.rollout?.record && rolloutView(plan.rollout.record.status),
  };
}
