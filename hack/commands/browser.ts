// Runs the web page's tests in a real browser. Arguments go to vitest.
import { join } from "node:path";
import { runToEnd } from "../bootstrap/child.mjs";
import { ROOT } from "../checkout.mjs";

const args = ["run", "--project=browser", ...process.argv.slice(2)];
process.exitCode = await runToEnd(join(ROOT, "node_modules/.bin/vitest"), args, { cwd: ROOT });
