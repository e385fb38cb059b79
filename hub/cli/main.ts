import { createCommand, runProgram } from "../../kube/program/run.ts";
import { addTokenCommands } from "./token.ts";

await runProgram("towline", (signal) => {
  const program = createCommand("towline", "Manages a Towline hub and its fleet.");
  program.configureHelp({ showGlobalOptions: true });
  addTokenCommands(program, signal);
  // A program of its own, beside this one: it holds the local fleet, which the hub's code may not import.
  program
    .executableDir(import.meta.dirname)
    .command("demo", "run a hub and two members on this machine", { executableFile: "towline-demo.js" });
  return program.parseAsync();
});
