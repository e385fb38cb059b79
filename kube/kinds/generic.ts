import type { Health } from "../api/schema.ts";
import { dig } from "../meta/json.ts";
import { type Manifest, mayBeCustom } from "../meta/objects.ts";
import type { KindRules } from "./rules.ts";
import { conditionOf, generationIn, holds } from "./status.ts";

const FAULTS = ["Stalled", "Failed", "Degraded"];
/** Conditions that by convention are True only while something is amiss or unfinished. */
export const TROUBLE = [...FAULTS, "Reconciling"];
/** Conditions that must be True where they are present, beside Ready or else Available. */
const REQUIRED = ["Healthy", "Synced", "Accepted", "Programmed"];
const FAILED_PHASE = /^(failed|failure|error|degraded|unhealthy|lost)$/i;
const PASSING_PHASE =
  /^(pending|progressing|paused|unknown|creating|initiali[sz]ing|provisioning|starting|updating|upgrading|reconciling|terminating|deleting)$/i;

/** Judges by convention. A status about an older generation says nothing of this one, for good or ill. */
function health({ metadata, status }: Manifest): Health {
  const verdicts = [
    conditionOf(status, "Ready") ?? conditionOf(status, "Available"),
    ...REQUIRED.map((type) => conditionOf(status, type)),
  ].filter((each) => each !== undefined);
  const generation = metadata.generation ?? 0;
  if ([status, ...verdicts].some((each) => (generationIn(each) ?? generation) < generation)) return "Progressing";

  const phase = dig(status, "phase");
  const isIn = (phases: RegExp): boolean => typeof phase === "string" && phases.test(phase);
  if (isIn(FAILED_PHASE) || FAULTS.some((type) => holds(status, type))) return "Unhealthy";
  if (isIn(PASSING_PHASE)) return "Progressing";
  if (verdicts.some((each) => each.status === "False")) return "Unhealthy";
  return holds(status, "Reconciling") || verdicts.some((each) => each.status !== "True") ? "Progressing" : "Healthy";
}

/** For every kind without a file of its own. */
export const generic: KindRules = {
  isGeneric: true,
  // An operator may do as it likes with the claims of a custom resource.
  mayOwnClaims: (manifest) => mayBeCustom(manifest) && !manifest.apiVersion.includes(".k8s.io/"),
  health,
};
