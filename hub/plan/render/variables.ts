import type { ClusterTraits } from "../../../kube/api/cluster.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { shortHash } from "../../../kube/api/names.ts";
import type { Overriders } from "../../../kube/api/override-policy.ts";
import type { KindRules } from "../../../kube/kinds/rules.ts";
import { causeOf, TerminalError } from "../../../kube/meta/errors.ts";
import { dig, isObject, type JsonObject } from "../../../kube/meta/json.ts";
import { keyOf, type Manifest } from "../../../kube/meta/objects.ts";
import type { Budget } from "./budget.ts";
import { Draft } from "./draft.ts";
import { setKey } from "./override/pointer.ts";
import type { OverrideRule } from "./override/select.ts";
import { decodeText, NO_SLOTS, type Slots, shownPath, slotsInManifest, slotsInOverriders } from "./variable-slots.ts";
import { resolve, variableIn } from "./variable-text.ts";

/**
 * Cluster variables. A manifest's are replaced before any override is applied, and an override's in its own values
 * before it is. So each string is read once, and only on the word of the object that it was written in.
 */

export const VARIABLE_REASONS = ["VariableMissing", "InvalidVariable"] as const;

/** How much text variables may bring into one manifest, or one override rule. */
const MAX_INSERTED_CHARS = 1024 * 1024;

/** Whether a template, Bundle or override policy asks for its variables to be replaced. */
export function substitutes(object: unknown): boolean {
  const said = dig(object, "metadata", "annotations", Annotation.substitute);
  return typeof said === "string" && said.trim().toLowerCase() === "true";
}

/** Holds the place of a variable that has no value, until it is known whether an override takes that text away. */
function placeholderOf(name: string): string {
  return `unset-${shortHash(name)}.invalid`;
}

/** Fills a draft's slots, and returns the variables that have no value, each with the first place that names it. */
function substitute(draft: Draft, { slots, mistake }: Slots, cluster: ClusterTraits, source = ""): Map<string, string> {
  if (mistake) throw new TerminalError("InvalidVariable", source + mistake);
  const unset = new Map<string, string>();
  let inserted = 0;
  for (const { path, parts, isBase64 } of slots) {
    draft.budget.spend("item", 4 * parts.length);
    const pieces = parts.map((part) => {
      if (typeof part === "string") return part;
      const value = resolve(cluster, part);
      if (value === undefined && !unset.has(part.name)) unset.set(part.name, shownPath(path));
      inserted += value?.length ?? 0;
      return value ?? placeholderOf(part.name);
    });
    if (inserted > MAX_INSERTED_CHARS)
      throw new TerminalError("InvalidVariable", `${source}its variables bring in more than 1 MiB of text`);
    draft.budget.spend("char", (isBase64 ? 2 : 1) * pieces.reduce((sum, { length }) => sum + length, 0));
    const text = pieces.join("");
    const parent = draft.open(path.slice(0, -1)) as JsonObject;
    setKey(parent, path.at(-1) as string, isBase64 ? Buffer.from(text).toString("base64") : text);
  }
  return unset;
}

function missing(unset: Iterable<readonly [string, string]>, source = ""): TerminalError {
  const all = Array.from(unset, ([name, place]) => `\${${name}} (at ${place})`);
  const shown = all.slice(0, 3).join(", ") + (all.length > 3 ? ` and ${all.length - 3} more` : "");
  return new TerminalError(
    "VariableMissing",
    `${source}the cluster has no value, and there is no default, for ${shown}`,
  );
}

/** All the text of a draft, with a Secret's data decoded. */
function textOf({ manifest, rules, budget }: Draft): string {
  const data = rules.base64Field && manifest[rules.base64Field];
  const decoded = Object.values(isObject(data) ? data : {}).map((each) => decodeText(String(each)));
  const text = JSON.stringify([manifest, decoded]);
  budget.spend("char", 4 * text.length);
  return text;
}

/** The variables of one manifest and of the overrides that reach it, for all the variants of a render. */
export class Variables {
  readonly #own: Slots;
  readonly #kind: KindRules;
  readonly #budget: Budget;
  readonly #ofRules = new Map<Overriders, Slots>();

  /** `isOn` says whether the manifest's own strings are read: whether it, or its Bundle, `substitutes`. */
  constructor(manifest: Manifest, isOn: boolean, kind: KindRules, budget: Budget) {
    this.#own = isOn ? slotsInManifest(manifest, kind, budget) : NO_SLOTS;
    this.#kind = kind;
    this.#budget = budget;
  }

  /** Whether the manifest is the same everywhere, unless an override changes it. */
  get isConstant(): boolean {
    return this.#own.slots.length === 0 && !this.#own.mistake;
  }

  /** Equal for clusters that have the same value for each variable in the manifest and in these rules. */
  keyFor(cluster: ClusterTraits, rules: readonly OverrideRule[]): string {
    if (rules.length === 0 && this.isConstant) return "";
    this.#budget.spend("item", rules.length);
    const names = [this.#own, ...rules.map((rule) => this.#slotsOf(rule))].flatMap((each) => each.names);
    this.#budget.spend("value", names.length);
    const key = JSON.stringify(names.map((name) => variableIn(cluster, name)));
    this.#budget.spend("char", key.length);
    return key;
  }

  /**
   * Replaces the draft's variables, and then calls `override` with the rules as they read for this cluster. Throws
   * OverBudget, or a TerminalError with one of the VARIABLE_REASONS. A variable needs no value where an override has
   * replaced the text that it stood in.
   */
  apply<T>(
    draft: Draft,
    cluster: ClusterTraits,
    rules: readonly OverrideRule[],
    override: (rules: OverrideRule[]) => T,
  ): T {
    const unset = substitute(draft, this.#own, cluster);
    const filled = rules.map((rule) => this.#filled(rule, cluster));
    if (unset.size === 0) return override(filled);
    try {
      const result = override(filled);
      const text = textOf(draft);
      this.#budget.spend("char", (unset.size * text.length) / 10);
      for (const name of unset.keys()) if (!text.includes(placeholderOf(name))) unset.delete(name);
      if (unset.size === 0) return result;
    } catch (error) {
      // An override may have failed for want of the value, so that is named first.
      if (!causeOf(error, TerminalError)) throw error;
    }
    throw missing(unset);
  }

  #slotsOf({ overriders, substitutes }: OverrideRule): Slots {
    if (!substitutes) return NO_SLOTS;
    const slots = this.#ofRules.get(overriders) ?? slotsInOverriders(overriders, this.#kind, this.#budget);
    this.#ofRules.set(overriders, slots);
    return slots;
  }

  #filled(rule: OverrideRule, cluster: ClusterTraits): OverrideRule {
    const slots = this.#slotsOf(rule);
    if (slots.slots.length === 0 && !slots.mistake) return rule;
    const source = `${rule.policy.namespace ? "" : "Cluster"}OverridePolicy ${keyOf(rule.policy)}: `;
    // A draft copies only what changes, whatever it is a draft of.
    const draft = new Draft(rule.overriders as Manifest, this.#kind, this.#budget);
    const unset = substitute(draft, slots, cluster, source);
    if (unset.size > 0) throw missing(unset, source);
    return { ...rule, overriders: draft.manifest as Overriders };
  }
}
