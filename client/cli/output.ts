// What commands print: YAML and JSON for programs, and tables for people. None of it holds anything that a terminal obeys.

import { Option } from "commander";
import { Scalar, stringify } from "yaml";
import { isObject, parseJson } from "../../kube/meta/json.ts";
import { printable } from "../../kube/program/terminal.ts";
import { resolvePlain } from "./manifests/schema.ts";
import type { MessageName } from "./proto-json.ts";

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

/** One side of a diff. It is empty where the object is absent. */
export function yamlOfJson(json: string): string {
  return json && toYaml(parseJson(json));
}

/** JSON that is safe to print. */
export function toJson(value: unknown): string {
  return escaped(`${JSON.stringify(value, null, 2)}\n`);
}

const GAP = 3;

/** Lays out cells, which may hold any text, as kubectl does. Columns keep their width from one call to the next. */
export class Table {
  readonly #widths: number[] = [];

  lines(rows: readonly (readonly string[])[]): string[] {
    const cells = rows.map((row) => row.map((cell) => printable(cell) || "<none>"));
    for (const row of cells) {
      for (const [at, cell] of row.entries()) this.#widths[at] = Math.max(this.#widths[at] ?? 0, cell.length + GAP);
    }
    return cells.map((row) =>
      row
        .map((cell, at) => cell.padEnd(this.#widths[at] ?? 0))
        .join("")
        .trimEnd(),
    );
  }
}

const DATA_FORMATS = ["json", "yaml"] as const;
export type DataFormat = (typeof DATA_FORMATS)[number];

export function isDataFormat(format: string | undefined): format is DataFormat {
  return DATA_FORMATS.includes(format as DataFormat);
}

/** `-o`, for JSON, YAML and any `others`. */
export function outputOption(...others: readonly string[]): Option {
  return new Option("-o, --output <format>", "output format").choices([...DATA_FORMATS, ...others]);
}

/** Messages of the API, ready for `serialise`. The mapping is loaded only here, since it would slow every start. */
export async function asData(name: MessageName, messages: readonly object[]): Promise<object[]> {
  const { toProtoJson } = await import("./proto-json.ts");
  return messages.map((message) => toProtoJson(name, message));
}

/** Text that a parser reads back exactly, and that a terminal does not obey. */
export function serialise(value: unknown, format: DataFormat): string {
  return (format === "json" ? toJson : toYaml)(value).replace(/\n$/, "");
}

export function printLines(lines: readonly string[]): void {
  if (lines.length > 0) console.log(lines.join("\n"));
}

/** Says what looks like a slip, and changes no exit code. */
export function warn(message: string): void {
  console.error(`Warning: ${printable(message)}`);
}

/** Reports a failure after which the command goes on. It will exit with 1. */
export function complain(message: string): void {
  console.error(`towline: ${printable(message)}`);
  process.exitCode = 1;
}
