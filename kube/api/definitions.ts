import { compareText, groupKind } from "../meta/objects.ts";
import { AGENT_SCRIPTS, type CustomizationSpec, type ScriptField } from "./customization.ts";
import type { KindRuleSpec } from "./kind-rule.ts";
import { shortHash } from "./names.ts";

/** A *definition* is a KindRule or a ResourceInterpreterCustomization: what a hub's admin has said of one kind. */
export type Definition =
  | { readonly kind: "KindRule"; readonly name: string; readonly spec: KindRuleSpec }
  | { readonly kind: "ResourceInterpreterCustomization"; readonly name: string; readonly spec: CustomizationSpec };

/** What an agent states in its Hello if it takes definitions. */
export const DEFINITIONS_CAPABILITY = "definitions";

/** As in `KindRule rollouts`. */
export function titleOf({ kind, name }: Pick<Definition, "kind" | "name">): string {
  return `${kind} ${name}`;
}

/** The kind that it describes, as in `Rollout.argoproj.io`. */
export function targetOf(definition: Definition): string {
  if (definition.kind !== "KindRule") return groupKind(definition.spec.target);
  return `${definition.spec.target.kind}.${definition.spec.target.group}`;
}

/** By target, and for each in the order of their titles. */
export function byTarget(definitions: readonly Definition[]): Map<string, Definition[]> {
  return Map.groupBy(
    definitions.toSorted((a, b) => compareText(titleOf(a), titleOf(b))),
    targetOf,
  );
}

/** These also tell an agent that the kind runs pods, whose logs and faults it can then find. */
const SENT_SCRIPTS: readonly ScriptField[] = [...AGENT_SCRIPTS, "replicaResource", "componentResource"];

/** One kind's definitions as an agent gets and stores them. */
export interface Parcel {
  readonly json: string;
  readonly hash: string;
  /** Those without which an agent would misjudge an object or undo its member's fields, by title. */
  readonly essential: readonly string[];
}

/** Undefined where an agent needs none of them. It gets only the scripts that it runs. */
export function parcelOf(definitions: readonly Definition[]): Parcel | undefined {
  const needed = definitions.flatMap((each): Definition | [] => {
    if (each.kind === "KindRule") return each;
    const { target, customizations } = each.spec;
    const scripts = SENT_SCRIPTS.flatMap((field) =>
      customizations[field]?.luaScript ? [[field, customizations[field]]] : [],
    );
    return scripts.length > 0 ? { ...each, spec: { target, customizations: Object.fromEntries(scripts) } } : [];
  });
  if (needed.length === 0) return undefined;
  const json = JSON.stringify(needed);
  const essential = needed
    .filter((each) =>
      each.kind === "KindRule" ? each.spec.health : AGENT_SCRIPTS.some((field) => each.spec.customizations[field]),
    )
    .map(titleOf);
  return { json, hash: shortHash(json), essential };
}
