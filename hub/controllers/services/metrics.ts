import { Gauge } from "prom-client";
import { EXPORT_STATES, type Judgement, stateOf } from "./contract.ts";

/** What the leader last found of each exported Service. It is empty on the other replicas. */
export const judgements = new Map<string, Judgement>();

new Gauge({
  name: "towline_service_exports",
  help: "With automatic imports: ServiceExports in the members, by their Ready condition.",
  labelNames: ["state"],
  collect(): void {
    for (const state of EXPORT_STATES) this.set({ state }, 0);
    for (const { conditions } of judgements.values()) {
      for (const each of conditions.values()) this.inc({ state: stateOf(each) });
    }
  },
});

new Gauge({
  name: "towline_service_conflicts",
  help: "With automatic imports: Services whose exporters disagree.",
  collect(): void {
    this.set([...judgements.values()].filter(({ merged }) => merged?.conflict.status === "True").length);
  },
});
