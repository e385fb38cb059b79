import { type DerivedDefault, follow } from "../../../kube/kinds/defaults.ts";
import type { KindRules } from "../../../kube/kinds/rules.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import type { Draft } from "./draft.ts";

/**
 * Returns the step that brings the hub's defaults in line with what overrides have made of a draft. It leaves alone a
 * field that an override set itself, and one that the user may have declared.
 */
export function defaultsFollower(
  { derivedDefaults }: KindRules,
  untouched: Manifest,
  defaulted: readonly string[] = [],
): (draft: Draft) => void {
  if (!derivedDefaults) return () => {};
  const before = new Map(derivedDefaults(untouched).map(({ id, parent, field }) => [id, parent[field]]));
  const undeclared = new Set(defaulted);
  const isLeftOver = ({ id, parent, field, value, steps }: DerivedDefault): boolean =>
    parent[field] !== undefined &&
    parent[field] !== value &&
    jsonEqual(parent[field], before.get(id)) &&
    (!steps || undeclared.has(id));
  return (draft) => {
    const found = derivedDefaults(draft.manifest);
    draft.budget.spend("value", found.length);
    const leftOver = new Set(found.filter(isLeftOver).map(({ id }) => id));
    if (leftOver.size === 0) return;
    for (const each of derivedDefaults(draft.writable())) if (leftOver.has(each.id)) follow(each);
  };
}
