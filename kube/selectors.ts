import type { StringMap } from "./objects.ts";

export interface Requirement {
  readonly key: string;
  readonly operator: string;
  readonly values?: readonly string[];
}

export interface LabelSelector {
  readonly matchLabels?: StringMap;
  readonly matchExpressions?: readonly Requirement[];
}

/** Whether the values that something has under a key meet the requirement. An unknown operator matches nothing. */
export function meets({ operator, values = [] }: Requirement, actual: readonly string[]): boolean {
  switch (operator) {
    case "In":
      return actual.some((value) => values.includes(value));
    case "NotIn":
      return !actual.some((value) => values.includes(value));
    case "Exists":
      return actual.length > 0;
    case "DoesNotExist":
      return actual.length === 0;
    default:
      return false;
  }
}

/** An absent or empty selector matches everything. */
export function matchesLabels(selector: LabelSelector | undefined, labels: StringMap = {}): boolean {
  const valuesOf = (key: string): string[] => (Object.hasOwn(labels, key) ? [labels[key] as string] : []);
  return (
    Object.entries(selector?.matchLabels ?? {}).every(([key, value]) => labels[key] === value) &&
    (selector?.matchExpressions ?? []).every((requirement) => meets(requirement, valuesOf(requirement.key)))
  );
}
