import type { Command } from "commander";
import { parseJson } from "../../kube/meta/json.ts";
import { printable } from "../../kube/program/terminal.ts";
import { type HubFlags, openHub } from "./connection.ts";
import { type DataFormat, outputOption, toJson, toYaml } from "./output.ts";
import { resolveRef } from "./refs.ts";

interface PromoteFlags extends HubFlags {
  readonly cluster: string;
  readonly dependencies?: boolean;
  readonly output?: DataFormat;
}

async function promote(args: readonly string[], flags: PromoteFlags, signal: AbortSignal): Promise<void> {
  const { kube, namespace, api } = await openHub(flags, signal);
  const ref = await resolveRef(kube, namespace, args);
  const request = { ref, cluster: flags.cluster, dependencies: flags.dependencies };
  const { objectsJson, notes } = await api.promote(request, { signal });
  const items = objectsJson.map((text) => parseJson(text));
  process.stdout.write(
    flags.output === "json" ? toJson({ apiVersion: "v1", kind: "List", items }) : items.map(toYaml).join("---\n"),
  );
  for (const note of notes) process.stderr.write(`towline: ${printable(note)}\n`);
}

export function addPromoteCommand(program: Command, signal: AbortSignal): void {
  program
    .command("promote")
    .description("print the template and policy that take over what a member already runs")
    .argument("<object...>", "TYPE/NAME or TYPE NAME, such as deploy/web")
    .requiredOption("--cluster <name>", "the member that runs it")
    .option("--dependencies", "also the ConfigMaps, Secrets, claims and ServiceAccount that it names")
    .addOption(outputOption())
    .action((args: string[], flags: PromoteFlags) => promote(args, flags, signal));
}
