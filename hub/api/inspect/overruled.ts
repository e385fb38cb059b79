import { isEnforced } from "../../../kube/api/enforce.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { describe, type KubeObject, refOf } from "../../../kube/meta/objects.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import { usersOf } from "../../plan/dependencies.ts";
import { isPlacedByTenant } from "../../plan/enforced.ts";
import type { Plan } from "../../plan/model.ts";
import { overridesFor } from "../../plan/render/override/select.ts";
import { replicaPolicyOf } from "../../plan/replicas.ts";
import { choosePolicies } from "../../plan/rollout/choose.ts";
import { hasManualStage, rankRolloutPolicies } from "../../plan/rollout/stages.ts";
import { fitsWildcard } from "../../plan/wildcard.ts";

/** Warnings about what a user wrote and an enforced policy, or a Manual stage, sets aside. */

const title = (object: KubeObject): string => describe(refOf(object));

function* byPlacement(hub: HubSnapshot, template: Template, plan: Plan): Generator<string> {
  const policy = plan.match?.policy;
  if (!policy || !isEnforced(policy)) return;
  const why = `${title(policy)} is enforced`;
  const divider = replicaPolicyOf(hub, template);
  if (divider) yield `${title(divider)} does not apply: ${why}.`;
  if (manifestOf(template).metadata.annotations?.[Annotation.conflictResolution])
    yield `The annotation ${Annotation.conflictResolution} does not apply: ${why}.`;
  for (const { key, clusters } of usersOf(hub, template, hub.bindingOf(template.identity)).filter(isPlacedByTenant)) {
    const lacking = plan.action === "sync" ? clusters.filter((name) => !plan.works.has(name)) : [];
    if (lacking.length > 0) yield `${key} needs it in ${lacking.length} more of its clusters, but ${why}.`;
  }
}

function* byOverrides(hub: HubSnapshot, template: Template): Generator<string> {
  const overrides = overridesFor(hub, template);
  if (!overrides.some(({ metadata }) => metadata.namespace)) return;
  for (const policy of overrides.filter(isEnforced))
    yield `${title(policy)} is enforced, so it is applied after the namespace's own overrides.`;
}

function* byStages(hub: HubSnapshot, template: Template): Generator<string> {
  const policy = choosePolicies(hub, template)?.policy;
  if (!policy || !(isEnforced(policy) || hasManualStage(policy))) return;
  const policies = hub.rollouts?.policiesIn(template.metadata.namespace) ?? [];
  const selecting = rankRolloutPolicies(template, policies, fitsWildcard(hub, template));
  if (!selecting.includes(policy))
    yield `${title(policy)} does not select it, but its Manual stage holds: it selected it before, or a workload that reads it.`;
  const why = isEnforced(policy) ? "is enforced" : "has a Manual stage";
  for (const other of selecting.filter((each) => each !== policy && each.metadata.namespace))
    yield `${title(other)} is not followed: ${title(policy)} ${why}.`;
}

export function* overruled(hub: HubSnapshot, template: Template, plan: Plan): Generator<string> {
  yield* byPlacement(hub, template, plan);
  yield* byOverrides(hub, template);
  yield* byStages(hub, template);
}
