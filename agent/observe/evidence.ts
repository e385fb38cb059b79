import type { Resource } from "../../kube/client/resources.ts";
import type { KindRules } from "../../kube/kinds/rules.ts";
import { splitApiVersion } from "../../kube/meta/objects.ts";
import type { Discovery } from "../../kube/runtime/discovery.ts";
import { type Live, meansApplied, type Observation } from "./live.ts";

/** The part of an object's health that depends on how its cluster defines the kind, which may change at any time. */

type Kinds = Pick<Discovery, "find" | "definitionOf">;

/** Whether the kind is a custom one whose controller is meant to write a status. */
function promisesStatus(kinds: Kinds, resource: Resource): boolean {
  const { group } = splitApiVersion(resource.apiVersion);
  // Only its CRD tells a custom kind in a k8s.io group, such as a Gateway, from a built-in one.
  const isCustom = group.includes(".") && (!group.endsWith(".k8s.io") || kinds.definitionOf(resource) !== undefined);
  return isCustom && Boolean(kinds.find(resource)?.subresources.includes("status"));
}

/** What to report of an object. Silence is no evidence, unless the object or its CRD says that none will come. */
export function observe(
  kinds: Kinds,
  { resource, rules }: { resource: Resource; rules: KindRules },
  live: Live,
): Observation {
  const { status } = live;
  if (live.needsNoEvidence || meansApplied(kinds.definitionOf(resource)?.annotation)) {
    return { health: "Healthy", observed: undefined, status };
  }
  const isSilent = Object.keys(status ?? {}).length === 0;
  return isSilent && rules.isGeneric && promisesStatus(kinds, resource)
    ? { health: "Progressing", observed: undefined, status }
    : live;
}
