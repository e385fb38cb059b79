import { clusterOfNamespace, HUB_NAMESPACE } from "../../kube/api/keys.ts";
import type { PropagationPolicy, ResourceSelector } from "../../kube/api/propagation-policy.ts";
import { isOurKind } from "../../kube/kinds/custom-resource-definition.ts";
import { compareText, describe, groupKind, keyOf, refOf } from "../../kube/meta/objects.ts";
import type { Discovery } from "../../kube/runtime/discovery.ts";
import { isReserved, isSystemNamespace, type Template } from "../model/template.ts";
import { selects, specificity } from "./match.ts";
import type { Plan } from "./model.ts";
import { fitsWildcard, type WildcardScope } from "./wildcard.ts";

/** The warnings for what a policy selects in vain. Without them, half of an application would stay behind unnoticed. */

export const NEVER_PROPAGATED = "NeverPropagated";

export interface InVain {
  readonly message: string;
  /** The object is the hub's own, and a broad selector merely swept it up. It gets no event, and no line in a diff. */
  readonly isIncidental: boolean;
}

const MAX_NAMED = 3;

/** Whether Kubernetes or Towline made it, rather than a user. */
function isHubsOwn({ interpreter }: WildcardScope, template: Template): boolean {
  const { namespace, labels } = template.metadata;
  const rules = interpreter.rulesOf(template);
  return (
    template.madeBy !== undefined ||
    namespace === HUB_NAMESPACE ||
    clusterOfNamespace(namespace) !== undefined ||
    isOurKind(groupKind(template)) ||
    labels?.["kubernetes.io/bootstrapping"] === "rbac-defaults" ||
    Boolean(rules.isNamespace || rules.isReserved?.(template.metadata))
  );
}

function whyReserved(template: Template): string {
  const { namespace = "" } = template.metadata;
  return isSystemNamespace(namespace)
    ? `the namespace ${namespace} is reserved. Deliver it in a ClusterBundle`
    : "it belongs to the hub, or every cluster has its own";
}

/** Why a template goes nowhere although one of `policies` selects it. They are those of `Catalog.policiesAimedAt`. */
export function selectedInVain(
  hub: WildcardScope,
  template: Template,
  plan: Plan,
  policies: () => readonly PropagationPolicy[],
): InVain | undefined {
  if (plan.action !== "hold" || plan.match) return undefined;
  const reserved = isReserved(hub.interpreter, template);
  const { namespace } = template.metadata;
  if (!reserved && (namespace || plan.reason !== "NoPolicy" || plan.binding)) return undefined;

  const isWild = fitsWildcard(hub, template);
  const [closest] = policies()
    .filter(({ metadata }) => !metadata.deletionTimestamp && (reserved || metadata.namespace))
    .flatMap((policy) =>
      policy.spec.resourceSelectors
        .filter((selector) => selects(selector, template, isWild))
        .map((selector) => ({ policy, selector })),
    )
    .sort(
      (a, b) =>
        specificity(b.selector) - specificity(a.selector) ||
        compareText(keyOf(a.policy.metadata), keyOf(b.policy.metadata)),
    );
  if (!closest) return undefined;
  const why = reserved
    ? whyReserved(template)
    : "a namespaced policy cannot reach a cluster-scoped object. Use a ClusterPropagationPolicy";
  return {
    message: `${describe(refOf(closest.policy))} selects it, but it is never propagated: ${why}.`,
    isIncidental: !closest.selector.name && isHubsOwn(hub, template),
  };
}

/** Names the selectors of a policy that can never place anything, whichever objects exist. */
export function vainSelectors(
  { metadata, spec }: PropagationPolicy,
  discovery: Pick<Discovery, "versionsOf">,
): string | undefined {
  const whyVain = (selector: ResourceSelector): string | undefined => {
    const namespace = metadata.namespace ?? selector.namespace ?? "";
    if (isOurKind(groupKind(selector)) && !selector.kind.endsWith("Bundle"))
      return `a ${selector.kind} stays on the hub`;
    const isClusterScoped = discovery.versionsOf(groupKind(selector))[0]?.namespaced === false;
    // A Namespace goes to every cluster by itself.
    if (groupKind(selector) === "Namespace") return undefined;
    if (metadata.namespace && isClusterScoped) return `${selector.kind} is cluster-scoped`;
    if (selector.namespace && selector.namespace !== namespace) return "it names another namespace than the policy's";
    return isSystemNamespace(namespace) ? `the namespace ${namespace} is reserved` : undefined;
  };
  const found = spec.resourceSelectors.flatMap((selector, at) => {
    const why = whyVain(selector);
    return why ? `spec.resourceSelectors[${at}] propagates nothing: ${why}.` : [];
  });
  const more = found.length > MAX_NAMED ? [`Nor do ${found.length - MAX_NAMED} more.`] : [];
  return [...found.slice(0, MAX_NAMED), ...more].join(" ") || undefined;
}
