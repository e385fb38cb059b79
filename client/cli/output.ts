import { Option } from "commander";
import { Health } from "../index.ts";
import { toJson, toYaml } from "./encode.ts";

export const DATA_FORMATS = ["json", "yaml"] as const;
export type DataFormat = (typeof DATA_FORMATS)[number];

export function isDataFormat(format: string | undefined): format is DataFormat {
  return DATA_FORMATS.includes(format as DataFormat);
}

export function outputOption(...formats: readonly string[]): Option {
  return new Option("-o, --output <format>", "output format").choices(formats);
}

/** The generated types hold an enum as its number. Protobuf's JSON mapping, and so grpcurl, gives its name. */
function nameEnums(key: string, value: unknown): unknown {
  if (key !== "health" || typeof value !== "number") return value;
  return Object.entries(Health).find(([, number]) => number === value)?.[0] ?? value;
}

/** Text that a parser reads back exactly, and that a terminal does not obey. Times are in RFC 3339. */
export function serialise(value: object, format: DataFormat): string {
  const plain: unknown = JSON.parse(JSON.stringify(value, nameEnums));
  return (format === "json" ? toJson : toYaml)(plain).replace(/\n$/, "");
}

export function printLines(lines: readonly string[]): void {
  if (lines.length > 0) console.log(lines.join("\n"));
}
