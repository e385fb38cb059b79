import type { PropagationPolicy, ResourceSelector } from "../../kube/api/propagation-policy.ts";
import { compareText, groupKind, type KubeObject, keyOf } from "../../kube/objects.ts";
import { matchesLabels } from "../../kube/selectors.ts";

export interface Match {
  readonly policy: PropagationPolicy;
  /** The policy's most specific selector that fits. Its version is the one that members get. */
  readonly selector: ResourceSelector;
}

/** Karmada's implicit priority: a name beats labels, and labels beat a bare kind. */
function specificity({ name, labelSelector }: ResourceSelector): number {
  return name ? 3 : labelSelector ? 2 : 1;
}

export function selects(selector: ResourceSelector, template: KubeObject): boolean {
  const { name, namespace, labels } = template.metadata;
  if (selector.kind !== template.kind || groupKind(selector) !== groupKind(template)) return false;
  if (selector.namespace && selector.namespace !== namespace) return false;
  return selector.name ? selector.name === name : matchesLabels(selector.labelSelector, labels);
}

/** A namespaced policy reaches only its own namespace, whatever its selectors say. */
export function matchOf(policy: PropagationPolicy, template: KubeObject): Match | undefined {
  if (policy.metadata.deletionTimestamp || policy.metadata.namespace !== template.metadata.namespace) return undefined;
  const fitting = policy.spec.resourceSelectors.filter((selector) => selects(selector, template));
  const [selector] = fitting.sort((a, b) => specificity(b) - specificity(a));
  return selector && { policy, selector };
}

function byPrecedence(a: Match, b: Match): number {
  return (
    (b.policy.spec.priority ?? 0) - (a.policy.spec.priority ?? 0) ||
    specificity(b.selector) - specificity(a.selector) ||
    compareText(a.policy.metadata.name, b.policy.metadata.name)
  );
}

/** The policy that places a template. Its present owner, given by key, keeps it for as long as it matches. */
export function choosePolicy(
  template: KubeObject,
  policies: readonly PropagationPolicy[],
  owner: string | undefined,
): Match | undefined {
  const matches = policies.flatMap((policy) => matchOf(policy, template) ?? []).sort(byPrecedence);
  return matches.find(({ policy }) => keyOf(policy.metadata) === owner) ?? matches[0];
}
