import { keyOf } from "../../../kube/meta/objects.ts";
import { changedKey } from "../../../kube/runtime/cache.ts";
import { matchesOf } from "../../plan/match.ts";
import { schedulePriorityOf } from "../../plan/priority.ts";
import { fitsWildcard } from "../../plan/wildcard.ts";
import type { Ports } from "./propagator.ts";

/** Gives each template's `schedulePriority` for the queue, or undefined while no policy on the hub has one. */
export function rankTemplates({ client, catalog, templates }: Ports): (identity: string) => number | undefined {
  const ranking = new Set<string>();
  catalog.propagationPolicies.subscribe((after, before) => {
    if (after?.spec.schedulePriority) ranking.add(keyOf(after.metadata));
    else ranking.delete(changedKey(after, before));
  }, client.signal);

  return (identity) => {
    if (ranking.size === 0) return undefined;
    const binding = catalog.bindingOf(identity);
    if (binding?.spec.clusters) return binding.spec.schedulePriority?.priority ?? 0;
    // What has yet to be placed goes by the policy that is about to place it.
    const template = templates.get(identity);
    const policies = template ? catalog.policies(template.metadata.namespace) : [];
    if (!template || !policies.some(({ spec }) => spec.schedulePriority)) return 0;
    const [best] = matchesOf(template, policies, fitsWildcard(catalog, template));
    return (best && schedulePriorityOf(catalog, best.policy, binding)?.priority) ?? 0;
  };
}
