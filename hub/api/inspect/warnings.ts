import { CLUSTER_OVERRIDE_POLICIES, OVERRIDE_POLICIES } from "../../../kube/api/override-policy.ts";
import type { ClusterAffinity } from "../../../kube/api/placement.ts";
import type { PropagationPolicy, ResourceSelector } from "../../../kube/api/propagation-policy.ts";
import { unlessFailing } from "../../../kube/kinds/failure.ts";
import { describeOrigin } from "../../../kube/kinds/layers.ts";
import { describe, groupKind, identityOf, type ObjectName, type ObjectRef, refOf } from "../../../kube/meta/objects.ts";
import { affinityCheck } from "../../model/affinity.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import { unreadableRules } from "../../plan/failover/state.ts";
import { stuckWarnings } from "../../plan/failover/unschedulable.ts";
import { selects } from "../../plan/match.ts";
import type { Plan } from "../../plan/model.ts";
import { missingClass } from "../../plan/priority.ts";
import type { Effect } from "../../plan/render/override/apply.ts";
import { overridesFor, rulesIn } from "../../plan/render/override/select.ts";
import { choosePolicies } from "../../plan/rollout/choose.ts";
import { unknownClusters } from "../../plan/schedule/affinity.ts";
import { peerWarnings } from "../../plan/schedule/peers.ts";
import { fitsWildcard, isWildcard, whyLeftOut } from "../../plan/wildcard.ts";
import { failoverNotes } from "./failover.ts";
import { overruled } from "./overruled.ts";
import { idleVariables } from "./variables.ts";

/** What a user wrote that has no effect. It blocks nothing and may be meant, but is usually a slip. */

const MAX_WARNINGS = 20;
const MAX_NAMED = 10;

/** By cluster. */
export type Effects = ReadonlyMap<string, readonly Effect[]>;

export function overrideRef(policy: ObjectName): ObjectRef {
  const { apiVersion, kind } = policy.namespace ? OVERRIDE_POLICIES : CLUSTER_OVERRIDE_POLICIES;
  return { apiVersion, kind, namespace: policy.namespace, name: policy.name };
}

/** Why a selector that is right in kind or in name still does not select the template. */
export function nearMiss(hub: HubSnapshot, selector: ResourceSelector, template: Template): string | undefined {
  const { name, namespace } = template.metadata;
  if (isWildcard(selector)) {
    const why = whyLeftOut(hub, template);
    if (why) return namespace && selects(selector, template, true) ? `a wildcard leaves it out: ${why}` : undefined;
  } else if (groupKind(selector) !== groupKind(template)) {
    const isMeant = selector.kind.toLowerCase() === template.kind.toLowerCase();
    const actual = `${template.kind} in ${template.apiVersion}`;
    return isMeant ? `it selects ${selector.kind} in ${selector.apiVersion}, not ${actual}` : undefined;
  }
  if (selector.namespace && selector.namespace !== namespace) {
    return selector.name === name ? `it selects the namespace ${selector.namespace}` : undefined;
  }
  return selector.name ? `it selects the name ${selector.name}` : "its labelSelector does not match";
}

function* idleOverriders(effects: Effects): Generator<string> {
  const idle = new Map<string, string[]>();
  for (const [list, alike] of Map.groupBy(effects, ([, each]) => each)) {
    for (const { rule, overrider } of list.filter(({ changed }) => !changed)) {
      const what = `${describe(overrideRef(rule.policy))}: ${rule.path}.overriders.${overrider}`;
      const clusters = idle.get(what) ?? [];
      for (const [cluster] of alike.slice(0, MAX_NAMED + 1 - clusters.length)) clusters.push(cluster);
      idle.set(what, clusters);
    }
  }
  for (const [what, clusters] of idle) {
    const others = clusters.length > MAX_NAMED ? " and others" : "";
    yield `${what} changed nothing in ${clusters.slice(0, MAX_NAMED).sort().join(", ")}${others}.`;
  }
}

function fitsNoCluster(hub: HubSnapshot, affinity: ClusterAffinity | undefined): boolean {
  return affinity !== undefined && hub.clusters().every(affinityCheck(affinity));
}

/** Whether the selector names an object in the template's namespace that has a binding, and so is no typo. */
function namesPlaced(hub: HubSnapshot, { apiVersion, kind, name }: ResourceSelector, template: Template): boolean {
  const { namespace } = template.metadata;
  return Boolean(name && hub.bindingOf(identityOf({ apiVersion, kind, namespace, name })));
}

function* idleOverrideSelectors(hub: HubSnapshot, template: Template): Generator<string> {
  for (const policy of overridesFor(hub, template)) {
    for (const { path, targetCluster } of rulesIn(policy)) {
      if (fitsNoCluster(hub, targetCluster))
        yield `${describe(overrideRef(policy.metadata))}: ${path}.targetCluster matches no cluster.`;
    }
  }
  for (const { metadata, spec } of hub.overrides(template.metadata.namespace)) {
    const selectors = spec.resourceSelectors ?? [];
    if (selectors.some((selector) => selects(selector, template, fitsWildcard(hub, template)))) continue;
    const [why] = selectors.flatMap((selector) => {
      const isForAnother = selector.name !== template.metadata.name && namesPlaced(hub, selector, template);
      return (!isForAnother && nearMiss(hub, selector, template)) || [];
    });
    if (why) yield `${describe(overrideRef(metadata))} does not apply: ${why}.`;
  }
}

function* idlePolicySelectors(hub: HubSnapshot, template: Template, policy: PropagationPolicy): Generator<string> {
  const unknown = unknownClusters(policy, (name) => hub.cluster(name) !== undefined);
  if (unknown) yield unknown;
  const absent = missingClass(hub, policy);
  if (absent) yield `${describe(refOf(policy))}: the PriorityClass ${absent} does not exist on the hub.`;
  const { placement = {}, resourceSelectors } = policy.spec;
  const title = describe(refOf(policy));
  const weights = placement.replicaScheduling?.weightPreference?.staticWeightList ?? [];
  const affinities = [
    { path: "clusterAffinity", affinity: placement.clusterAffinity },
    ...(placement.clusterAffinities ?? []).map((affinity, at) => ({ path: `clusterAffinities[${at}]`, affinity })),
    ...(placement.clusterAffinities ?? []).flatMap(({ overflowAffinities = [] }, group) =>
      overflowAffinities.map((affinity, at) => ({
        path: `clusterAffinities[${group}].overflowAffinities[${at}]`,
        affinity,
      })),
    ),
    ...weights.map(({ targetCluster }, at) => ({ path: `staticWeightList[${at}]`, affinity: targetCluster })),
  ];
  for (const { path, affinity } of affinities) {
    if (fitsNoCluster(hub, affinity)) yield `${title}: its ${path} matches no cluster.`;
  }
  for (const [at, selector] of resourceSelectors.entries()) {
    // The caller may know only of the template's own namespace.
    const namespace = policy.metadata.namespace ?? selector.namespace;
    const isJudged = selector.name && !isWildcard(selector) && namespace && namespace === template.metadata.namespace;
    if (isJudged && !selects(selector, template) && !namesPlaced(hub, selector, template)) {
      const wanted = `${selector.kind} ${selector.name} in ${selector.apiVersion}`;
      yield `${title}: spec.resourceSelectors[${at}] matches nothing that is placed (${wanted}).`;
    }
  }
}

/** A stage with no cluster is passed over, so a slip in one takes the canary away. */
function* idleStages(hub: HubSnapshot, template: Template): Generator<string> {
  const policy = choosePolicies(hub, template)?.policy;
  if (!policy) return;
  for (const { name, clusters } of policy.spec.stages) {
    const stage = `${describe(refOf(policy))}: the stage ${name}`;
    const unknown = clusters?.clusterNames?.filter((each) => !hub.cluster(each)).slice(0, MAX_NAMED) ?? [];
    if (fitsNoCluster(hub, clusters)) yield `${stage} matches no cluster, and is passed over.`;
    else if (unknown.length > 0) yield `${stage} names ${unknown.join(", ")}, under which no cluster has joined.`;
  }
}

/** A misspelt path compiles, and then the workload seems to need nothing. */
function* idleRulePaths(hub: HubSnapshot, template: Template): Generator<string> {
  const { origins, podSpecs, components } = hub.interpreter.rulesOf(template);
  if (origins?.podSpecs?.type !== "rule") return;
  const manifest = manifestOf(template);
  const found = unlessFailing(() => [...(podSpecs?.(manifest) ?? []), ...(components?.(manifest) ?? [])]);
  if (found?.length === 0) yield `${describeOrigin(origins.podSpecs)} finds no pod template in it.`;
}

export function warningsFor(hub: HubSnapshot, template: Template, plan: Plan, effects: Effects): string[] {
  function* all(): Generator<string> {
    if (plan.match) yield* idlePolicySelectors(hub, template, plan.match.policy);
    if (plan.binding) yield* peerWarnings(hub, template, plan.binding.spec);
    yield* overruled(hub, template, plan);
    if (plan.binding) yield* unreadableRules(plan.binding.spec);
    if (plan.match && plan.binding) yield* stuckWarnings(hub, template, plan.match.policy, plan.binding.spec);
    yield* failoverNotes(hub.bindingOf(template.identity));
    yield* idleStages(hub, template);
    yield* idleRulePaths(hub, template);
    yield* idleOverriders(effects);
    if (effects.size > 0) yield* idleVariables(hub, template);
    if (effects.size > 0) yield* idleOverrideSelectors(hub, template);
  }
  const warnings = [...all().take(MAX_WARNINGS + 1)];
  return warnings.length > MAX_WARNINGS ? warnings.with(-1, "There are more warnings.") : warnings;
}
