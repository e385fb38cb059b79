// Runs the integration tests that `npm test` leaves out for their length. Arguments go to vitest.
import { join } from "node:path";
import { runToEnd } from "../bootstrap/child.mjs";
import { ROOT } from "../checkout.mjs";

// Many of them mostly wait, for a timeout or a slow link, so two cores carry three at a time.
const args = ["run", "--project=slow", "--maxWorkers=3", ...process.argv.slice(2)];
process.exitCode = await runToEnd(join(ROOT, "node_modules/.bin/vitest"), args, { cwd: ROOT });
