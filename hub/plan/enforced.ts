import { isEnforced } from "../../kube/api/enforce.ts";
import type { PropagationPolicy } from "../../kube/api/propagation-policy.ts";
import { ownerOf } from "../../kube/api/scheduling.ts";
import { nameOfKey } from "../../kube/meta/objects.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import type { Template } from "../model/template.ts";
import type { User } from "./dependencies.ts";
import { matchesOf } from "./match.ts";
import { fitsWildcard } from "./wildcard.ts";

/** Under an enforced propagation policy, nothing that is written in the template's namespace changes where it goes. */

/** The best of the enforced policies that select the template. */
export function enforcerOf(hub: HubSnapshot, template: Template): PropagationPolicy | undefined {
  const enforced = hub.policies(undefined).filter(isEnforced);
  return enforced.length > 0 ? matchesOf(template, enforced, fitsWildcard(hub, template))[0]?.policy : undefined;
}

/** Whether a namespaced policy places the workload. */
export function isPlacedByTenant({ binding }: User): boolean {
  return Boolean(binding && nameOfKey(ownerOf(binding) ?? "").namespace);
}

/** Each user, with the clusters to which it may bring the template. */
export function asAllowed(hub: HubSnapshot, template: Template, users: readonly User[]): readonly User[] {
  if (users.length === 0 || !enforcerOf(hub, template)) return users;
  return users.map((user) => (isPlacedByTenant(user) ? { ...user, clusters: [] } : user));
}
