// `towline demo`. It runs only as a bundle, so its own folder is the package's dist/.
import { join, resolve } from "node:path";
import { Command } from "commander";
import { shellWord } from "../../kube/program/terminal.ts";
import { cacheDir } from "../bootstrap/cache.mjs";
import { reportFailure } from "../bootstrap/progress.mjs";
import { demo } from "./demo.ts";
import { stopFleet } from "./down.ts";

await new Command("towline demo")
  .description("Start a hub and two members on this machine, and deliver an example Deployment to them.")
  .option("--stop", "end the demo and discard its data")
  .option("--dir <dir>", "where its kubeconfigs, logs and data go (default: in Towline's cache)")
  .action(async (flags: { stop?: true; dir?: string }) => {
    const dir = flags.dir ? resolve(flags.dir) : join(cacheDir(), "demo");
    if (flags.stop) return console.log((await stopFleet(dir)) > 0 ? "Stopped the demo" : "The demo is not running");
    const distDir = import.meta.dirname;
    const stopCommand = `towline demo --stop${flags.dir ? ` --dir ${shellWord(dir)}` : ""}`;
    const exampleDir = join(distDir, "../hack/examples");
    console.log(await demo({ dir, distDir, exampleDir, cwd: process.cwd(), stopCommand, installed: true }));
  })
  .parseAsync()
  .catch(reportFailure);
