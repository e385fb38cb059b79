import { digCount } from "../meta/json.ts";
import type { KindRules } from "./rules.ts";
import { hasObserved, healthyIf, sumCounters } from "./status.ts";

export const podDisruptionBudget: KindRules = {
  reportsGeneration: true,

  health: (live) =>
    healthyIf(hasObserved(live) && digCount(live.status, "currentHealthy") >= digCount(live.status, "desiredHealthy")),

  sumStatus: ({ members, observedGeneration }) => ({
    observedGeneration,
    ...sumCounters(members, [], ["disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods"]),
  }),
};
