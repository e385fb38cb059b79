import { Counter, Gauge } from "prom-client";
import type { FederatedHpa } from "../../../kube/api/autoscaling.ts";
import { findCondition, isTrue } from "../../../kube/meta/conditions.ts";

export const rescales = new Counter({
  name: "towline_autoscaler_rescales_total",
  help: "Changes that FederatedHPAs have made to a count.",
  labelNames: ["direction"],
});
for (const direction of ["up", "down"]) rescales.inc({ direction }, 0);

const STATES = ["active", "incomplete", "limited", "inactive"] as const;

function stateOf({ status: { conditions } = {} }: FederatedHpa): (typeof STATES)[number] {
  if (!isTrue(conditions, "ScalingActive") || !isTrue(conditions, "AbleToScale")) return "inactive";
  if (findCondition(conditions, "ScalingActive")?.reason === "IncompleteMetrics") return "incomplete";
  return isTrue(conditions, "ScalingLimited") ? "limited" : "active";
}

/** Reads the autoscalers from the cache at each scrape, so every replica exports them. Call it once. */
export function trackAutoscalers(autoscalers: () => readonly FederatedHpa[]): void {
  new Gauge({
    name: "towline_autoscalers",
    help: "FederatedHPAs, by what their conditions say.",
    labelNames: ["state"],
    collect(): void {
      const byState = Map.groupBy(autoscalers(), stateOf);
      for (const state of STATES) this.set({ state }, byState.get(state)?.length ?? 0);
    },
  });
}
