import type { KindRules } from "./rules.ts";

export const clusterRole: KindRules = {
  /** Each cluster gathers an aggregated role's rules from the roles that it has. */
  strip(object) {
    if (object.aggregationRule) delete object.rules;
  },

  health: () => "Healthy",
};
