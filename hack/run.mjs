// The entry of every npm script. It and bootstrap/ run on Node 20 with no node_modules:
// they provide Node 24 and the dependencies, then hand over to commands/<name>.ts.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { runToEnd } from "./bootstrap/child.mjs";
import { ensureDependencies } from "./bootstrap/dependencies.mjs";
import { ensurePrograms, pathWith } from "./bootstrap/programs.mjs";
import { reportFailure } from "./bootstrap/progress.mjs";
import { ROOT } from "./checkout.mjs";

try {
  const [name = "", ...args] = process.argv.slice(2);
  const command = join(ROOT, "hack/commands", `${name}.ts`);
  if (!existsSync(command)) throw new Error(`no command "${name}": see the scripts in package.json`);

  const { node } = await ensurePrograms(["node"]);
  process.env.PATH = pathWith([node]);
  await ensureDependencies(ROOT, node);
  process.exitCode = await runToEnd(node, [command, ...args]);
} catch (error) {
  reportFailure(error);
}
