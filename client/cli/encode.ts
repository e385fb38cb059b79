import { Scalar, stringify } from "yaml";
import { isObject } from "../../kube/meta/json.ts";
import { resolvePlain } from "./manifests/schema.ts";

/** What a terminal would obey, and what YAML 1.1 takes for a line break. */
const UNSAFE = /[^\P{Cc}\t\n]|[\p{Bidi_Control}\u2028\u2029]/gu;
const LAYOUT = {
  compat: "yaml-1.1",
  indentSeq: false,
  lineWidth: 0,
  blockQuote: "literal",
  doubleQuotedAsJSON: true,
} as const;

/** Sound only where such characters stand in double quotes. */
function escaped(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function yamlText(text: string): Scalar<string> | string {
  // A block that holds only white space would lose some of it.
  const needsQuotes = text.search(UNSAFE) >= 0 || /^(\s*|<<)$/.test(text) || resolvePlain(text) !== text;
  return needsQuotes ? Object.assign(new Scalar(text), { type: Scalar.QUOTE_DOUBLE }) : text;
}

function yamlValue(value: unknown): unknown {
  if (typeof value === "string") return yamlText(value);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(yamlValue);
  // All that is left besides objects is a large integer from `parseJson`.
  if (!isObject(value)) return BigInt(JSON.stringify(value));
  const keys = Object.keys(value)
    .filter((key) => value[key] !== undefined)
    .sort();
  return new Map(keys.map((key) => [yamlText(key), yamlValue(value[key])]));
}

/** YAML with sorted keys, which is safe to print and which kubectl reads back as the same value. */
export function toYaml(value: unknown): string {
  return escaped(stringify(yamlValue(value), LAYOUT));
}

/** JSON that is safe to print. */
export function toJson(value: unknown): string {
  return escaped(`${JSON.stringify(value, null, 2)}\n`);
}
