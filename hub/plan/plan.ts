import type { Binding, TargetCluster } from "../../kube/api/binding.ts";
import { attempt, INTERPRETER_FAILED, INTERPRETER_RETRY_MS, InterpreterError } from "../../kube/kinds/failure.ts";
import { condition, findCondition } from "../../kube/meta/conditions.ts";
import { isBundle } from "../model/bundle.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import { isReserved, type Template } from "../model/template.ts";
import type { TenantRefusal } from "../model/tenancy.ts";
import { clusterOf, type WorkEntry } from "../model/work.ts";
import { admit, type Refused } from "./admit.ts";
import { annotateWorks } from "./annotate.ts";
import { checkBundle } from "./bundle/check.ts";
import { awaitDependencies } from "./bundle/depends-on.ts";
import { asDeclared } from "./declared.ts";
import { usersOf } from "./dependencies.ts";
import { deferArrivals } from "./failover/one-at-a-time.ts";
import { earliest, type Hold, type Plan, type Sync } from "./model.ts";
import { heldBinding, type Placed, type PlacementInput, place } from "./placement.ts";
import { missingClass } from "./priority.ts";
import { limitByQuota, recordCharge } from "./quota/stage.ts";
import { renderFailures } from "./render/failures.ts";
import { render } from "./render/render.ts";
import { applyReplicaPolicy } from "./replicas.ts";
import { heldCondition } from "./rollout/held.ts";
import { heldByQuota } from "./rollout/outcome.ts";
import { stageRollout } from "./rollout/plan.ts";
import { stageVersions } from "./rollout/versions.ts";
import { guardAgainstLostRules } from "./rules-gone.ts";
import { modeOf } from "./schedule/model.ts";
import { type Matched, matchPolicy } from "./succession.ts";
import {
  type Confined,
  confineHeld,
  confineTargets,
  confineWorks,
  permission,
  sentenceOf,
  templateRefusal,
} from "./tenancy/confine.ts";
import { reprieve } from "./tenancy/reprieve.ts";
import { fitsWildcard } from "./wildcard.ts";
import { planWithdrawals } from "./withdraw.ts";

/**
 * plan/ holds the hub's decisions. They read a snapshot of the caches, with the time as an input, and write nothing,
 * so `explain` and `diff` can ask what would happen. `planTemplate` connects the stages, each of which has its own file.
 */

type Staged = Pick<Sync, "works" | "rollout" | "versions" | "conditions" | "recheck">;

function refuse(input: PlacementInput, { reason, message }: Refused, byTenant?: TenantRefusal): Hold {
  const { match, successionAtMs } = input.matched;
  const binding = heldBinding(input, reason);
  const conditions = isBundle(input.template)
    ? [condition("Scheduled", false, reason, message)]
    : binding
      ? [condition("Scheduled", false, reason === "Reserved" ? "NoPolicy" : reason, message)]
      : [];
  const { refused, conditions: forbidden } = confineHeld(input.hub, input.template, binding?.spec, byTenant);
  const findings = { match, binding, refused, conditions: [...conditions, ...forbidden] };
  const retry = reason === INTERPRETER_FAILED ? { atMs: input.hub.clock().nowMs + INTERPRETER_RETRY_MS } : undefined;
  const recheck = retry ? earliest(retry, { atMs: successionAtMs }) : { atMs: successionAtMs };
  return { action: "hold", reason, message, ...findings, recheck };
}

function awaitScheduler({ match }: Matched, placed: Placed, { refused, unnamed }: Confined): Hold {
  const { binding, passedOver, recheck = {} } = placed;
  const conditions = [...placed.conditions, ...permission(refused, unnamed)];
  const message =
    findCondition(conditions, "Scheduled")?.message ??
    `Waiting for the scheduler "${binding?.spec.schedulerName}" to set the binding's clusters.`;
  return { action: "hold", reason: "NotScheduled", message, match, binding, conditions, passedOver, refused, recheck };
}

/** Returns each target's Work, at the revision that is its turn. */
function renderAndStage(
  input: PlacementInput,
  { binding }: Placed,
  placedOn: readonly TargetCluster[],
  count?: number,
): Staged {
  const { hub, template, current, users } = input;
  const { targets, divided } = applyReplicaPolicy(hub, template, placedOn);
  const isWhole = !divided && modeOf(binding?.spec.placement ?? {}) === "Duplicated";
  const source = isWhole && count !== undefined ? { ...template, yieldingCount: count } : template;
  const latest = render(hub, source, binding, targets);

  const subject = binding && { hub, template: source, binding, targets, renderings: latest };
  const rollout = subject && stageRollout(subject);
  const versions = subject && !rollout ? stageVersions(subject, users) : undefined;
  const renderings = (rollout ?? versions)?.renderings ?? latest;
  const { works, recheck } = annotateWorks({ hub, template, binding, renderings, rollout }, current);
  const rolledOut = rollout?.condition ?? (versions && heldCondition(versions.held));
  const conditions = [divided ?? [], rolledOut ?? [], renderFailures(latest)].flat();
  return { works, rollout, versions, conditions, recheck: earliest(rollout?.recheck, recheck) };
}

/** Finds the policy that places the template, and the workloads that need it. */
function inputFor(hub: HubSnapshot, template: Template, current: Binding | undefined): PlacementInput {
  const policies = isReserved(hub.interpreter, template) ? [] : hub.policies(template.metadata.namespace);
  const goneAfter = (key: string): string | undefined => hub.policyGoneAfter(key);
  const isWild = fitsWildcard(hub, template);
  const matched = matchPolicy({ template, policies, isWild, binding: current, nowMs: hub.clock().nowMs, goneAfter });
  return { hub, template, matched, current, users: usersOf(hub, template, current) };
}

function planStages(hub: HubSnapshot, stored: Template): Plan {
  const { interpreter } = hub;
  const { namespace } = stored.metadata;
  const current = hub.bindingOf(stored.identity);
  // Take out what the hub's API server added to the user's object.
  const { template, omittedCount } = asDeclared(interpreter, stored, current);
  const input = inputFor(hub, template, current);
  const { matched } = input;

  // Leave everything as it is unless the template may be placed now.
  const overrideNames = (): string[] => hub.overrides(namespace).map(({ metadata }) => metadata.name);
  const isNeeded = input.users.length > 0;
  const absentClass = missingClass(hub, matched.match?.policy);
  const admission = admit({
    interpreter,
    template,
    matched,
    binding: current,
    isNeeded,
    overrideNames,
    absentClass,
    automaticImports: hub.automaticImports,
  });
  // A fault in a Bundle is told even before a policy selects it.
  const isChecked = isBundle(template) && (admission.action === "admit" || admission.reason === "NoPolicy");
  const fault = isChecked && checkBundle(hub, template);
  if (fault) return refuse(input, fault);
  if (admission.action === "hold") return refuse(input, admission);

  // A dependency that nothing needs any more is only leaving, which no Tenant forbids.
  const refusal = (admission.by !== "users" || isNeeded) && templateRefusal(hub, template);
  if (refusal) return refuse(input, { action: "hold", reason: refusal.reason, message: sentenceOf(refusal) }, refusal);

  // Choose the clusters, and divide the replicas among them.
  const placed = place(input, admission);
  const allowed = confineTargets(hub, template, placed);
  if (!allowed.targets) return awaitScheduler(matched, placed, allowed);

  const { binding } = placed;
  const { rollout, versions, ...staged } = renderAndStage(input, placed, allowed.targets, omittedCount);
  const confined = confineWorks(hub, template, binding?.spec, { works: staged.works, refused: allowed.refused });

  // What the namespace's quotas have no room for stays as it is.
  const limited = limitByQuota({ hub, template, binding, works: confined.works }, [
    ...placed.conditions,
    ...staged.conditions,
  ]);

  // In each cluster, a Bundle waits for those that it depends on.
  const needs = isBundle(template) ? awaitDependencies(hub, template, limited.works) : undefined;
  const works = needs?.works ?? limited.works;

  // Decide which old copies leave, and whether new ones must wait until they have gone.
  const afforded = limited.binding ? { ...placed, binding: limited.binding } : placed;
  const mayLeave = (work: WorkEntry): boolean => !limited.deferred?.has(clusterOf(work));
  const leaving = planWithdrawals(
    { hub, template, placed: afforded, current, works: needs?.startable ?? works },
    mayLeave,
  );
  const waiting = deferArrivals(hub, template, { spec: binding?.spec, works, ...leaving });

  const conditions = [
    leaving.conditions,
    waiting?.condition ?? [],
    placed.conditions,
    permission(confined.refused, allowed.unnamed, confined.ofDependency),
    staged.conditions,
    limited.condition ?? [],
    needs?.condition ?? [],
  ].flat();
  const deferred = [limited, needs, waiting].flatMap((each) => each?.deferred ?? []);
  const plan: Sync = {
    action: "sync",
    match: matched.match,
    binding: binding && { ...binding, spec: { ...binding.spec, gracefulEvictionTasks: leaving.tasks } },
    works,
    deferred: deferred.length > 0 ? new Map(deferred.flatMap((each) => [...each])) : undefined,
    quota: limited.claim,
    withdraw: leaving.departures,
    rollout: heldByQuota(rollout, limited.waiting),
    versions,
    conditions: [...new Map(conditions.map((each) => [each.type, each])).values()],
    passedOver: placed.passedOver,
    refused: confined.refused,
    recheck: earliest(placed.recheck, staged.recheck, limited.recheck, leaving.recheck, {
      atMs: matched.successionAtMs,
      onHealth: waiting !== undefined || needs?.condition.status === "False",
    }),
  };

  // The deletion of a rule or a script changes no copy.
  const guarded = guardAgainstLostRules(hub, template, current, plan);
  return guarded.action === "hold" ? refuse(input, guarded) : guarded;
}

/** A script or rule that fails holds the whole workload, so that no cluster gets half of a new division. */
function holdForInterpreter(hub: HubSnapshot, template: Template, { message }: InterpreterError): Hold {
  const input = inputFor(hub, template, hub.bindingOf(template.identity));
  return refuse(input, { action: "hold", reason: INTERPRETER_FAILED, message });
}

/** Decides everything that should exist for one template. */
export function planTemplate(hub: HubSnapshot, template: Template): Plan {
  const staged = attempt(() => planStages(hub, template));
  const plan = staged instanceof InterpreterError ? holdForInterpreter(hub, template, staged) : staged;
  return recordCharge(hub, template, plan.action === "hold" ? reprieve(hub, template, plan) : plan);
}
