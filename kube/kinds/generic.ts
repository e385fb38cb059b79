import { dig } from "../json.ts";
import { splitApiVersion } from "../objects.ts";
import type { KindRules } from "./rules.ts";
import { conditionOf, healthyIf, holds } from "./status.ts";

/** Conditions that by convention are True only while something is amiss or unfinished. */
export const TROUBLE = ["Stalled", "Reconciling", "Failed", "Degraded"];

/** For every kind without a file of its own. */
export const generic: KindRules = {
  // An operator may do as it likes with the claims of a custom resource.
  mayOwnClaims: ({ apiVersion }) => splitApiVersion(apiVersion).group.includes(".") && !apiVersion.includes(".k8s.io/"),

  health({ metadata, status }) {
    const verdict = conditionOf(status, "Ready") ?? conditionOf(status, "Available");
    const isStale = [status, verdict]
      .map((each) => dig(each, "observedGeneration"))
      .some((seen) => typeof seen === "number" && seen < (metadata.generation ?? 0));
    const isTroubled = TROUBLE.some((type) => holds(status, type));
    return healthyIf(!isStale && !isTroubled && (!verdict || verdict.status === "True"));
  },
};
