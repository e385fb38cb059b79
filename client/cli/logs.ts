import { once } from "node:events";
import { type Command, InvalidArgumentError } from "commander";
import { collectList, parseDurationMs } from "../../kube/program/flags.ts";
import { printable } from "../../kube/program/terminal.ts";
import type { LogsResponse } from "../index.ts";
import { type HubFlags, openHub } from "./connection.ts";
import { complain } from "./output.ts";
import { resolveRef } from "./refs.ts";
import { type Style, styleFor } from "./text.ts";

interface LogsFlags extends HubFlags {
  readonly cluster?: string[];
  readonly follow?: boolean;
  readonly object?: string;
  readonly container?: string;
  readonly tail?: number;
  /** In milliseconds. */
  readonly since?: number;
}

const COLOURS = ["cyan", "green", "magenta", "yellow", "blue"] as const;

function parseTail(text: string): number {
  if (!/^(-1|\d{1,9})$/.test(text)) throw new InvalidArgumentError("Expected a number of lines, or -1 for all.");
  return Number(text);
}

function sourceOf({ cluster, pod }: LogsResponse): string {
  return printable(pod ? `${cluster}/${pod}` : cluster);
}

/** A pod's own colours are dropped, and its tabs kept. No other control character gets through. */
export function safeLine(line: Buffer): string {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: it matches the escape sequence that sets a colour
  const text = line.toString().replace(/\u001b\[[\d;]*m|\r$/g, "");
  return text.split("\t").map(printable).join("\t");
}

/** Each line behind its cluster and pod, in a colour that the pod keeps. */
export function formatLines(response: LogsResponse, style: Style): string {
  const source = sourceOf(response);
  const sum = Buffer.from(source).reduce((total, byte) => total + byte, 0);
  const prefix = style[COLOURS[sum % COLOURS.length] ?? "cyan"](`[${source}]`);
  return response.lines.map((line) => `${prefix} ${safeLine(line)}\n`).join("");
}

async function printLogs(args: readonly string[], flags: LogsFlags, signal: AbortSignal): Promise<void> {
  const hub = await openHub(flags, signal);
  const request = {
    ref: await resolveRef(hub.kube, hub.namespace, args),
    object: flags.object === undefined ? undefined : await resolveRef(hub.kube, "", [flags.object]),
    clusters: flags.cluster,
    follow: flags.follow,
    container: flags.container,
    tailLines: flags.tail === -1 ? undefined : flags.tail,
    sinceSeconds: flags.since && Math.ceil(flags.since / 1000),
  };
  const style = styleFor();
  for await (const response of hub.api.logs(request, { signal })) {
    if (!process.stdout.write(formatLines(response, style))) await once(process.stdout, "drain", { signal });
    if (response.error) complain(`${sourceOf(response)}: ${response.error}`);
  }
}

export function addLogsCommand(program: Command, signal: AbortSignal): void {
  program
    .command("logs")
    .description("print the logs of a workload's pods, from every cluster that runs it")
    .argument("<workload...>", "TYPE/NAME or TYPE NAME, such as deploy/web")
    .option("--cluster <names>", "only these clusters", collectList)
    .option("--object <type/name>", "of a Bundle: only this workload or hook, such as job/migrate")
    .option("-f, --follow", "go on printing, also from new pods and restarted containers")
    .option("-c, --container <name>", "container to read (default: each pod's default container)")
    .option("--tail <lines>", "start this many lines before the end of each log", parseTail)
    .option("--since <duration>", "start this long ago, such as 90s or 1h", parseDurationMs)
    .action((args: string[], flags: LogsFlags) => printLogs(args, flags, signal));
}
