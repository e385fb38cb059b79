import { type ConditionDraft, condition } from "../../../kube/meta/conditions.ts";
import { named } from "../model.ts";
import type { Rendering } from "./render.ts";
import { VARIABLE_REASONS } from "./variables.ts";

export const VARIABLES_RESOLVED = "VariablesResolved";

/** Whether a cluster has no Work for want of a variable's value, or for a mistake in one. */
export function failsOnVariables(rendering: Rendering): boolean {
  return "blocked" in rendering && VARIABLE_REASONS.some((reason) => reason === rendering.reason);
}

/** The conditions that name the clusters for which no Work could be rendered. */
export function renderFailures(renderings: ReadonlyMap<string, Rendering>): ConditionDraft[] {
  const failed = [...renderings].flatMap(([cluster, each]) => ("blocked" in each ? { cluster, ...each } : []));
  const { variables = [], overrides = [] } = Object.groupBy(failed, (each) =>
    failsOnVariables(each) ? "variables" : "overrides",
  );
  const conditions: ConditionDraft[] = [];
  if (overrides.length > 0) {
    const message = overrides.map(({ cluster, blocked }) => `${cluster}: ${blocked}`).join("; ");
    conditions.push(condition("OverridesApplied", false, "OverrideFailed", message));
  }
  if (variables.length > 0) {
    const sentences = Array.from(
      Map.groupBy(variables, ({ blocked }) => blocked),
      ([why, alike]) => `${named(alike.map(({ cluster }) => cluster))}: ${why}`,
    );
    const isInvalid = variables.some(({ reason }) => reason === "InvalidVariable");
    const reason = isInvalid ? "InvalidVariable" : "VariableMissing";
    conditions.push(condition(VARIABLES_RESOLVED, false, reason, sentences.join("; ")));
  }
  return conditions;
}
