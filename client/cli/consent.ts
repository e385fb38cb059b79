import { createInterface } from "node:readline/promises";
import type { Command } from "commander";
import { collectList } from "../../kube/program/flags.ts";

/** For a command that shows a list, and then does to it what cannot be undone. */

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
