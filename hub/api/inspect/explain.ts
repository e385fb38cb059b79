import { type Binding, failureIn } from "../../../kube/api/binding.ts";
import { describeGroup } from "../../../kube/api/causes.ts";
import { type Cluster, isReady } from "../../../kube/api/cluster.ts";
import type { Rollout } from "../../../kube/api/rollout.ts";
import { type ConditionDraft, findCondition } from "../../../kube/meta/conditions.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { keyOf, refOf } from "../../../kube/meta/objects.ts";
import type { ExplainResponse } from "../../../proto/towline/v1/inspect.ts";
import type { Placement } from "../../../proto/towline/v1/status.ts";
import { STATUS_SUMMED } from "../../controllers/status/aggregate.ts";
import { targetsOf } from "../../model/binding.ts";
import { bundleTermsOf, isBundle } from "../../model/bundle.ts";
import { groupCauses } from "../../model/causes.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import { isDeleted, isReserved, type Template } from "../../model/template.ts";
import { healthOf, isApplied, isReported, isUpToDate, type WorkEntry } from "../../model/work.ts";
import type { Plan, Sync } from "../../plan/model.ts";
import { overrideEffects, type Rendering } from "../../plan/render/render.ts";
import { applyReplicaPolicy } from "../../plan/replicas.ts";
import { ROLLED_OUT } from "../../plan/rollout/outcome.ts";
import { PERMITTED } from "../../plan/tenancy/confine.ts";
import { departuresOf } from "../../plan/withdraw.ts";
import { failedHook } from "../status/bundle-objects.ts";
import { leavingView, refView, rolloutView } from "../status/parts.ts";
import { judgesOf } from "./judges.ts";
import { clusterVerdicts, policyVerdicts } from "./verdicts.ts";
import { type Effects, warningsFor } from "./warnings.ts";

const FINAL_FOR_BUNDLE = ["InvalidBundle", "NotPermitted", "KindNotAllowed", "NoTenant", "TenantConflict"];

const because = (what: string, why: string | undefined): string => (why ? `${what} (${why})` : what);

/** The first thing that stands between one cluster and a healthy copy. `error` is what `status` says of it. */
function obstacle(
  cluster: Cluster | undefined,
  rendering: Rendering,
  work: WorkEntry | undefined,
  error: string | undefined,
): string | undefined {
  if (!cluster || cluster.metadata.deletionTimestamp) return "the cluster is not in the fleet";
  // The plan's own conditions name a failed override.
  if ("blocked" in rendering) return undefined;
  if (rendering.spec.suspendDispatching) return "dispatching is suspended";
  const ready = findCondition(cluster.status?.conditions, "Ready");
  if (ready?.status !== "True") return `the cluster is not Ready${ready ? `: ${ready.message}` : ""}`;
  if (work?.metadata.deletionTimestamp) return "the previous Work is still being deleted";
  if (!work || !isUpToDate(work, rendering)) return because("its Work has yet to be written", error);
  if (!isReported(work)) return "waiting for the agent";
  const applied = findCondition(work.status?.conditions, "Applied");
  if (applied?.status !== "True") return applied?.message;
  const health = healthOf(work);
  if (health === "Progressing") return error ?? "the member's controller has not seen the latest change";
  if (health === "Unknown") return because("it is applied, but its health is unknown", error);
  return health === "Unhealthy" ? because("it is applied, but not healthy", error) : error;
}

/** The Work, if nothing on the hub holds it up and its cluster's reports are up to date. */
function runningWork(
  cluster: Cluster | undefined,
  rendering: Rendering,
  work: WorkEntry | undefined,
): WorkEntry | undefined {
  if ("blocked" in rendering || rendering.spec.suspendDispatching || !isReady(cluster)) return undefined;
  return work && isUpToDate(work, rendering) ? work : undefined;
}

function effectsOf(hub: HubSnapshot, template: Template, plan: Plan): Effects {
  const everywhere = plan.action === "sync" ? Array.from(plan.works.keys(), (name) => ({ name })) : [];
  const { targets } = applyReplicaPolicy(hub, template, plan.binding ? targetsOf(plan.binding.spec) : everywhere);
  return overrideEffects(hub, template, plan.binding, targets);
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

/** Nor does a change of staged configuration, until a rollout brings it. The binding's condition shows that it was seen. */
function isHoldUnrecorded({ versions, conditions }: Sync, binding: Binding | undefined): boolean {
  const [planned, stored] = [conditions, binding?.status?.conditions].map((each) => findCondition(each, ROLLED_OUT));
  return versions !== undefined && planned?.reason !== stored?.reason;
}

/** A cluster that is still on an earlier revision says nothing about this one. */
function bundleFailure(hub: HubSnapshot, template: Template, plan: Plan): string {
  // Missing content may be on its way to this replica.
  if (plan.action === "hold") return FINAL_FOR_BUNDLE.includes(plan.reason) ? plan.message : "";
  const [works, { content }] = [hub.worksOf(template.identity), bundleTermsOf(template)];
  for (const [cluster, rendering] of plan.works) {
    const work = works.get(cluster);
    const isCurrent = work?.content === content && !("blocked" in rendering) && isUpToDate(work, rendering);
    const failed = isCurrent && failedHook(work);
    if (failed) return `it failed in ${cluster}: ${failed}`;
  }
  return "";
}

function errorsIn(placements: readonly Placement[]): string[] {
  return placements.flatMap(({ cluster, error }) => (error ? `${cluster}: ${error}` : []));
}

/** Makes the very plan that the propagator makes, and puts it into words, with the `placements` that `status` shows. */
export function explain(
  hub: HubSnapshot,
  template: Template,
  plan: Plan,
  placements: readonly Placement[] = [],
): ExplainResponse {
  const binding = hub.bindingOf(template.identity);
  const policies = isReserved(hub.interpreter, template) ? [] : hub.policies(template.metadata.namespace);
  const effects = effectsOf(hub, template, plan);
  const errors = errorsIn(placements);
  const unsummed = findCondition(binding?.status?.conditions, STATUS_SUMMED);
  const answer = {
    ref: refView(refOf(template)),
    policies: policyVerdicts(hub, template, policies, plan.match, binding),
    clusters: [],
    requiredBy: [],
    pending: false,
    rollout: undefined,
    leaving: [],
    warnings: [...(unsummed ? [unsummed.message] : []), ...warningsFor(hub, template, plan, effects)],
    judgedBy: judgesOf(hub, template),
    scaledBy: [],
    shared: [],
    failure: isBundle(template) ? bundleFailure(hub, template, plan) : "",
  };
  if (isDeleted(hub.interpreter, template)) return { ...answer, blockers: ["It is being deleted.", ...errors] };

  const works = hub.worksOf(template.identity);
  const planned = {
    ...answer,
    clusters: plan.action === "sync" || plan.binding ? clusterVerdicts(hub, template, plan, effects) : [],
    requiredBy: plan.binding?.spec.requiredBy?.map(keyOf) ?? [],
    pending: isPending(plan, binding, works),
    leaving: departuresOf(hub, template, plan).map(({ work, removal, waitsUntil }) =>
      leavingView(work, removal, waitsUntil),
    ),
  };
  if (plan.action === "hold") {
    const refusal = findCondition(plan.conditions, PERMITTED)?.message ?? plan.message;
    const reasons = [plan.message, ...(plan.message.includes(refusal) ? [] : [refusal])];
    const further = placements.filter(({ error }) => error && !plan.message.includes(error));
    return { ...planned, blockers: [...reasons, ...errorsIn(further)] };
  }

  // A cluster that a Tenant keeps from a workload which runs elsewhere is like any other that is passed over.
  const isAside = ({ type, reason }: ConditionDraft): boolean =>
    type === PERMITTED && reason !== "KindNotAllowed" && plan.works.size > 0;
  const failed = plan.conditions.filter(({ status }) => status === "False");
  const blockers = failed.filter((each) => !isAside(each)).map(({ message }) => message);
  const shown = new Map(placements.map(({ cluster, error }) => [cluster, error]));
  const causes = groupCauses(
    Array.from(plan.works, ([name, each]) => runningWork(hub.cluster(name), each, works.get(name))),
  );
  const explained = new Set(causes.flatMap(({ clusters }) => clusters));
  for (const [name, rendering] of plan.works) {
    const work = works.get(name);
    // Its causes stand for it, together with the other clusters that have them.
    if (explained.has(name) && work && isApplied(work) && !plan.deferred?.has(name)) continue;
    // Until the agent has reported, only the leader can know of a failure.
    const error = work && isReported(work) ? shown.get(name) : binding && failureIn(binding, name);
    const why = plan.deferred?.get(name) ?? obstacle(hub.cluster(name), rendering, work, error || undefined);
    if (why) blockers.push(`${name}: ${why}`);
  }
  return {
    ...planned,
    warnings: [...failed.filter(isAside).map(({ message }) => message), ...planned.warnings],
    blockers: [...blockers, ...causes.map(describeGroup)],
    pending:
      planned.pending ||
      isUnrecorded(plan, hub.rollouts?.rolloutOf(template.identity)) ||
      isHoldUnrecorded(plan, binding),
    rollout: plan.rollout?.record && rolloutView(plan.rollout.record.status),
  };
}
