import { digCount } from "../json.ts";
import { runsPods } from "./dependencies.ts";
import type { KindRules } from "./rules.ts";
import { everywhere, hasObserved, healthyIf, sumCounters, unlessEmpty } from "./status.ts";

const COUNTERS = ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "unavailableReplicas"];

export const deployment: KindRules = {
  ...runsPods(),
  replicasPath: ["spec", "replicas"],
  reportsGeneration: true,

  health(live) {
    const wanted = digCount(live, "spec", "replicas");
    const counts = ["replicas", "updatedReplicas", "availableReplicas"].map((name) => digCount(live, "status", name));
    return healthyIf(hasObserved(live) && counts.every((count) => count === wanted));
  },

  sumStatus: (input) => ({
    observedGeneration: input.observedGeneration,
    ...sumCounters(input.members, COUNTERS),
    conditions: unlessEmpty([...everywhere(input, "Available"), ...everywhere(input, "Progressing")]),
  }),
};
