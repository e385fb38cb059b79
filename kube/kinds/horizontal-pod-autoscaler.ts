import { drop } from "./assigned.ts";
import type { KindRules } from "./rules.ts";
import { everywhere, sumCounters, timesOf, unlessEmpty } from "./status.ts";

export const horizontalPodAutoscaler: KindRules = {
  /** Version 1 shows in annotations what it has no field for. These two are status; the others are spec. */
  strip: ({ metadata }) =>
    drop(
      metadata.annotations,
      "autoscaling.alpha.kubernetes.io/conditions",
      "autoscaling.alpha.kubernetes.io/current-metrics",
    ),

  health: () => "Healthy",

  sumStatus(input) {
    const { members, template } = input;
    const lastScaleTime = timesOf(members, "lastScaleTime").at(-1);
    if (template.apiVersion === "autoscaling/v1") {
      return { lastScaleTime, ...sumCounters(members, [], ["currentReplicas", "desiredReplicas"]) };
    }
    return {
      lastScaleTime,
      ...sumCounters(members, ["currentReplicas"], ["desiredReplicas"]),
      // Members' metrics do not add up, and the server emits the field regardless.
      currentMetrics: null,
      conditions: unlessEmpty([...everywhere(input, "AbleToScale"), ...everywhere(input, "ScalingActive")]),
    };
  },
};
