import type { Command } from "commander";
import { FILE_HEADERS_ONLY, formatPatch } from "diff";
import { messageOf } from "../../kube/meta/errors.ts";
import { type JsonObject, parseJson } from "../../kube/meta/json.ts";
import { compareText, describe } from "../../kube/meta/objects.ts";
import { ExitError } from "../../kube/program/run.ts";
import { printable } from "../../kube/program/terminal.ts";
import { hunksOf } from "../hunks.ts";
import { Change, type DiffResponse } from "../index.ts";
import { explained, type HubFlags, openHub } from "./connection.ts";
import { type FileFlags, filenameOption, loadSources } from "./manifests/manifests.ts";
import { type DataFormat, outputOption, toJson, toYaml, yamlOfJson } from "./output.ts";
import { type Style, styleFor } from "./text.ts";

/** As `kubectl diff` exits. */
const Exit = { same: 0, differs: 1, failed: 2 } as const;

const CHANGES: Partial<Record<Change, { word: string; exit: number }>> = {
  [Change.CHANGE_CREATE]: { word: "create", exit: Exit.differs },
  [Change.CHANGE_UPDATE]: { word: "update", exit: Exit.differs },
  [Change.CHANGE_ADOPT]: { word: "adopt", exit: Exit.differs },
  [Change.CHANGE_RUN]: { word: "run", exit: Exit.differs },
  [Change.CHANGE_DELETE]: { word: "delete", exit: Exit.differs },
  [Change.CHANGE_RETAIN]: { word: "retain", exit: Exit.differs },
  [Change.CHANGE_HOLD]: { word: "held", exit: Exit.differs },
  [Change.CHANGE_REFUSED]: { word: "refused", exit: Exit.failed },
  [Change.CHANGE_UNANSWERED]: { word: "unanswered", exit: Exit.failed },
  [Change.CHANGE_NONE]: { word: "unchanged", exit: Exit.same },
};

/** A kind of answer from a newer hub counts as a failure, so that a pipeline cannot take it for "no change". */
const exitOf = ({ change }: DiffResponse): number => CHANGES[change]?.exit ?? Exit.failed;

export function exitCodeOf(answers: readonly DiffResponse[]): number {
  return answers.reduce<number>((worst, answer) => Math.max(worst, exitOf(answer)), Exit.same);
}

const wordOf = ({ change }: DiffResponse): string => CHANGES[change]?.word ?? "unknown";

/** By cluster, the hub first, and then by object. No locale has a say. */
function inOrder(answers: readonly DiffResponse[]): DiffResponse[] {
  const keyOf = ({ cluster, ref, change, message }: DiffResponse): string =>
    [cluster, ref?.namespace, ref?.kind, ref?.name, ref?.apiVersion, change, message].join("\0");
  return answers.toSorted((a, b) => compareText(keyOf(a), keyOf(b)));
}

function linesOf(answer: DiffResponse, style: Style): string[] {
  const { cluster, ref, message, beforeJson, afterJson } = answer;
  const subject = [cluster ? `cluster ${cluster}` : "hub", ...(ref?.kind ? [describe(ref)] : [])].join(", ");
  const title = printable(`# ${subject}: ${wordOf(answer)}${message && `: ${message.replace(/\s*\n\s*/g, " ")}`}`);
  const heading = exitOf(answer) === Exit.failed ? style.red(title) : style.bold(title);
  const [before = "", after = ""] = [beforeJson, afterJson].map(yamlOfJson);
  if (before === after) return [heading];

  const path = printable([cluster || "hub", ref?.namespace, ref?.kind, ref?.name].filter(Boolean).join("/"));
  const paints: Partial<Record<string, Style["red"]>> = { "-": style.red, "+": style.green, "@": style.cyan };
  const patch = {
    oldFileName: before ? `live/${path}` : "/dev/null",
    newFileName: after ? `planned/${path}` : "/dev/null",
    oldHeader: undefined,
    newHeader: undefined,
    hunks: hunksOf(before, after),
  };
  const lines = formatPatch(patch, FILE_HEADERS_ONLY).split("\n").slice(0, -1);
  return [heading, ...lines.map((line, at) => (at < 2 ? style.bold : paints[line.charAt(0)])?.(line) ?? line)];
}

/** A unified diff for each object. Everything else is on lines that start with `#`. */
export function diffText(answers: readonly DiffResponse[], style: Style): string {
  return inOrder(answers)
    .map((answer) => `${linesOf(answer, style).join("\n")}\n`)
    .join("\n");
}

/** One line for a person, who may not have read every page of the diff. Empty where all is well. */
export function diffTrouble(answers: readonly DiffResponse[]): string {
  const where = (change: Change): string =>
    [...new Set(answers.filter((each) => each.change === change).map(({ cluster }) => cluster || "the hub"))]
      .sort()
      .join(", ");
  const [refusing, silent] = [where(Change.CHANGE_REFUSED), where(Change.CHANGE_UNANSWERED)];
  return [refusing && `refused by ${refusing}`, silent && `no answer from ${silent}`].filter(Boolean).join("; ");
}

function recordOf(answer: DiffResponse): JsonObject {
  const { cluster, ref, message, beforeJson, afterJson } = answer;
  return {
    cluster,
    ref,
    change: wordOf(answer),
    message: message || undefined,
    before: beforeJson ? parseJson(beforeJson) : undefined,
    after: afterJson ? parseJson(afterJson) : undefined,
  };
}

/** For a program. */
export function diffData(answers: readonly DiffResponse[], format: DataFormat): string {
  return (format === "json" ? toJson : toYaml)({ items: inOrder(answers).map(recordOf) });
}

interface DiffFlags extends HubFlags, FileFlags {
  readonly output?: DataFormat;
}

export const DIFF_EXIT_HELP = `
Exits with 0 if nothing would change, 1 if something would, and 2 after an error,
a refusal, or a cluster that did not answer.`;

/** Prints the answers, and gives the exit code. It throws if any is a refusal, or is missing. */
export function showDiff(answers: readonly DiffResponse[], output: DataFormat | undefined): number {
  process.stdout.write(output ? diffData(answers, output) : diffText(answers, styleFor()));
  const trouble = diffTrouble(answers);
  if (trouble) throw new Error(trouble);
  return exitCodeOf(answers);
}

export async function exitAsDiff(running: Promise<number>): Promise<void> {
  process.exitCode = await running.catch((error: unknown) => {
    throw new ExitError(Exit.failed, messageOf(explained(error)));
  });
}

async function runDiff(flags: DiffFlags, signal: AbortSignal): Promise<number> {
  const sources = await loadSources(flags, signal);
  const { api, namespace } = await openHub(flags, signal);
  const objectsJson = sources.map(({ object }) => Buffer.from(JSON.stringify(object)));
  return showDiff(await Array.fromAsync(api.diff({ objectsJson, namespace }, { signal })), flags.output);
}

export function addDiffCommand(program: Command, signal: AbortSignal): void {
  program
    .command("diff")
    .description("show what applying these files would change in each member, and write nothing")
    .addOption(filenameOption("a file, a folder, or - for standard input").makeOptionMandatory())
    .option("-R, --recursive", "also read the folders in a folder")
    .addOption(outputOption())
    .addHelpText("after", DIFF_EXIT_HELP)
    .action((flags: DiffFlags) => exitAsDiff(runDiff(flags, signal)));
}
