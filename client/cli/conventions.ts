// What several commands share: exit codes, the kinds' rules, and the question before a removal.

import { createInterface } from "node:readline/promises";
import type { Command } from "commander";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { collectList } from "../../kube/program/flags.ts";
import { ExitError } from "../../kube/program/run.ts";

// Any other failure exits with 1. Pipelines depend on these codes, so none may ever change.
export const timedOut = (message: string): Error => new ExitError(2, message);
/** The object does not exist, or no policy places it. */
export const notPlaced = (message: string, options?: ErrorOptions): Error => new ExitError(3, message, options);
/** The rollout was rolled back, or is paused past its deadline. Or a Job failed. */
export const rolloutFailed = (message: string): Error => new ExitError(4, message);

/** The rules of the built-in kinds. */
export const interpreter = new Interpreter();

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
