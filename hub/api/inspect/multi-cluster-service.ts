import { groupKind, keyOf } from "../../../kube/meta/objects.ts";
import type { Template } from "../../model/template.ts";
import type { Catalog } from "../../state/catalog.ts";

/** For a Service: what keeps its MultiClusterService from working. */
export function sharingWarnings(catalog: Catalog, template: Template): string[] {
  const shared = groupKind(template) === "Service" && catalog.multiClusterServices.get(keyOf(template.metadata));
  if (!shared) return [];
  const failed = shared.status?.conditions?.filter(({ status }) => status !== "True") ?? [];
  return failed.map(({ type, message }) => `MultiClusterService ${shared.metadata.name} has ${type}=False: ${message}`);
}
