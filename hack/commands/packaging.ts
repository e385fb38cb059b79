// Runs the slow tests of the package and the charts' programs. Arguments go to vitest.
import { join } from "node:path";
import { runToEnd } from "../bootstrap/child.mjs";
import { ROOT } from "../checkout.mjs";

const args = ["run", "--project=packaging", ...process.argv.slice(2)];
process.exitCode = await runToEnd(join(ROOT, "node_modules/.bin/vitest"), args, { cwd: ROOT });
