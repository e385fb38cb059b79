import { Option } from "commander";
import { toJson, toYaml } from "./encode.ts";
import type { MessageName } from "./proto-json.ts";

export const DATA_FORMATS = ["json", "yaml"] as const;
export type DataFormat = (typeof DATA_FORMATS)[number];

export function isDataFormat(format: string | undefined): format is DataFormat {
  return DATA_FORMATS.includes(format as DataFormat);
}

export function outputOption(...formats: readonly string[]): Option {
  return new Option("-o, --output <format>", "output format").choices(formats);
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
