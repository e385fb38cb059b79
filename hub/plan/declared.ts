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

/**
 * The hub's API server turns an omitted replica count into 1. Where a template has dropped its count, the last one
 * stands in, so that no member is scaled down. The binding remembers it.
 */

export interface Omission {
  /** The count that stands in. Undefined where the template's own holds. */
  readonly count?: number;
  /** What the binding is to remember. */
  readonly annotation?: string;
}

const DECLARED = "declared";
const UNEDITED = "unedited@";

export function omissionOf({ countOrigin, metadata }: Template, binding: Binding | undefined): Omission {
  const omitted = (count: number): Omission => ({ count, annotation: String(count) });
  if (!countOrigin) return {};
  if (countOrigin === "user") return { annotation: DECLARED };
  if (!binding) return omitted(1);

  const remembered = binding.metadata.annotations?.[Annotation.omittedCount];
  if (remembered && /^\d+$/.test(remembered)) return omitted(Number(remembered));
  const last = binding.spec.replicas ?? 1;
  // A binding from before counts were told apart. Marking its copies would rewrite them, so that waits for an edit.
  const unedited = `${UNEDITED}${metadata.generation}`;
  if (remembered === unedited || (!remembered && last === 1)) return { annotation: unedited };
  if (remembered?.startsWith(UNEDITED)) return omitted(1);
  // The count was something else before, so the creator has written it since.
  return countOrigin === "creation" ? { annotation: DECLARED } : omitted(last);
}

/** The template as its user declared it, and the count that stands in if they declared none. */
export function asDeclared(
  interpreter: Interpreter,
  stored: Template,
  binding: Binding | undefined,
): { template: Template; omittedCount: number | undefined } {
  const { count } = omissionOf(stored, binding);
  const numbers = carriedOver(stored, binding);
  const { reviseReplicas, stripAllocations } = interpreter.rulesOf(stored);
  const isRecounted = reviseReplicas && count !== undefined && count !== 1;
  if (numbers.length === 0 && !isRecounted) return { template: stored, omittedCount: count };

  const manifest = isRecounted ? reviseReplicas(manifestOf(stored), count) : manifestOf(stored);
  if (numbers.length > 0) stripAllocations?.(manifest, numbers);
  const template = { ...stored, manifestJson: JSON.stringify(manifest), hash: hashJson(manifest) };
  return { template, omittedCount: count };
}
