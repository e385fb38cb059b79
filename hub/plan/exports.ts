import type { Binding } from "../../kube/api/binding.ts";
import { SERVICE_EXPORTS } from "../../kube/api/services.ts";
import { groupKind, keyOf, splitIdentity } from "../../kube/meta/objects.ts";
import { isAttached } from "../model/binding.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import type { Template } from "../model/template.ts";
import { bindingKeyOf, clusterOf, mayShare } from "../model/work.ts";
import { matchOf } from "./match.ts";
import { fitsWildcard } from "./wildcard.ts";

/** With automatic imports, a ServiceExport needs no policy: it goes where its Service is, as a dependency would. */

export const EXPORT_KIND = groupKind(SERVICE_EXPORTS);

/** The identity of the ServiceExport that may follow this template, if that is a Service. */
export function exportOf(identity: string | undefined): string | undefined {
  return identity?.startsWith("Service/") ? `${EXPORT_KIND}/${splitIdentity(identity).key}` : undefined;
}

/**
 * Each copy of the Service that an export follows, with the key of its binding. An export that has or had a policy
 * keeps to that, and one that follows already goes on doing so when the option is switched off.
 */
export function followedCopies(
  hub: HubSnapshot,
  template: Template,
  binding: Binding | undefined,
): { key: string; cluster: string }[] {
  if (template.kind !== SERVICE_EXPORTS.kind || groupKind(template) !== EXPORT_KIND) return [];
  if (binding && !isAttached(binding)) return [];
  const isWild = fitsWildcard(hub, template);
  if (hub.policies(template.metadata.namespace).some((policy) => matchOf(policy, template, isWild))) return [];
  const followed = new Set(binding?.spec.requiredBy?.map(keyOf));
  const exported = hub.worksOf(template.identity);
  return [...hub.worksOf(`Service/${keyOf(template.metadata)}`).values()].flatMap((work) => {
    // A member's own Service of that name is not the hub's to export.
    const key = mayShare(work, exported.has(clusterOf(work))) && bindingKeyOf(work);
    return key && (hub.automaticImports || followed.has(key)) ? { key, cluster: clusterOf(work) } : [];
  });
}
