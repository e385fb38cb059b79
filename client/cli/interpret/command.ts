import { type Command, InvalidArgumentError, Option } from "commander";
import { titleOf } from "../../../kube/api/definitions.ts";
import { describes } from "../../../kube/kinds/definition-layers.ts";
import { describe, groupKind, type Manifest, refOf } from "../../../kube/meta/objects.ts";
import { printable } from "../../../kube/program/terminal.ts";
import { type FileFlags, filenameOption, loadSources, readManifests, type Source } from "../manifests/manifests.ts";
import { complain, type DataFormat, outputOption, printLines, serialise, toYaml, warn } from "../output.ts";
import { askAll, type Operation } from "./operations.ts";
import { interpreterOf } from "./rules.ts";

interface InterpretFlags extends FileFlags {
  readonly rules?: readonly string[];
  readonly observed?: readonly string[];
  readonly replicas: number;
  readonly output?: DataFormat;
}

function parseCount(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Give a whole number.");
  return Number(text);
}

function pathsOption(flag: string, description: string): Option {
  const collect = (path: string, earlier: readonly string[] = []): string[] => [...earlier, path];
  return new Option(`${flag} <path>`, `${description}; may be repeated`).argParser(collect);
}

export function operationLines({ operation, source, result, error }: Operation): string[] {
  if (!source) return [`  ${operation}: nothing answers this`];
  const head = `  ${operation}, by ${printable(source)}:`;
  if (error !== undefined) return [`${head} failed`, `    ${printable(error)}`];
  const lines = toYaml(result).trimEnd().split("\n");
  const isShort = typeof result !== "object" || Object.keys(result ?? {}).length === 0;
  return isShort ? [`${head} ${lines.join(" ")}`] : [head, ...lines.map((line) => `    ${line}`)];
}

/** The copies of an object among those that members have, in the order given. Without any, it stands for its own copy. */
function copiesOf(object: Manifest, observed: readonly Source[]): [Manifest, ...Manifest[]] {
  const isCopy = (each: Manifest): boolean =>
    groupKind(each) === groupKind(object) && each.metadata.name === object.metadata.name;
  const [first, ...more] = observed.map((each) => each.object).filter(isCopy);
  if (!first && observed.length > 0) warn(`--observed has no ${object.kind} named ${object.metadata.name}`);
  return [first ?? object, ...more];
}

async function interpret(flags: InterpretFlags, signal: AbortSignal): Promise<void> {
  const { filename = [], rules: rulePaths = [], observed: observedPaths = [], recursive } = flags;
  if ([filename, rulePaths, observedPaths].filter((paths) => paths.includes("-")).length > 1) {
    throw new Error("standard input can be read only once");
  }
  const objects = (await loadSources(flags, signal)).map(({ object }) => object);
  const read = (paths: readonly string[]): Promise<Source[]> =>
    readManifests(paths, { recursive, stdin: process.stdin });
  const [given, observed] = await Promise.all([read(rulePaths), read(observedPaths)]);
  if (rulePaths.length > 0 && given.length === 0) throw new Error("the files of --rules hold no objects");
  const { interpreter, definitions } = await interpreterOf(given);

  const compiled = definitions.list();
  for (const { definition, errors } of compiled) {
    const title = titleOf(definition);
    for (const error of errors) complain(error.startsWith(title) ? error : `${title}: ${error}`);
  }
  if (compiled.length > 0 && !compiled.some(({ definition }) => objects.some((each) => describes(definition, each)))) {
    warn("no rule or script in --rules has the apiVersion and kind of an object as its target");
  }

  const items = [];
  for (const object of objects) {
    if (flags.namespace) object.metadata.namespace ||= flags.namespace;
    const rules = interpreter.rulesOf(object);
    await rules.prepare?.();
    const operations = askAll(rules, { object, observed: copiesOf(object, observed), replicas: flags.replicas });
    if (operations.some(({ error }) => error !== undefined)) process.exitCode = 1;
    items.push({ object: refOf(object), operations });
  }
  if (flags.output) return console.log(serialise({ items }, flags.output));
  for (const { object, operations } of items)
    printLines([printable(describe(object)), ...operations.flatMap(operationLines)]);
}

export function addInterpretCommand(program: Command, signal: AbortSignal): void {
  program
    .command("interpret")
    .description("show what rules and scripts make of an object, without a hub")
    .addOption(filenameOption("a file or folder with the objects, or - for standard input").makeOptionMandatory())
    .option("-R, --recursive", "also read the folders in a folder")
    .addOption(pathsOption("--rules", "a file or folder with KindRules, ResourceInterpreterCustomizations or CRDs"))
    .addOption(pathsOption("--observed", "the object as a member has it, with its status (default: the object itself)"))
    .option("--replicas <count>", "the share of one cluster to try", parseCount, 1)
    .addOption(outputOption())
    .action((flags: InterpretFlags) => interpret(flags, signal));
}
