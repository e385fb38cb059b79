// The `towline` command. Each of its commands has a file here, or a folder where it needs several.

import { parseDialAddress } from "../../kube/program/flags.ts";
import { createCommand, exitCodeOf, runProgram } from "../../kube/program/run.ts";
import { addBackupCommands } from "./backup/commands.ts";
import { addBundleCommands } from "./bundle/bundle.ts";
import { addCaCommands } from "./ca.ts";
import { addCompletionCommand, COMPLETE, complete } from "./completion.ts";
import { addConfirmCommand } from "./confirm.ts";
import { explained } from "./connection.ts";
import { addCordonCommands } from "./cordon.ts";
import { addDemoCommand } from "./demo.ts";
import { addDiffCommand } from "./diff.ts";
import { addDoctorCommand } from "./doctor/doctor.ts";
import { addDrainCommand } from "./drain.ts";
import { addExplainCommand } from "./explain.ts";
import { addGetCommand } from "./get/get.ts";
import { addInterpretCommand } from "./interpret/command.ts";
import { addLogsCommand } from "./logs.ts";
import { addDescribeCommand } from "./look/describe.ts";
import { addTopCommand } from "./look/top.ts";
import { addPromoteCommand } from "./promote.ts";
import { addPruneCommand } from "./prune.ts";
import { addRebalanceCommand } from "./rebalance.ts";
import { addReleaseCommand } from "./release.ts";
import { addRolloutCommands } from "./rollout/rollout.ts";
import { addStatusCommand } from "./status/status.ts";
import { addTokenCommands } from "./token.ts";
import { addExecCommands } from "./tools/exec.ts";
import { addKubectlCommands } from "./tools/kubectl.ts";
import { addUiCommand } from "./ui/command.ts";
import { addUnjoinCommand } from "./unjoin.ts";

const args = process.argv.slice(2);
/** What follows `--` may be meant for another program, and is left as it is. */
const ownArgs = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
/** From `diff`, 1 means "it differs". */
const FAILED = ownArgs.includes("diff") ? 2 : 1;

function main(signal: AbortSignal): Promise<unknown> {
  const program = createCommand("towline", "Manages a Towline hub and its fleet.")
    .exitOverride(({ exitCode }) => process.exit(exitCode && FAILED))
    .configureHelp({ showGlobalOptions: true })
    .option("-n, --namespace <name>", "namespace to use (default: the context's)")
    .option("--hub <host:port>", "the hub's gRPC endpoint (default: the address in hub-info)", parseDialAddress)
    .hook("preAction", (_program, command) => {
      // Each action gets the global flags among its own.
      for (const [name, value] of Object.entries(command.optsWithGlobals())) command.setOptionValue(name, value);
    });
  addGetCommand(program, signal);
  addDescribeCommand(program, signal);
  addTopCommand(program, signal);
  addStatusCommand(program, signal);
  addExplainCommand(program, signal);
  addUiCommand(program, signal);
  addBundleCommands(program, signal);
  addRolloutCommands(program, signal);
  addDiffCommand(program, signal);
  addInterpretCommand(program, signal);
  addPromoteCommand(program, signal);
  addLogsCommand(program, signal);
  addExecCommands(program, signal);
  addKubectlCommands(program, signal);
  addDoctorCommand(program, signal);
  addTokenCommands(program, signal);
  addCaCommands(program, signal);
  addCordonCommands(program, signal);
  addDrainCommand(program, signal);
  addRebalanceCommand(program, signal);
  addUnjoinCommand(program, signal);
  addConfirmCommand(program, signal);
  addBackupCommands(program, signal);
  addReleaseCommand(program, signal);
  addPruneCommand(program, signal);
  addCompletionCommand(program);
  addDemoCommand(program);

  if (args[0] === COMPLETE) return complete(program, args.slice(1), signal);
  // kubectl takes `-o=json`, where commander would keep the `=`.
  const words = ownArgs.flatMap((arg) => /^(-[a-zA-Z])=(.*)$/s.exec(arg)?.slice(1) ?? arg);
  words.push(...args.slice(ownArgs.length));
  return program.parseAsync(words, { from: "user" }).catch((error: unknown) => Promise.reject(explained(error)));
}

// Node ignores SIGPIPE. A reader that has gone ends the command quietly, as it would any other, and not as a success.
for (const out of [process.stdout, process.stderr]) {
  out.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code === "EPIPE") process.exit(exitCodeOf("SIGPIPE"));
    if (out === process.stdout) process.stderr.write(`towline: cannot write the output: ${error.message}\n`);
    process.exit(FAILED);
  });
}

await runProgram("towline", main, { task: true });
