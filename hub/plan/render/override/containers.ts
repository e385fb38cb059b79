import type { ImageOverrider, WordsOverrider } from "../../../../kube/api/override-policy.ts";
import { dig, isObject, type JsonObject } from "../../../../kube/meta/json.ts";
import type { Draft } from "../draft.ts";
import { overrideImage } from "./image.ts";
import { editGuarded } from "./metadata.ts";
import { formatPointer, parsePointer, textAt } from "./pointer.ts";
import { at, Problem } from "./problem.ts";

interface Found {
  readonly container: JsonObject;
  readonly path: readonly string[];
}

/** None for a kind without a pod spec: a policy that selects every kind must not fail on a ConfigMap. */
function containersOf({ manifest, rules, budget }: Draft, field: "containers" | "initContainers"): Found[] {
  return (rules.podSpecs?.(manifest) ?? []).flatMap((podSpec) => {
    const found = dig(manifest, ...podSpec, field);
    const items = Array.isArray(found) ? found : [];
    budget.spend("value", 1 + 2 * items.length);
    return items.flatMap((container: unknown, index) =>
      isObject(container) ? [{ container, path: [...podSpec, field, String(index)] }] : [],
    );
  });
}

/** Without a predicate it leaves init containers alone, as Karmada does: a policy's tag is seldom meant for them. */
export function applyImageOverrider(draft: Draft, overrider: ImageOverrider): void {
  const pointers = overrider.predicate
    ? [overrider.predicate.path]
    : containersOf(draft, "containers").flatMap(({ container, path }) =>
        container.image ? formatPointer([...path, "image"]) : [],
      );
  for (const pointer of pointers) {
    at(pointer, () => {
      const path = parsePointer(pointer, draft.budget);
      const image = textAt(draft.manifest, path);
      draft.budget.spend("edit");
      draft.budget.spend("parsedChar", image.length + (overrider.value?.length ?? 0));
      editGuarded(draft, { operator: "replace", path, value: overrideImage(image, overrider) });
    });
  }
}

/** Appends to, or removes from, the command or args of the named container, if the manifest has one. */
export function applyWordsOverrider(draft: Draft, field: "command" | "args", overrider: WordsOverrider): void {
  const { containerName, operator, value = [] } = overrider;
  const all = [...containersOf(draft, "containers"), ...containersOf(draft, "initContainers")];
  for (const { path } of all.filter(({ container }) => container.name === containerName)) {
    at(formatPointer([...path, field]), () => {
      const container = draft.open(path) as JsonObject;
      container[field] ??= [];
      const words = draft.open([...path, field]);
      if (!Array.isArray(words)) throw new Problem("the field is not a list");
      draft.budget.spend("edit");
      draft.budget.spend("check", value.length + (operator === "add" ? 0 : words.length));
      if (operator === "add") for (const word of value) words.push(word);
      else {
        const unwanted = new Set(value);
        container[field] = words.filter((word) => !unwanted.has(word));
      }
      if ((container[field] as unknown[]).length === 0) delete container[field];
    });
  }
}
