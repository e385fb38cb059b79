import { type ConditionDraft, condition, findCondition } from "../../kube/meta/conditions.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import { isReserved, type Template } from "../model/template.ts";
import { admit, type Refused } from "./admit.ts";
import { withoutAllocations } from "./allocations.ts";
import { annotateWorks } from "./annotate.ts";
import { usersOf } from "./dependencies.ts";
import { deferArrivals } from "./failover/one-at-a-time.ts";
import { earliest, type Hold, type Plan } from "./model.ts";
import { omissionOf, withCount } from "./omitted-count.ts";
import { heldBinding, type Placed, type PlacementInput, place } from "./placement.ts";
import { type Rendering, render } from "./render/render.ts";
import { applyReplicaPolicy } from "./replicas.ts";
import { heldCondition } from "./rollout/held.ts";
import { stageRollout } from "./rollout/plan.ts";
import { stageVersions } from "./rollout/versions.ts";
import { modeOf } from "./schedule/model.ts";
import { type Matched, matchPolicy } from "./succession.ts";
import { planWithdrawals } from "./withdraw.ts";

function overrideFailures(renderings: ReadonlyMap<string, Rendering>): ConditionDraft[] {
  const failed = [...renderings].flatMap(([cluster, each]) => ("blocked" in each ? `${cluster}: ${each.blocked}` : []));
  return failed.length > 0 ? [condition("OverridesApplied", false, "OverrideFailed", failed.join("; "))] : [];
}

function refuse(input: PlacementInput, { reason, message }: Refused): Hold {
  const { match, successionAtMs } = input.matched;
  const binding = heldBinding(input, reason);
  const conditions = binding
    ? [condition("Scheduled", false, reason === "Reserved" ? "NoPolicy" : reason, message)]
    : [];
  return { action: "hold", reason, message, match, binding, conditions, recheck: { atMs: successionAtMs } };
}

function awaitScheduler({ match }: Matched, { binding, conditions, passedOver, recheck = {} }: Placed): Hold {
  const message =
    findCondition(conditions, "Scheduled")?.message ??
    `Waiting for the scheduler "${binding?.spec.schedulerName}" to set the binding's clusters.`;
  return { action: "hold", reason: "NotScheduled", message, match, binding, conditions, passedOver, recheck };
}

/** Decides everything that should exist for one template. */
export function planTemplate(hub: HubSnapshot, stored: Template): Plan {
  const { interpreter } = hub;
  const { namespace } = stored.metadata;
  const current = hub.bindingOf(stored.identity);
  const { count } = omissionOf(stored, current);
  const template = withCount(interpreter, withoutAllocations(interpreter, stored, current), count);
  const policies = isReserved(interpreter, template) ? [] : hub.policies(namespace);
  const goneAfter = (key: string): string | undefined => hub.policyGoneAfter(key);
  const matched = matchPolicy({ template, policies, binding: current, nowMs: hub.clock().nowMs, goneAfter });
  const input = { hub, template, matched, current, users: usersOf(hub, template, current) };

  const overrideNames = (): string[] => hub.overrides(namespace).map(({ metadata }) => metadata.name);
  const isNeeded = input.users.length > 0;
  const admission = admit({ interpreter, template, matched, binding: current, isNeeded, overrideNames });
  if (admission.action === "hold") return refuse(input, admission);

  const placed = place(input, admission);
  if (!placed.targets) return awaitScheduler(matched, placed);

  const { binding } = placed;
  const { targets, divided } = applyReplicaPolicy(hub, template, placed.targets);
  const isWhole = !divided && modeOf(binding?.spec.placement ?? {}) === "Duplicated";
  const source = isWhole && count !== undefined ? { ...template, yieldingCount: count } : template;
  const latest = render(hub, source, binding, targets);
  const subject = binding && { hub, template: source, binding, targets, renderings: latest };
  const rollout = subject && stageRollout(subject);
  const versions = subject && !rollout ? stageVersions(subject, input.users) : undefined;
  const drafts = annotateWorks(
    { hub, template, binding, renderings: (rollout ?? versions)?.renderings ?? latest, rollout },
    current,
  );
  const leaving = planWithdrawals({ hub, template, placed, current, works: drafts.works });
  const waiting = deferArrivals(hub, template, { spec: binding?.spec, works: drafts.works, ...leaving });

  const conditions = [
    ...leaving.conditions,
    waiting?.condition ?? [],
    ...placed.conditions,
    divided ?? [],
    rollout?.condition ?? (versions && heldCondition(versions.held)) ?? [],
  ].flat();
  return {
    action: "sync",
    match: matched.match,
    binding: binding && { ...binding, spec: { ...binding.spec, gracefulEvictionTasks: leaving.tasks } },
    works: drafts.works,
    deferred: waiting?.deferred,
    withdraw: leaving.departures,
    rollout,
    versions,
    conditions: [...new Map(conditions.map((each) => [each.type, each])).values(), ...overrideFailures(latest)],
    passedOver: placed.passedOver,
    recheck: earliest(placed.recheck, rollout?.recheck, drafts.recheck, leaving.recheck, {
      atMs: matched.successionAtMs,
      onHealth: waiting !== undefined,
    }),
  };
}
