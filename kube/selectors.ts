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

const INTEGER = /^\d{1,18}$/;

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
    case "Gt":
    case "Lt": {
      const [own = "", bound = ""] = [actual[0], values[0]];
      if (!INTEGER.test(own) || !INTEGER.test(bound)) return false;
      return operator === "Gt" ? BigInt(own) > BigInt(bound) : BigInt(own) < BigInt(bound);
    }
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

const NAME = String.raw`[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?`;
const KEY = `(?:[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?/)?${NAME}`;
const VALUE = new RegExp(`^(?:${NAME})?$`);
const PRESENCE = new RegExp(String.raw`^(!?)\s*(${KEY})$`);
const COMPARISON = new RegExp(String.raw`^(${KEY})\s*(==?|!=|<|>)(.*)$`, "s");
const MEMBERSHIP = new RegExp(String.raw`^(${KEY})\s+(in|notin)\s*\((.*)\)$`, "s");
const OPERATORS: StringMap = { "=": "In", "==": "In", in: "In", "!=": "NotIn", notin: "NotIn", ">": "Gt", "<": "Lt" };
const MAX_SELECTOR_LENGTH = 4_096;

function parseRequirement(term: string): Requirement | undefined {
  const [, not, present] = PRESENCE.exec(term) ?? [];
  if (present) return { key: present, operator: not ? "DoesNotExist" : "Exists" };
  const [, key, word = "", operand = ""] = COMPARISON.exec(term) ?? MEMBERSHIP.exec(term) ?? [];
  const values = (word.endsWith("in") ? operand.split(",") : [operand]).map((value) => value.trim());
  const shape = word === "<" || word === ">" ? INTEGER : VALUE;
  const operator = OPERATORS[word];
  return key && operator && values.every((value) => shape.test(value)) ? { key, operator, values } : undefined;
}

/** Reads a selector as kubectl's -l does: `app=web,tier notin (db,cache),!legacy`. It throws on one that is broken. */
export function parseSelector(text: string): LabelSelector {
  if (text.length > MAX_SELECTOR_LENGTH)
    throw new Error(`a label selector is at most ${MAX_SELECTOR_LENGTH} characters`);
  const terms = text.trim() === "" ? [] : text.split(/,(?![^(]*\))/).map((term) => term.trim());
  const matchExpressions = terms.map((term) => {
    const requirement = parseRequirement(term);
    if (requirement) return requirement;
    const forms = "key, !key, key=value, key!=value, key in (a,b), key notin (a,b), key>1 or key<1";
    throw new Error(`the label selector has ${JSON.stringify(term)} where it needs ${forms}`);
  });
  return { matchExpressions };
}
