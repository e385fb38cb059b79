import { Annotation } from "../../../../kube/api/keys.ts";
import type { Overriders, PlaintextOverrider } from "../../../../kube/api/override-policy.ts";
import { TerminalError } from "../../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../../kube/meta/json.ts";
import { keyOf, type Manifest, type ObjectRef } from "../../../../kube/meta/objects.ts";
import { type Budget, OverBudget } from "../budget.ts";
import type { Draft } from "../draft.ts";
import type { Serialiser } from "../serialiser.ts";
import { applyImageOverrider, applyWordsOverrider } from "./containers.ts";
import { FileEditor } from "./field.ts";
import { applyMapOverrider, dropEmptyMaps, editGuarded, METADATA_MAPS, openMap } from "./metadata.ts";
import { parsePointer } from "./pointer.ts";
import { at, Problem } from "./problem.ts";
import { Recorder } from "./record.ts";
import type { OverrideRule } from "./select.ts";

/** What one overrider did. */
export interface Effect {
  readonly rule: OverrideRule;
  /** As in `imageOverrider[0]`. */
  readonly overrider: string;
  readonly changed: boolean;
  /** In a Bundle: the manifests that it changed. */
  readonly manifests?: readonly ObjectRef[];
}

/** An empty map of labels, which an overrider may leave for the next, is no change. */
function settled(draft: Draft): Manifest {
  dropEmptyMaps(draft);
  return draft.snapshot();
}

function applyPlaintext(draft: Draft, { path: pointer, operator, value = null }: PlaintextOverrider): void {
  at(pointer, () => {
    const path = parsePointer(pointer, draft.budget);
    // Karmada labels and annotates every template, so policies written for it count on both maps being there.
    const map = METADATA_MAPS.find((field) => path[0] === "metadata" && path[1] === field);
    if (map) openMap(draft, map);
    editGuarded(draft, { operator, path, value });
  });
}

/** Applies overrides to the variants of one render. What they have in common is parsed, edited and written once. */
export class Overrider {
  readonly #files: FileEditor;
  readonly #recorder: Recorder;

  constructor(budget: Budget, serialiser: Serialiser) {
    this.#files = new FileEditor(budget);
    this.#recorder = new Recorder(budget, serialiser);
  }

  /**
   * Applies rules in order, and returns the Work's two records of them. Both keys are always there, so that a record
   * which no longer holds is removed. Throws OverBudget, or a TerminalError with the reason OverrideFailed. Neither
   * message holds a value. Where `effects` is given, each overrider adds its own.
   */
  apply(draft: Draft, rules: readonly OverrideRule[], effects?: Effect[]): Record<string, string | undefined> {
    this.edit(draft, rules, effects);
    return this.recordsOf(rules, { secret: Boolean(draft.rules.isSecret) });
  }

  /** The first half of `apply`, for a Bundle, whose many manifests share one record. */
  edit(draft: Draft, rules: readonly OverrideRule[], effects?: Effect[]): void {
    for (const rule of rules) this.#applyRule(draft, rule, effects);
    if (rules.length > 0) dropEmptyMaps(draft);
  }

  recordsOf(rules: readonly OverrideRule[], options: { secret: boolean }): Record<string, string | undefined> {
    const clusterScoped = rules.filter(({ policy }) => !policy.namespace);
    const namespaced = rules.filter(({ policy }) => policy.namespace);
    return {
      [Annotation.appliedClusterOverrides]: this.#recorder.recordOf(clusterScoped, options),
      [Annotation.appliedOverrides]: this.#recorder.recordOf(namespaced, options),
    };
  }

  #applyRule(draft: Draft, rule: OverrideRule, effects: Effect[] | undefined): void {
    const { policy, overriders } = rule;
    function each<K extends keyof Overriders>(
      name: K,
      apply: (item: NonNullable<Overriders[K]>[number]) => void,
    ): void {
      try {
        for (const [index, item] of (overriders[name] ?? []).entries()) {
          draft.budget.spend("edit");
          const before = effects && settled(draft);
          apply(item);
          effects?.push({ rule, overrider: `${name}[${index}]`, changed: !jsonEqual(before, settled(draft)) });
        }
      } catch (error) {
        const source = `${policy.namespace ? "OverridePolicy" : "ClusterOverridePolicy"} ${keyOf(policy)}: ${name}`;
        if (error instanceof OverBudget) throw new OverBudget(`${source} ${error.message}`);
        if (!(error instanceof Problem)) throw error;
        draft.budget.spend("variant", 5);
        throw new TerminalError("OverrideFailed", `${source} ${error.message}`);
      }
    }

    each("imageOverrider", (item) => applyImageOverrider(draft, item));
    each("commandOverrider", (item) => applyWordsOverrider(draft, "command", item));
    each("argsOverrider", (item) => applyWordsOverrider(draft, "args", item));
    each("labelsOverrider", (item) => applyMapOverrider(draft, "labels", item));
    each("annotationsOverrider", (item) => applyMapOverrider(draft, "annotations", item));
    each("fieldOverrider", (item) => this.#files.apply(draft, item));
    each("plaintext", (item) => applyPlaintext(draft, item));
  }
}
