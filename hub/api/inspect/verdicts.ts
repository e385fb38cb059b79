import type { Binding } from "../../../kube/api/binding.ts";
import { isEnforced } from "../../../kube/api/enforce.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { MULTI_CLUSTER_SERVICES } from "../../../kube/api/multi-cluster-service.ts";
import type { PropagationPolicy } from "../../../kube/api/propagation-policy.ts";
import { followedPolicy } from "../../../kube/api/rollout.ts";
import { ownerOf } from "../../../kube/api/scheduling.ts";
import { manifestIn } from "../../../kube/api/work.ts";
import { compareText, identityOf, keyOf, nameOfKey, refOf } from "../../../kube/meta/objects.ts";
import type { ClusterVerdict, OverrideReach, Verdict } from "../../../proto/towline/v1/inspect.ts";
import { tierFinder } from "../../model/affinity.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import { type User, usersOf } from "../../plan/dependencies.ts";
import { type Match, matchesOf, specificity } from "../../plan/match.ts";
import type { Plan, Sync } from "../../plan/model.ts";
import { schedulePriorityOf } from "../../plan/priority.ts";
import { isQuotaReason } from "../../plan/quota/limits.ts";
import type { Effect } from "../../plan/render/override/apply.ts";
import { replicasOf } from "../../plan/replicas.ts";
import { stagesOf } from "../../plan/rollout/stages.ts";
import { modeOf } from "../../plan/schedule/model.ts";
import { placeRefusal } from "../../plan/tenancy/bounds.ts";
import { namedBy } from "../../plan/tenancy/confine.ts";
import { fitsWildcard, isWildcard } from "../../plan/wildcard.ts";
import { refView, revisionFinder } from "../status/parts.ts";
import { variableLister } from "./variables.ts";
import { type Effects, nearMiss, overrideRef } from "./warnings.ts";

const MAX_NEAR_MISSES = 10;
/** An answer has these for every cluster: so many overrides, and so many manifests of each. */
const MAX_REACHES = 10;
const MAX_REACHED = 5;

function how({ selector }: Match): string {
  const narrowed = selector.name ? "name" : selector.labelSelector && "labels";
  if (isWildcard(selector)) return narrowed ? `a wildcard and ${narrowed}` : "a wildcard";
  return narrowed ?? "kind";
}

function whyOutranked(loser: Match, winner: Match, owner: string | undefined, isBetter: boolean): string {
  const [{ metadata, spec }, won] = [loser.policy, winner.policy];
  const { name } = won.metadata;
  if (isEnforced(won) && !isEnforced(loser.policy))
    return `${name} is enforced, which outranks every policy that is not`;
  if (won.kind === MULTI_CLUSTER_SERVICES.kind) return `the MultiClusterService ${name} places its Service itself`;
  if (isBetter && keyOf(won.metadata) === owner) return `${name} placed it first, and this one does not preempt it`;
  if (won.metadata.namespace && !metadata.namespace)
    return `${name} is namespaced, which outranks a cluster-wide policy`;
  if ((won.spec.priority ?? 0) !== (spec.priority ?? 0)) {
    return `its priority ${spec.priority ?? 0} is below the ${won.spec.priority ?? 0} of ${name}`;
  }
  return specificity(winner.selector) > specificity(loser.selector)
    ? `${name} selects it more closely, by ${how(winner)}`
    : `${name} is as close, and comes first by name`;
}

/** The policy that places the template, then those that lost to it; or, where none matches, those that nearly do. */
export function policyVerdicts(
  hub: HubSnapshot,
  template: Template,
  policies: readonly PropagationPolicy[],
  chosen: Match | undefined,
  binding: Binding | undefined,
): Verdict[] {
  const verdict = (policy: PropagationPolicy, why: string): Verdict => ({
    policy: refView(refOf(policy)),
    chosen: policy === chosen?.policy,
    why,
  });
  if (!chosen) {
    return policies
      .toSorted((a, b) => compareText(keyOf(a.metadata), keyOf(b.metadata)))
      .flatMap((policy) => {
        const [why] = policy.spec.resourceSelectors.flatMap((selector) => nearMiss(hub, selector, template) ?? []);
        return why ? verdict(policy, why) : [];
      })
      .slice(0, MAX_NEAR_MISSES);
  }
  const matches = matchesOf(template, policies, fitsWildcard(hub, template));
  const rank = matches.findIndex(({ policy }) => policy === chosen.policy);
  const owner = binding && ownerOf(binding);
  const priority = schedulePriorityOf(hub, chosen.policy, binding)?.priority;
  const ranked = priority === undefined ? "" : `, with the schedule priority ${priority}`;
  return [
    verdict(
      chosen.policy,
      `it ${isEnforced(chosen.policy) ? "is enforced, and " : ""}selects the object by ${how(chosen)}${ranked}`,
    ),
    ...matches.flatMap((match, at) =>
      at === rank ? [] : verdict(match.policy, whyOutranked(match, chosen, owner, at < rank)),
    ),
  ];
}

const SHARES = {
  Duplicated: "gets a full copy",
  Static: "gets its share by static weight",
  Dynamic: "gets its share by free capacity",
  Aggregated: "takes replicas that are packed into few clusters",
};

function whyChosen(hub: HubSnapshot, { binding, conditions }: Plan, cluster: string, users: readonly User[]): string {
  if (!binding) return "every cluster gets the hub's namespaces";
  const { clusters, placement = {}, replicas } = binding.spec;
  if (!clusters?.some(({ name }) => name === cluster)) {
    const there = users.filter((user) => user.clusters.includes(cluster));
    return `it is needed there by ${there.map(({ key }) => nameOfKey(key).name).join(", ")}`;
  }
  const scheduled = conditions.find(({ type }) => type === "Scheduled");
  if (!scheduled) return "the binding names it";
  if (scheduled.status !== "True" && !isQuotaReason(scheduled.reason)) return "it keeps the last placement";
  const group = binding.annotations[Annotation.affinity];
  const terms = placement.clusterAffinities?.find(({ affinityName }) => affinityName === group);
  const traits = terms?.overflowAffinities && hub.cluster(cluster);
  const overflow = traits && terms.overflowAffinities?.[tierFinder(terms)(traits) - 1];
  const within = overflow ? `${overflow.affinityName}, an overflow of the affinity group` : "the affinity group";
  const fits = group ? `it fits ${within} ${group}` : "it fits the placement";
  return replicas === undefined ? fits : `${fits}, and ${SHARES[modeOf(placement)]}`;
}

/** Each cluster's stage and revision. Empty without a rollout. */
function staging(hub: HubSnapshot, template: Template, plan: Sync): Map<string, { stage: string; revision: number }> {
  const status = plan.rollout?.record?.status;
  const policies = hub.rollouts?.policiesIn(template.metadata.namespace);
  const policy = status && followedPolicy(policies ?? [], status);
  if (!status || !policy) return new Map();
  const fleet = new Map(hub.clusters().map((each) => [each.metadata.name, each]));
  const revisionOf = revisionFinder(status);
  return new Map(
    stagesOf(policy, [...plan.works.keys()], fleet).flatMap(({ name: stage, clusters }) =>
      clusters.map((cluster) => [cluster, { stage, revision: revisionOf(cluster) }]),
    ),
  );
}

/** Which of a Bundle's manifests each override changed. */
function reachesOf(effects: readonly Effect[]): OverrideReach[] {
  const byPolicy = Map.groupBy(
    effects.filter(({ manifests }) => manifests?.length),
    ({ rule }) => keyOf(rule.policy),
  );
  return [...byPolicy].slice(0, MAX_REACHES).map(([key, own]) => {
    const changed = new Map(own.flatMap(({ manifests = [] }) => manifests).map((ref) => [identityOf(ref), ref]));
    const manifests = [...changed.values().take(MAX_REACHED).map(refView)];
    return { policy: refView(overrideRef(nameOfKey(key))), manifests, count: changed.size };
  });
}

/** Every cluster that the template's Tenants allow, or that it names or is in: the chosen ones first. */
export function clusterVerdicts(hub: HubSnapshot, template: Template, plan: Plan, effects: Effects): ClusterVerdict[] {
  const targets = new Map(plan.binding?.spec.clusters?.map((target) => [target.name, target]));
  const isChosen = (name: string): boolean =>
    !plan.refused?.has(name) && (targets.has(name) || (plan.action === "sync" && plan.works.has(name)));
  const tenancy = hub.tenancyOf(template.metadata.namespace);
  const known = namedBy(plan.binding?.spec).union(new Set(hub.worksOf(template.identity).keys()));
  const shown = hub.clusters().filter(({ metadata: { name } }) => known.has(name) || !placeRefusal(hub, tenancy, name));
  const overrides = new Map(
    Array.from(new Set(effects.values()), (list) => {
      const policies = new Set(list.flatMap(({ rule, changed }) => (changed ? rule.policy : [])));
      return [list, Array.from(policies, (policy) => refView(overrideRef(policy)))];
    }),
  );
  const reaches = new Map(Array.from(new Set(effects.values()), (list) => [list, reachesOf(list)]));
  const staged = plan.action === "sync" ? staging(hub, template, plan) : undefined;
  const variablesIn = variableLister(hub, template);
  const users = usersOf(hub, template, hub.bindingOf(template.identity));
  const verdicts = shown.map((each): ClusterVerdict => {
    const cluster = each.metadata.name;
    const rendering = plan.action === "sync" ? plan.works.get(cluster) : undefined;
    const target = targets.get(cluster);
    if (!isChosen(cluster)) {
      return {
        cluster,
        chosen: false,
        why: plan.refused?.get(cluster)?.message ?? plan.passedOver?.get(cluster) ?? "nothing places it there",
        overrides: [],
        variables: [],
        reaches: [],
      };
    }
    const manifest = rendering && "spec" in rendering ? manifestIn(rendering.spec, template.identity) : undefined;
    return {
      cluster,
      chosen: true,
      why: whyChosen(hub, plan, cluster, users),
      replicas: manifest ? replicasOf(manifest, hub.interpreter.rulesOf(template)) : target?.replicas,
      overrides: overrides.get(effects.get(cluster) ?? []) ?? [],
      variables: variablesIn(cluster),
      reaches: reaches.get(effects.get(cluster) ?? []) ?? [],
      ...staged?.get(cluster),
    };
  });
  return verdicts.sort((a, b) => Number(b.chosen) - Number(a.chosen) || compareText(a.cluster, b.cluster));
}
