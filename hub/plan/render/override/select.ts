import type { OverridePolicy, Overriders } from "../../../../kube/api/override-policy.ts";
import { compareText, type KubeObject, type ObjectName } from "../../../../kube/meta/objects.ts";
import type { HubSnapshot } from "../../../model/snapshot.ts";
import { selects, specificity } from "../../match.ts";
import { fitsWildcard } from "../../wildcard.ts";

export interface OverrideRule {
  /** Names the policy and the rule's place in it. It stays the same when the policy is edited. */
  readonly id: string;
  /** A ClusterOverridePolicy has no namespace. */
  readonly policy: ObjectName;
  /** Its path in the policy, as in `spec.overrideRules[0]`. */
  readonly path: string;
  readonly overriders: Overriders;
  /** Its policy asks for the cluster variables in its values to be replaced. */
  readonly substitutes?: boolean;
}

/** A policy's rules. One in the older form has a single rule, in its spec. */
export function rulesIn({
  spec,
}: OverridePolicy): (Pick<typeof spec, "targetCluster" | "overriders"> & { path: string })[] {
  if (!spec.overrideRules?.length) return [{ ...spec, path: "spec" }];
  return spec.overrideRules.map((rule, index) => ({ ...rule, path: `spec.overrideRules[${index}]` }));
}

/** How closely the policy names the template, or 0 where it does not reach it. */
function closeness({ metadata, spec }: OverridePolicy, template: KubeObject, isWild: boolean): number {
  if (metadata.namespace && metadata.namespace !== template.metadata.namespace) return 0;
  if (!spec.resourceSelectors?.length) return 1;
  return Math.max(
    0,
    ...spec.resourceSelectors.filter((selector) => selects(selector, template, isWild)).map(specificity),
  );
}

/**
 * The policies that match a template, in the order to apply them, so that the last has the final word: cluster-scoped
 * before namespaced, then general before specific, then by name.
 */
export function selectOverrides(
  template: KubeObject,
  policies: readonly OverridePolicy[],
  isWild = false,
): OverridePolicy[] {
  return policies
    .map((policy) => ({ policy, scope: policy.metadata.namespace ? 1 : 0, rank: closeness(policy, template, isWild) }))
    .filter(({ policy, rank }) => rank > 0 && !policy.metadata.deletionTimestamp)
    .sort((a, b) => a.scope - b.scope || a.rank - b.rank || compareText(a.policy.metadata.name, b.policy.metadata.name))
    .map(({ policy }) => policy);
}

/**
 * The override policies that apply to a template. Any editor may write a namespaced one without selectors, so it
 * reaches only the kinds that an editor can write. Naming another kind takes a further right, at admission.
 */
export function overridesFor(
  hub: Pick<HubSnapshot, "overrides" | "isEditable" | "interpreter">,
  template: KubeObject,
): OverridePolicy[] {
  const policies = hub.overrides(template.metadata.namespace);
  return selectOverrides(template, policies, policies.length > 0 && fitsWildcard(hub, template)).filter(
    ({ metadata, spec }) => !metadata.namespace || spec.resourceSelectors?.length || hub.isEditable(template),
  );
}
