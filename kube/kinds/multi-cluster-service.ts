import { generic } from "./generic.ts";
import type { KindRules } from "./rules.ts";

/** ServiceExport and ServiceImport. Their status on the hub is the service controller's, and no sum of members'. */
export const multiClusterService: KindRules = { health: generic.health };
