import { isObject } from "../../../../kube/meta/json.ts";

/** Text that every YAML reader, of 1.1 or 1.2, takes for a string and that needs no quotes anywhere. */
const PLAIN = /^(?!(?:y|n|yes|no|on|off|true|false|null|e-?\d+)$)[a-z/][\w./-]*$/i;
const UNPRINTABLE = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

export function quote(text: string): string {
  return JSON.stringify(text).replace(UNPRINTABLE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** A JSON value on one line. */
export function flowText(value: unknown): string {
  if (typeof value === "string") return PLAIN.test(value) ? value : quote(value);
  if (Array.isArray(value)) return `[${value.map(flowText).join(", ")}]`;
  // YAML 1.1 wants a point before an exponent.
  if (!isObject(value)) return JSON.stringify(value).replace(/^(-?\d+)e/, "$1.0e");
  const members = Object.entries(value).map(([key, child]) => `${flowText(key)}: ${flowText(child)}`);
  return `{${members.join(", ")}}`;
}

/** The entries of a list or map in block style; none for a scalar or an empty one. */
function blockEntries(value: unknown, newline: string): string[] {
  if (Array.isArray(value)) return value.map((item) => `-${afterDash(item, newline)}`);
  if (!isObject(value)) return [];
  return Object.entries(value).map(([key, child]) => `${flowText(key)}:${afterColon(child, newline)}`);
}

/** Here and below, `newline` is a line break followed by the indentation of the enclosing entry. */
export function blockText(value: unknown, newline: string): string {
  return blockEntries(value, newline).join(newline) || flowText(value);
}

export function afterDash(value: unknown, newline: string): string {
  return ` ${blockText(value, `${newline}  `)}`;
}

export function afterColon(value: unknown, newline: string): string {
  const inner = `${newline}  `;
  const entries = blockEntries(value, inner);
  return entries.length > 0 ? inner + entries.join(inner) : ` ${flowText(value)}`;
}

/** About how many characters of indentation a value takes in block style, from a column on. */
export function sizeInBlock(value: unknown, column: number): number {
  if (!Array.isArray(value) && !isObject(value)) return column;
  return Object.values(value).reduce((size: number, child) => size + sizeInBlock(child, column + 2), column);
}
