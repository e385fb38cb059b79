import { Option } from "commander";
import { Document, visit } from "yaml";
import { printable } from "../../kube/program/terminal.ts";
import { Health } from "../../proto/towline/v1/status.ts";

export const DATA_FORMATS = ["json", "yaml"] as const;
export type DataFormat = (typeof DATA_FORMATS)[number];

export function isDataFormat(format: string | undefined): format is DataFormat {
  return DATA_FORMATS.includes(format as DataFormat);
}

export function outputOption(...formats: readonly string[]): Option {
  return new Option("-o, --output <format>", "output format").choices(formats);
}

/** Both encoders leave some control characters raw. Inside double quotes, an escape means the same. */
function escapeControls(text: string): string {
  return text.replace(/[^\n -~]/g, (char) =>
    printable(char) === char ? char : `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** The generated types hold an enum as its number. Protobuf's JSON mapping, and so grpcurl, gives its name. */
function nameEnums(key: string, value: unknown): unknown {
  if (key !== "health" || typeof value !== "number") return value;
  return Object.entries(Health).find(([, number]) => number === value)?.[0] ?? value;
}

/** Text that a parser reads back exactly, and that a terminal does not obey. Times are in RFC 3339. */
export function serialise(value: object, format: DataFormat): string {
  const json = JSON.stringify(value, nameEnums, 2);
  if (format === "json") return escapeControls(json);
  // Kubernetes' tools read YAML 1.1, where a bare `no` is not a string.
  const document = new Document(JSON.parse(json), { compat: "yaml-1.1" });
  visit(document, {
    Scalar(_key, node) {
      if (typeof node.value === "string" && printable(node.value) !== node.value) node.type = "QUOTE_DOUBLE";
    },
  });
  return escapeControls(document.toString({ lineWidth: 0, doubleQuotedAsJSON: true })).replace(/\n$/, "");
}

export function printLines(lines: readonly string[]): void {
  if (lines.length > 0) console.log(lines.join("\n"));
}
