import type { KindRules } from "./rules.ts";
import { conditionOf, healthyIf } from "./status.ts";

export const customResourceDefinition: KindRules = {
  holdsOthers: true,
  health: (live) => healthyIf(conditionOf(live.status, "Established")?.status === "True"),
};
