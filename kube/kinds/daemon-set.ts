import { dig, digCount } from "../meta/json.ts";
import type { Manifest } from "../meta/objects.ts";
import { drop } from "./assigned.ts";
import type { KindRules } from "./rules.ts";
import { hasObserved, healthyIf, sumCounters } from "./status.ts";
import { POD_TEMPLATE_SPEC, runsPods, withGeneration } from "./workload.ts";

const COUNTERS = ["updatedNumberScheduled", "numberAvailable", "numberUnavailable"];
const ALWAYS = ["currentNumberScheduled", "numberMisscheduled", "desiredNumberScheduled", "numberReady"];

function coversNodes(status: unknown, counter: string): boolean {
  return digCount(status, counter) >= digCount(status, "desiredNumberScheduled");
}

function dropGeneration({ metadata }: Manifest): void {
  drop(metadata.annotations, "deprecated.daemonset.template.generation");
}

export const daemonSet: KindRules = {
  ...runsPods(POD_TEMPLATE_SPEC, dropGeneration),
  selectsPods: true,
  normalize: dropGeneration,
  reportsGeneration: true,

  countReplicas: (status) => ({
    desired: status.desiredNumberScheduled,
    ready: status.numberReady,
    updated: status.updatedNumberScheduled,
  }),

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
