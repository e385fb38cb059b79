import { dig, digCount } from "../meta/json.ts";
import { drop } from "./assigned.ts";
import type { KindRules } from "./rules.ts";
import { hasObserved, healthyIf, sumCounters } from "./status.ts";
import { POD_TEMPLATE_SPEC, runsPods, withGeneration } from "./workload.ts";

const COUNTERS = ["updatedNumberScheduled", "numberAvailable", "numberUnavailable"];
const ALWAYS = ["currentNumberScheduled", "numberMisscheduled", "desiredNumberScheduled", "numberReady"];

function coversNodes(status: unknown, counter: string): boolean {
  return digCount(status, counter) >= digCount(status, "desiredNumberScheduled");
}

export const daemonSet: KindRules = {
  ...runsPods(POD_TEMPLATE_SPEC, ({ metadata }) =>
    drop(metadata.annotations, "deprecated.daemonset.template.generation"),
  ),
  reportsGeneration: true,

  health(live) {
    const waitsForDeletion = dig(live, "spec", "updateStrategy", "type") === "OnDelete";
    const isUpdated = waitsForDeletion || coversNodes(live.status, "updatedNumberScheduled");
    return healthyIf(hasObserved(live) && isUpdated && coversNodes(live.status, "numberAvailable"));
  },

  sumStatus(input) {
    const sum = sumCounters(input.counted ?? input.members, COUNTERS, ALWAYS);
    return withGeneration(
      input,
      sum,
      coversNodes(sum, "updatedNumberScheduled") && coversNodes(sum, "numberAvailable"),
    );
  },
};
