import type { Binding } from "../../kube/api/binding.ts";
import { Annotation } from "../../kube/api/keys.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { hashJson } from "../../kube/meta/json.ts";
import { manifestOf, type Template } from "../model/template.ts";

/**
 * An edit can make a number that the hub's API server assigned, such as a node port, look as if a user had chosen it.
 * The binding therefore remembers those numbers for as long as the template has them. Before there is a binding,
 * the template alone has to tell.
 */

function carriedOver({ allocations }: Template, binding: Binding | undefined): number[] {
  if (!binding) return [...(allocations?.moved ?? [])];
  const remembered = binding.metadata.annotations?.[Annotation.allocated]?.split(",").map(Number) ?? [];
  return allocations?.written.filter((number) => remembered.includes(number)) ?? [];
}

/** What the binding is to remember. */
export function allocatedAnnotation(template: Template, binding: Binding | undefined): string | undefined {
  const numbers = [...(template.allocations?.assigned ?? []), ...carriedOver(template, binding)];
  return numbers.sort((a, b) => a - b).join(",") || undefined;
}

/** The template without the hub's numbers that an edit has carried over. */
export function withoutAllocations(
  interpreter: Interpreter,
  template: Template,
  binding: Binding | undefined,
): Template {
  const numbers = carriedOver(template, binding);
  if (numbers.length === 0) return template;
  const manifest = manifestOf(template);
  interpreter.rulesOf(template).stripAllocations?.(manifest, numbers);
  return { ...template, manifestJson: JSON.stringify(manifest), hash: hashJson(manifest) };
}
