import { dig } from "../json.ts";
import type { KindRules } from "./rules.ts";
import { conditionOf, hasObserved, healthyIf } from "./status.ts";

/** For every kind without a file of its own. */
export const generic: KindRules = {
  health(live) {
    if (dig(live, "status", "observedGeneration") !== undefined && !hasObserved(live)) return "Unhealthy";
    const verdict = conditionOf(live.status, "Ready") ?? conditionOf(live.status, "Available");
    return healthyIf(!verdict || verdict.status === "True");
  },
};
