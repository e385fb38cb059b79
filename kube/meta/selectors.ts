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

/** A selector is tested against every template or cluster, so its long lists are indexed once. It must not change. */
const sets = new WeakMap<readonly string[], ReadonlySet<string>>();
const pairs = new WeakMap<StringMap, readonly [string, string][]>();
const SHORT_LIST = 8;

function includes(values: readonly string[], value: string): boolean {
  if (values.length <= SHORT_LIST) return values.includes(value);
  const set = sets.get(values) ?? new Set(values);
  sets.set(values, set);
  return set.has(value);
}

function pairsOf(labels: StringMap | undefined): readonly [string, string][] {
  if (!labels) return [];
  const known = pairs.get(labels);
  if (known) return known;
  const entries = Object.entries(labels);
  if (entries.length > SHORT_LIST) pairs.set(labels, entries);
  return entries;
}

/** Whether the values that something has under a key meet the requirement. An unknown operator matches nothing. */
export function meets({ operator, values = [] }: Requirement, actual: readonly string[]): boolean {
  switch (operator) {
    case "In":
      return actual.some((value) => includes(values, value));
    case "NotIn":
      return !actual.some((value) => includes(values, value));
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
    pairsOf(selector?.matchLabels).every(([key, value]) => labels[key] === value) &&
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

/** Splits at the commas that are not between brackets. */
function termsOf(text: string): string[] {
  const terms = [""];
  let isInList = false;
  for (const char of text) {
    if (char === "(" || char === ")") isInList = char === "(";
    if (char === "," && !isInList) terms.push("");
    else terms[terms.length - 1] += char;
  }
  return terms.map((term) => term.trim());
}

/** Reads a selector as kubectl's -l does: `app=web,tier notin (db,cache),!legacy`. It throws on one that is broken. */
export function parseSelector(text: string): LabelSelector {
  if (text.length > MAX_SELECTOR_LENGTH)
    throw new Error(`a label selector is at most ${MAX_SELECTOR_LENGTH} characters`);
  const terms = text.trim() === "" ? [] : termsOf(text);
  const matchExpressions = terms.map((term) => {
    const requirement = parseRequirement(term);
    if (requirement) return requirement;
    const forms = "key, !key, key=value, key!=value, key in (a,b), key notin (a,b), key>1 or key<1";
    throw new Error(`the label selector has ${JSON.stringify(term)} where it needs ${forms}`);
  });
  return { matchExpressions };
}
