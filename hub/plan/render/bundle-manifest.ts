import type { ClusterTraits } from "../../../kube/api/cluster.ts";
import type { Content } from "../../../kube/api/content.ts";
import { type Edit, editsBetween } from "../../../kube/api/edits.ts";
import type { OverridePolicy } from "../../../kube/api/override-policy.ts";
import type { Interpreter } from "../../../kube/kinds/interpreter.ts";
import type { KindRules } from "../../../kube/kinds/rules.ts";
import { causeOf, TerminalError } from "../../../kube/meta/errors.ts";
import { parseJson } from "../../../kube/meta/json.ts";
import { describe, type Manifest, refOf } from "../../../kube/meta/objects.ts";
import { type OutlinedObject, outlineObject } from "../../model/outline.ts";
import type { Budget } from "./budget.ts";
import { Draft } from "./draft.ts";
import type { Effect, Overrider } from "./override/apply.ts";
import { type OverrideRule, rulesIn } from "./override/select.ts";
import type { Targeting } from "./override/targets.ts";
import { Variables } from "./variables.ts";

/** What all manifests of one render share. */
export interface BundleRender {
  readonly interpreter: Interpreter;
  readonly content: Content;
  readonly budget: Budget;
  readonly overrider: Overrider;
  /** The Bundle asks for the variables in its manifests to be replaced. */
  readonly substitutes: boolean;
  readonly wantsEffects: boolean;
}

/** One manifest as some clusters get it. */
export interface ManifestVariant {
  readonly edits: readonly Edit[];
  readonly object: OutlinedObject;
  readonly rules: readonly OverrideRule[];
  readonly effects: readonly Effect[];
}

function textOf({ content }: BundleRender, { ordinal }: OutlinedObject): string {
  return content.blobs.get(content.manifests[ordinal] as string) as string;
}

/** Goes by the text alone. A Secret's data has to be decoded first, so any Secret may. */
export function mayHoldVariables(render: BundleRender, object: OutlinedObject): boolean {
  if (!render.substitutes) return false;
  const text = textOf(render, object);
  render.budget.spend("char", text.length / 10);
  return text.includes("${") || render.interpreter.rulesOf(object).base64Field !== undefined;
}

/** Whether these overrides could read or change more of such an object than its labels and annotations. */
function reachesBody(policies: readonly OverridePolicy[], { podSpecs }: KindRules): boolean {
  return policies.flatMap(rulesIn).some(({ overriders = {} }) => {
    const { plaintext, fieldOverrider, imageOverrider = [], commandOverrider, argsOverrider } = overriders;
    const ofContainers = imageOverrider.length || commandOverrider?.length || argsOverrider?.length;
    const byPath = plaintext?.length || fieldOverrider?.length || imageOverrider.some(({ predicate }) => predicate);
    return byPath || (podSpecs && ofContainers);
  });
}

/** A manifest of a Bundle that an override selects, or that may hold a variable. No other is ever parsed. */
export class BundleManifest {
  readonly isSecret: boolean;
  readonly #render: BundleRender;
  readonly #object: OutlinedObject;
  readonly #kind: KindRules;
  readonly #targeting: Targeting;
  readonly #hasBody: boolean;
  readonly #untouched: Manifest;
  readonly #variables: Variables;
  readonly #variants = new Map<string, ManifestVariant>();

  /** `targeting` is that of `policies`, which are the overrides that select the manifest. */
  constructor(render: BundleRender, object: OutlinedObject, policies: readonly OverridePolicy[], targeting: Targeting) {
    const { apiVersion, kind, metadata } = object;
    const { budget, interpreter } = render;
    this.#render = render;
    this.#object = object;
    this.#targeting = targeting;
    this.#kind = interpreter.rulesOf(object);
    this.isSecret = Boolean(this.#kind.isSecret);

    const hasVariables = mayHoldVariables(render, object);
    this.#hasBody = hasVariables || reachesBody(policies, this.#kind);
    budget.spend("edit", 1 + policies.length);
    if (this.#hasBody) budget.spend("char", 4 * textOf(render, object).length);
    this.#untouched = this.#hasBody ? parseJson(textOf(render, object)) : { apiVersion, kind, metadata };
    this.#variables = new Variables(this.#untouched, hasVariables, this.#kind, budget);
  }

  get hasVariables(): boolean {
    return !this.#variables.isConstant;
  }

  /** Equal for clusters in which its variables, and those of its overrides, have the same values. */
  valuesIn(cluster: ClusterTraits): string {
    return this.#variables.keyFor(cluster, this.#targeting.substitutingFor(cluster.metadata.name));
  }

  /** Throws OverBudget, or a TerminalError that names the object. */
  variantFor(cluster: ClusterTraits): ManifestVariant {
    const key = `${this.#targeting.keyFor(cluster.metadata.name)} ${this.valuesIn(cluster)}`;
    this.#render.budget.spend("check");
    const variant = this.#variants.get(key) ?? this.#make(cluster);
    this.#variants.set(key, variant);
    return variant;
  }

  #make(cluster: ClusterTraits): ManifestVariant {
    const { budget, overrider, interpreter, wantsEffects } = this.#render;
    const { ordinal, metadata } = this.#object;
    const rules = this.#targeting.rulesFor(cluster.metadata.name);
    const draft = new Draft(this.#untouched, this.#kind, budget);
    const effects: Effect[] = [];
    budget.spend("edit", 2);
    try {
      this.#variables.apply(draft, cluster, rules, (filled) =>
        overrider.edit(draft, filled, wantsEffects ? effects : undefined),
      );
    } catch (error) {
      const failure = causeOf(error, TerminalError);
      if (!failure) throw error;
      throw new TerminalError(failure.reason, `${describe(refOf(this.#object))}: ${failure.message}`);
    }
    const edits = editsBetween(ordinal, this.#untouched, draft.manifest);
    const mayUseOthers = this.#hasBody && edits.length > 0 && this.#kind.dependencies;
    if (mayUseOthers) budget.spend("variant");
    const object = mayUseOthers
      ? outlineObject(interpreter, draft.manifest, ordinal, metadata.namespace)
      : this.#object;
    if (object.failure) throw object.failure;
    return { edits, object, rules, effects };
  }
}
