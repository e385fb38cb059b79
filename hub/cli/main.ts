import { createCommand, runProgram } from "../../kube/program/run.ts";
import { addTokenCommands } from "./token.ts";

await runProgram("towline", (signal) => {
  const program = createCommand("towline", "Manages a Towline hub and its fleet.");
  program.configureHelp({ showGlobalOptions: true });
  addTokenCommands(program, signal);
  return program.parseAsync();
});
