// What several commands share: exit codes, the question before a removal, and `--timeout`.

import { createInterface } from "node:readline/promises";
import { type Command, Option } from "commander";
import { collectList, parseDurationMs } from "../../kube/program/flags.ts";

/** Beside 0, and 1 for any other failure. Pipelines depend on these, so none may ever change. */
export const Exit = {
  timedOut: 2,
  /** The object does not exist, or no policy places it. */
  notPlaced: 3,
  /** The rollout was rolled back, or is paused past its deadline. Or a Job failed. */
  rolloutFailed: 4,
} as const;

/** The flags of a command that shows a list, and then does to it what cannot be undone. */
export interface ConsentFlags {
  readonly cluster?: string[];
  readonly yes?: boolean;
  readonly dryRun?: boolean;
}

export function withConsentOptions(command: Command): Command {
  return command
    .option("--cluster <names>", "only these clusters", collectList)
    .option("-y, --yes", "do not ask")
    .option("--dry-run", "only show the list");
}

/** False for a dry run. Throws unless the user agrees. */
export async function consents(question: string, { yes, dryRun }: ConsentFlags, signal: AbortSignal): Promise<boolean> {
  if (dryRun || yes) return !dryRun;
  if (!process.stdin.isTTY || !process.stdout.isTTY) {
    throw new Error("nothing was changed: there is no terminal to ask on, so add --yes to go ahead");
  }
  // The terminal's own line editing keeps Ctrl-C a signal.
  const lines = createInterface({ input: process.stdin, terminal: false, signal });
  process.stdout.write(`${question} [y/N] `);
  const { value: answer = "" } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  signal.throwIfAborted();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Error("nothing was changed");
  return true;
}

export function timeoutOption(description: string, fallback: string): Option {
  return new Option("--timeout <duration>", description)
    .argParser(parseDurationMs)
    .default(parseDurationMs(fallback), fallback);
}
