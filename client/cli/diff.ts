import { type Command, Option } from "commander";
import { messageOf } from "../../kube/meta/errors.ts";
import { dig } from "../../kube/meta/json.ts";
import { ExitError } from "../../kube/program/run.ts";
import { explained, type HubFlags, openHub } from "./connection.ts";
import { diffData, diffText, diffTrouble, Exit, exitCodeOf } from "./diff-print.ts";
import { readManifests, type Source } from "./manifests/manifests.ts";
import { styleFor } from "./style.ts";

interface DiffFlags extends HubFlags {
  readonly filename: readonly string[];
  readonly recursive?: boolean;
  readonly output?: "json" | "yaml";
}

const MAX_OBJECTS = 1_000;

const EXIT_HELP = `
Exits with 0 if nothing would change, 1 if something would, and 2 after an error,
a refusal, or a cluster that did not answer.`;

/** Why these objects cannot be sent. `namespace` is that of `-n`, which kubectl does not let a file overrule. */
export function problemWith(sources: readonly Source[], namespace: string | undefined): string | undefined {
  if (sources.length === 0) return "the files hold no objects";
  if (sources.length > MAX_OBJECTS) return `the files hold ${sources.length} objects, and the limit is ${MAX_OBJECTS}`;
  const stray = sources.find(({ object }) => (dig(object, "metadata", "namespace") || namespace) !== namespace);
  return namespace && stray
    ? `${stray.origin}: the object is not in the namespace "${namespace}" that -n names`
    : undefined;
}

async function runDiff(flags: DiffFlags, signal: AbortSignal): Promise<number> {
  signal.addEventListener("abort", () => process.stdin.destroy(), { once: true });
  const sources = await readManifests(flags.filename, { recursive: flags.recursive, stdin: process.stdin });
  const problem = problemWith(sources, flags.namespace);
  if (problem) throw new Error(problem);

  const { api, namespace } = await openHub(flags, signal);
  const objectsJson = sources.map(({ object }) => Buffer.from(JSON.stringify(object)));
  const answers = await Array.fromAsync(api.diff({ objectsJson, namespace }, { signal }));
  process.stdout.write(flags.output ? diffData(answers, flags.output) : diffText(answers, styleFor()));
  const trouble = diffTrouble(answers);
  if (trouble) throw new Error(trouble);
  return exitCodeOf(answers);
}

export function addDiffCommand(program: Command, signal: AbortSignal): void {
  program
    .command("diff")
    .description("show what applying these files would change in each member, and write nothing")
    .requiredOption(
      "-f, --filename <path>",
      "a file, a folder, or - for standard input; may be repeated",
      (path: string, earlier: readonly string[] = []) => [...earlier, path],
    )
    .option("-R, --recursive", "also read the folders in a folder")
    .addOption(new Option("-o, --output <format>", "print for a program").choices(["json", "yaml"]))
    .addHelpText("after", EXIT_HELP)
    .action(async (_options: unknown, command: Command) => {
      process.exitCode = await runDiff(command.optsWithGlobals<DiffFlags>(), signal).catch((error: unknown) => {
        throw new ExitError(Exit.failed, messageOf(explained(error)));
      });
    });
}
