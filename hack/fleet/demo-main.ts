// The program behind `towline demo`, which describes its flags. It runs only as a bundle, in the package's dist/.
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { shellWord } from "../../kube/program/terminal.ts";
import { cacheDir } from "../bootstrap/cache.mjs";
import { reportFailure } from "../bootstrap/progress.mjs";
import { demo } from "./demo.ts";
import { stopFleet } from "./down.ts";

async function main(): Promise<string> {
  const { values: flags } = parseArgs({ options: { stop: { type: "boolean" }, dir: { type: "string" } } });
  const dir = flags.dir ? resolve(flags.dir) : join(cacheDir(), "demo");
  if (flags.stop) return (await stopFleet(dir)) > 0 ? "Stopped the demo" : "The demo is not running";
  const distDir = import.meta.dirname;
  const stopCommand = `towline demo --stop${flags.dir ? ` --dir ${shellWord(dir)}` : ""}`;
  const exampleDir = join(distDir, "../hack/examples");
  return demo({ dir, distDir, exampleDir, cwd: process.cwd(), stopCommand, installed: true });
}

await main().then(console.log, reportFailure);
