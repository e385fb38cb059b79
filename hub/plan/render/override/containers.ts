import type { ImageOverrider, WordsOverrider } from "../../../../kube/api/override-policy.ts";
import { dig, isObject, type JsonObject } from "../../../../kube/json.ts";
import { rulesFor } from "../../../../kube/kinds/table.ts";
import type { Manifest } from "../../../../kube/objects.ts";
import { overrideImage } from "./image.ts";
import { guarded } from "./metadata.ts";
import { editValue, formatPointer, parsePointer, textAt } from "./pointer.ts";
import { at, Problem } from "./problem.ts";

interface Found {
  readonly container: JsonObject;
  readonly pointer: string;
}

/** None for a kind without a pod spec: a policy that selects every kind must not fail on a ConfigMap. */
function containersOf(manifest: Manifest, field: "containers" | "initContainers"): Found[] {
  const { podSpecPath } = rulesFor(manifest);
  const items = podSpecPath && dig(manifest, ...podSpecPath, field);
  if (!podSpecPath || !Array.isArray(items)) return [];
  return items.flatMap((container: unknown, index) =>
    isObject(container) ? [{ container, pointer: formatPointer([...podSpecPath, field, String(index)]) }] : [],
  );
}

/** Without a predicate it leaves init containers alone, as Karmada does: a policy's tag is seldom meant for them. */
export function applyImageOverrider(manifest: Manifest, overrider: ImageOverrider): void {
  const pointers = overrider.predicate
    ? [overrider.predicate.path]
    : containersOf(manifest, "containers").flatMap(({ container, pointer }) =>
        container.image ? `${pointer}/image` : [],
      );
  for (const pointer of pointers) {
    at(pointer, () => {
      const path = parsePointer(pointer);
      const value = overrideImage(textAt(manifest, path), overrider);
      guarded(manifest, path, () => editValue(manifest, { operator: "replace", path, value }));
    });
  }
}

/** Appends to, or removes from, the command or args of the named container, if the manifest has one. */
export function applyWordsOverrider(manifest: Manifest, field: "command" | "args", overrider: WordsOverrider): void {
  const { containerName, operator, value = [] } = overrider;
  const all = [...containersOf(manifest, "containers"), ...containersOf(manifest, "initContainers")];
  for (const { container, pointer } of all.filter((each) => each.container.name === containerName)) {
    at(`${pointer}/${field}`, () => {
      const words = container[field] ?? [];
      if (!Array.isArray(words)) throw new Problem("the field is not a list");
      const result = operator === "add" ? [...words, ...value] : words.filter((word) => !value.includes(word));
      if (result.length > 0) container[field] = result;
      else delete container[field];
    });
  }
}
