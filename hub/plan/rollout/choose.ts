import { isEnforced } from "../../../kube/api/enforce.ts";
import { followedPolicy, type RolloutPolicy } from "../../../kube/api/rollout.ts";
import { keyOf, type StringMap } from "../../../kube/meta/objects.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import { bindingKeyOf, templateOf } from "../../model/work.ts";
import { fitsWildcard } from "../wildcard.ts";
import { hasManualStage, rankRolloutPolicies } from "./stages.ts";
import { isStageable } from "./versions.ts";

/**
 * Which policies govern a rollout. An editor may write labels and further policies, so neither of those may take a
 * workload, or its configuration, away from a Manual stage.
 */

export interface Choice {
  /** The one whose stages are followed. */
  readonly policy: RolloutPolicy;
  /** Those whose Manual stages hold, whichever is followed. */
  readonly gating: readonly RolloutPolicy[];
  /** The labels to remember: the last ones with which all of `gating` selected the template. */
  readonly labels: StringMap | undefined;
}

/** The policies with a Manual stage that govern the workloads which read this ConfigMap or Secret. */
function inheritedGates(hub: HubSnapshot, template: Template, isByItself: boolean): RolloutPolicy[] {
  if (!hub.interpreter.rulesOf(template).isConfig) return [];
  const keys = hub.worksUsing(template.identity).flatMap((work) => {
    const guard = hub.rollouts?.rolloutOf(templateOf(work) ?? "")?.status?.guard;
    // While a workload brings it, and it has no rollout of its own, it is part of that workload's revisions.
    const isApart = isByItself || !hub.binding(bindingKeyOf(work) ?? "")?.spec.propagateDeps;
    return guard?.stagesConfig && isApart ? guard.policies : [];
  });
  if (keys.length === 0 || !isStageable(hub.interpreter, template)) return [];
  const policies = hub.rollouts?.policiesIn(template.metadata.namespace) ?? [];
  return policies.filter((each) => keys.includes(keyOf(each.metadata)) && hasManualStage(each));
}

export function choosePolicies(hub: HubSnapshot, template: Template): Choice | undefined {
  const policies = hub.rollouts?.policiesIn(template.metadata.namespace) ?? [];
  if (policies.length === 0) return undefined;
  const status = hub.rollouts?.rolloutOf(template.identity)?.status;
  const guard = status?.guard;
  const isWild = fitsWildcard(hub, template);
  const selecting = rankRolloutPolicies(template, policies, isWild);

  const asBefore = { ...template, metadata: { ...template.metadata, labels: guard?.labels } };
  const left = (guard ? rankRolloutPolicies(asBefore, policies.filter(hasManualStage), isWild) : []).filter(
    (each) => !selecting.includes(each),
  );
  const inherited = inheritedGates(hub, template, selecting.length > 0 || guard !== undefined);
  const all = [...new Set([...selecting.filter(isEnforced), ...left, ...inherited, ...selecting])];
  const [best] = all;
  if (!best) return undefined;
  // An approval names a stage. A further policy of the namespace must not be able to give that name other clusters.
  const followed = status && followedPolicy(all.filter(hasManualStage), status);
  const policy = (best.metadata.namespace && followed) || best;
  const gating = all.filter((each) => hasManualStage(each) && !(isEnforced(policy) && each.metadata.namespace));
  return { policy, gating, labels: left.length > 0 ? guard?.labels : template.metadata.labels };
}
