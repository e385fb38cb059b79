import { isEnforced } from "../../kube/api/enforce.ts";
import type { PropagationPolicy, ResourceSelector } from "../../kube/api/propagation-policy.ts";
import { compareText, groupKind, type KubeObject, keyOf, type ObjectName } from "../../kube/meta/objects.ts";
import { matchesLabels } from "../../kube/meta/selectors.ts";
import { isWildcard } from "./wildcard.ts";

export interface Match {
  readonly policy: PropagationPolicy;
  /** The policy's most specific selector that fits. Its version is the one that members get. */
  readonly selector: ResourceSelector;
}

/** The version that members get. A wildcard names none, so the template stays in the one that it was first placed in. */
export function versionIn(match: Match | undefined): string | undefined {
  return match && !isWildcard(match.selector) ? match.selector.apiVersion : undefined;
}

/**
 * Karmada's implicit priority: a name beats labels, and labels beat a bare kind. Wildcards come below all three, in the
 * same order. Bindings store these numbers.
 */
export function specificity(selector: ResourceSelector): number {
  const closeness = selector.name ? 3 : selector.labelSelector ? 2 : 1;
  return isWildcard(selector) ? closeness / 4 : closeness;
}

/** `isWild`, here and below, is what `fitsWildcard` says of the template. */
export function selects(selector: ResourceSelector, template: KubeObject, isWild = false): boolean {
  const { name, namespace, labels } = template.metadata;
  // Every template meets every policy of its namespace, so the cheapest test comes first.
  if (selector.name && selector.name !== name) return false;
  const isOfKind = selector.kind === template.kind && groupKind(selector) === groupKind(template);
  if (!isOfKind && !(isWild && isWildcard(selector))) return false;
  if (selector.namespace && selector.namespace !== namespace) return false;
  return Boolean(selector.name) || matchesLabels(selector.labelSelector, labels);
}

/** A namespaced policy reaches only its own namespace, whatever its selectors say. */
export function matchOf(policy: PropagationPolicy, template: KubeObject, isWild = false): Match | undefined {
  const { namespace, deletionTimestamp } = policy.metadata;
  if (deletionTimestamp || (namespace && namespace !== template.metadata.namespace)) return undefined;
  const fitting = policy.spec.resourceSelectors.filter((selector) => selects(selector, template, isWild));
  const [selector] = fitting.sort((a, b) => specificity(b) - specificity(a));
  return selector && { policy, selector };
}

/** All that decides between two policies that select one template. */
export interface Rank extends ObjectName {
  readonly isEnforced: boolean;
  readonly priority: number;
  readonly specificity: number;
}

export function rankOf({ policy, selector }: Match): Rank {
  const { namespace, name } = policy.metadata;
  return {
    namespace,
    name,
    isEnforced: isEnforced(policy),
    priority: policy.spec.priority ?? 0,
    specificity: specificity(selector),
  };
}

/** Positive where `a` is of higher rank: enforced, then namespaced, then cluster-wide. Within those, priority decides. */
function rankOver(a: Rank, b: Rank): number {
  const tier = ({ isEnforced, namespace }: Rank): number => (isEnforced ? 2 : namespace ? 1 : 0);
  return tier(a) - tier(b) || a.priority - b.priority;
}

/** Negative where `a` wins. */
export function byPrecedence(a: Rank, b: Rank): number {
  return rankOver(b, a) || b.specificity - a.specificity || compareText(a.name, b.name);
}

/** Every policy that selects the template, the best first. */
export function matchesOf(template: KubeObject, policies: readonly PropagationPolicy[], isWild = false): Match[] {
  return policies
    .flatMap((policy) => matchOf(policy, template, isWild) ?? [])
    .sort((a, b) => byPrecedence(rankOf(a), rankOf(b)));
}

/**
 * The policy that places a template. Its present owner, given by key, keeps it for as long as it matches, unless a
 * policy of higher rank preempts, as an enforced one always does of the others. A wildcard only stands in, and gives
 * way to a better policy that names the kind.
 */
export function choosePolicy(
  template: KubeObject,
  policies: readonly PropagationPolicy[],
  owner: string | undefined,
  isWild = false,
): Match | undefined {
  const matches = matchesOf(template, policies, isWild);
  const held = matches.find(({ policy }) => keyOf(policy.metadata) === owner);
  if (!held || (matches[0] && isEnforced(matches[0].policy) && !isEnforced(held.policy))) return matches[0];
  const heir = isWildcard(held.selector) && matches.find((match) => match === held || !isWildcard(match.selector));
  if (heir && heir !== held) return heir;
  return (
    matches.find((match) => match.policy.spec.preemption === "Always" && rankOver(rankOf(match), rankOf(held)) > 0) ??
    held
  );
}
