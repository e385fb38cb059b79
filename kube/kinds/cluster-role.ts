import type { Manifest } from "../meta/objects.ts";
import type { KindRules } from "./rules.ts";

/** Each cluster gathers an aggregated role's rules from the roles that it has. */
function dropAggregatedRules(role: Manifest): void {
  if (role.aggregationRule) delete role.rules;
}

export const clusterRole: KindRules = {
  phase: "accounts",
  strip: dropAggregatedRules,
  normalize: dropAggregatedRules,
  health: () => "Healthy",
};
