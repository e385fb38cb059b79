// `towline bundle`: manifests, such as a rendered Helm chart's, that are delivered as one unit.

import type { Command } from "commander";
import { collectList, durationOption } from "../../../kube/program/flags.ts";
import { DIFF_EXIT_HELP, exitAsDiff } from "../diff.ts";
import { filenameOption } from "../manifests/manifests.ts";
import { outputOption } from "../output.ts";
import { type ApplyFlags, applyBundle } from "./apply.ts";
import { type DeleteFlags, deleteBundle } from "./delete.ts";
import { type DiffFlags, diffBundle } from "./diff.ts";
import { type GetFlags, listBundles, printBundle } from "./get.ts";
import { withSettingOptions } from "./settings.ts";

const APPLY_HELP = `
A setting that no flag names stays as it is. With --cluster-scoped, -n is the namespace of
manifests that name none.

Exit codes: 0 stored or, with --wait, ready; 1 error; 2 timed out; 3 not placed; 4 a hook or a rollout failed.`;

export function addBundleCommands(program: Command, signal: AbortSignal): void {
  const bundle = program.command("bundle").description("deliver manifests, such as a Helm chart's, as one unit");
  const add = (usage: string, description: string): Command =>
    bundle
      .command(usage)
      .description(description)
      .option("--cluster-scoped", "a ClusterBundle, which may hold anything");
  const withInput = (command: Command): Command =>
    withSettingOptions(
      command
        .addOption(filenameOption("a file, a folder, or - for standard input").makeOptionMandatory())
        .option("-R, --recursive", "also read the folders in a folder"),
    );
  const withWait = (command: Command, until: string): Command =>
    command
      .option("--wait", `show progress until ${until}`)
      .addOption(durationOption("--timeout", "how long to wait; implies --wait", "5m").implies({ wait: true }));

  withWait(withInput(add("apply <name>", "make these manifests the Bundle's content")), "it is ready in every cluster")
    .addHelpText("after", APPLY_HELP)
    .action((name: string, flags: ApplyFlags) => applyBundle(name, flags, signal));
  withInput(add("diff <name>", "show what the same apply would change in each member, and write nothing"))
    .option("--cluster <names>", "show only these clusters", collectList)
    .addOption(outputOption())
    .addHelpText("after", DIFF_EXIT_HELP)
    .action((name: string, flags: DiffFlags) => exitAsDiff(diffBundle(name, flags, signal)));
  add("get [name]", "list Bundles, or print one Bundle's manifests")
    .option("-A, --all-namespaces", "Bundles in every namespace")
    .addOption(outputOption("name"))
    .action((name: string | undefined, flags: GetFlags) =>
      name === undefined ? listBundles(flags, signal) : printBundle(name, flags, signal),
    );
  withWait(add("delete <name>", "show what a Bundle delivered, then remove it from every cluster"), "it has gone")
    .option("-y, --yes", "do not ask")
    .option("--dry-run", "only show the list")
    .addHelpText(
      "after",
      "\nExit codes: 0 deleted; 1 error; 2 timed out, and the hub goes on; 3 there is no such Bundle.",
    )
    .action((name: string, flags: DeleteFlags) => deleteBundle(name, flags, signal));
}
