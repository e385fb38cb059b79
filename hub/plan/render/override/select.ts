import { isEnforced } from "../../../../kube/api/enforce.ts";
import type { OverridePolicy, Overriders } from "../../../../kube/api/override-policy.ts";
import { compareText, type KubeObject, keyOf, type ObjectName } from "../../../../kube/meta/objects.ts";
import { isBundle } from "../../../model/bundle.ts";
import type { HubSnapshot } from "../../../model/snapshot.ts";
import type { Template } from "../../../model/template.ts";
import { openBundle } from "../../bundle/contents.ts";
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
 * The policies that match a template, in the order to apply them, so that the last has the final word: cluster-scoped,
 * namespaced and then enforced ones. Among those, general goes before specific, and then the name decides.
 */
export function selectOverrides(
  template: KubeObject,
  policies: readonly OverridePolicy[],
  isWild = false,
): OverridePolicy[] {
  return policies
    .map((policy) => ({
      policy,
      scope: isEnforced(policy) ? 2 : policy.metadata.namespace ? 1 : 0,
      rank: closeness(policy, template, isWild),
    }))
    .filter(({ policy, rank }) => rank > 0 && !policy.metadata.deletionTimestamp)
    .sort((a, b) => a.scope - b.scope || a.rank - b.rank || compareText(a.policy.metadata.name, b.policy.metadata.name))
    .map(({ policy }) => policy);
}

type Scope = Pick<HubSnapshot, "isEditable" | "interpreter">;

/**
 * Any editor may write a namespaced policy without selectors, so it reaches only the kinds that an editor can write.
 * Naming another kind takes a further right, at admission.
 */
function reaching(hub: Scope, object: KubeObject, policies: readonly OverridePolicy[]): OverridePolicy[] {
  return selectOverrides(object, policies, policies.length > 0 && fitsWildcard(hub, object)).filter(
    ({ metadata, spec }) => !metadata.namespace || spec.resourceSelectors?.length || hub.isEditable(object),
  );
}

/**
 * Those of `policies` that apply to one manifest of a Bundle, which they see as though it were a template. One that
 * names the Bundle itself reaches its manifests as a policy without selectors would.
 */
export function overridesOfManifest(
  hub: Scope,
  bundle: KubeObject,
  manifest: KubeObject,
  policies: readonly OverridePolicy[],
): OverridePolicy[] {
  const inScope = policies.filter(
    ({ metadata }) => !metadata.namespace || metadata.namespace === bundle.metadata.namespace,
  );
  const widened = inScope.map((policy) => {
    const { resourceSelectors = [], ...spec } = policy.spec;
    const namesBundle = resourceSelectors.some((each) => each.kind === bundle.kind && selects(each, bundle));
    return namesBundle && reaching(hub, manifest, [policy]).length === 0 ? { ...policy, spec } : policy;
  });
  return reaching(hub, manifest, widened);
}

/** The override policies that apply to a template, or to any manifest of a Bundle. */
export function overridesFor(
  hub: Scope & Pick<HubSnapshot, "overrides" | "content">,
  template: Template,
  policies = hub.overrides(template.metadata.namespace),
): OverridePolicy[] {
  if (policies.length === 0 || !isBundle(template)) return reaching(hub, template, policies);
  const objects = openBundle(hub, template)?.objects ?? [];
  const byKind = Map.groupBy(objects, ({ kind }) => kind);
  // A policy that names other kinds alone is settled without looking at any manifest.
  const candidatesOf = ({ spec }: OverridePolicy): readonly KubeObject[] => {
    const kinds = [...new Set(spec.resourceSelectors?.map(({ kind }) => kind))];
    const isGeneral = kinds.length === 0 || kinds.includes("*") || kinds.includes(template.kind);
    return isGeneral ? objects : kinds.flatMap((kind) => byKind.get(kind) ?? []);
  };
  return policies
    .filter((policy) =>
      candidatesOf(policy).some((each) => overridesOfManifest(hub, template, each, [policy]).length > 0),
    )
    .sort((a, b) => compareText(keyOf(a.metadata), keyOf(b.metadata)));
}
