import { Annotation } from "../../../../kube/api/keys.ts";
import type { Overriders, PlaintextOverrider } from "../../../../kube/api/override-policy.ts";
import { TerminalError } from "../../../../kube/errors.ts";
import { groupKind, keyOf, type Manifest } from "../../../../kube/objects.ts";
import { applyImageOverrider, applyWordsOverrider } from "./containers.ts";
import { applyFieldOverrider } from "./field.ts";
import { applyMapOverrider, guarded, METADATA_MAPS } from "./metadata.ts";
import { editValue, parsePointer } from "./pointer.ts";
import { at, Problem } from "./problem.ts";
import { recordOf } from "./record.ts";
import type { OverrideRule } from "./select.ts";

export interface Overridden {
  readonly manifest: Manifest;
  /** For the Work. Both keys are always there, so that a record which no longer holds is removed. */
  readonly annotations: Readonly<Record<string, string | undefined>>;
}

function applyPlaintext(manifest: Manifest, { path: pointer, operator, value = null }: PlaintextOverrider): Manifest {
  return at(pointer, () => {
    const path = parsePointer(pointer);
    // Karmada labels and annotates every template, so policies written for it count on both maps being there.
    const map = METADATA_MAPS.find((field) => path[0] === "metadata" && path[1] === field);
    if (map) manifest.metadata[map] ??= {};
    const result = guarded(manifest, path, () => editValue(manifest, { operator, path, value }));
    if (map && Object.keys(result.metadata[map] ?? {}).length === 0) delete result.metadata[map];
    return result;
  });
}

function applyRule(input: Manifest, { policy, overriders }: OverrideRule): Manifest {
  function each<K extends keyof Overriders>(name: K, apply: (item: NonNullable<Overriders[K]>[number]) => void): void {
    try {
      for (const item of overriders[name] ?? []) apply(item);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      const kind = policy.namespace ? "OverridePolicy" : "ClusterOverridePolicy";
      throw new TerminalError("OverrideFailed", `${kind} ${keyOf(policy)}: ${name} ${error.message}`);
    }
  }

  let manifest = input;
  each("imageOverrider", (item) => applyImageOverrider(manifest, item));
  each("commandOverrider", (item) => applyWordsOverrider(manifest, "command", item));
  each("argsOverrider", (item) => applyWordsOverrider(manifest, "args", item));
  each("labelsOverrider", (item) => applyMapOverrider(manifest, "labels", item));
  each("annotationsOverrider", (item) => applyMapOverrider(manifest, "annotations", item));
  each("fieldOverrider", (item) => applyFieldOverrider(manifest, item));
  each("plaintext", (item) => {
    manifest = applyPlaintext(manifest, item);
  });
  return manifest;
}

/**
 * Applies rules in order. The manifest given is used up, even on failure; the one returned shares nothing with a
 * policy. Throws a TerminalError with the reason OverrideFailed, whose message holds no value.
 */
export function applyOverrides(manifest: Manifest, rules: readonly OverrideRule[]): Overridden {
  const options = { secret: groupKind(manifest) === "Secret" };
  const clusterScoped = rules.filter(({ policy }) => !policy.namespace);
  const namespaced = rules.filter(({ policy }) => policy.namespace);
  return {
    manifest: rules.reduce(applyRule, manifest),
    annotations: {
      [Annotation.appliedClusterOverrides]: recordOf(clusterScoped, options),
      [Annotation.appliedOverrides]: recordOf(namespaced, options),
    },
  };
}
