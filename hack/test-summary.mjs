// Prints "N passed, N failed" summed over the vitest JSON reports that the arguments name.
import { existsSync, readFileSync } from "node:fs";

/** @typedef {{ status: string, assertionResults: { status: string }[] }} FileResult */

/** @type {FileResult[]} */
const files = [];
for (const reportFile of process.argv.slice(2)) {
  if (existsSync(reportFile)) {
    files.push(...JSON.parse(readFileSync(reportFile, "utf8")).testResults);
  } else {
    console.error(`vitest did not write ${reportFile}`);
    // A suite that could not start counts as one failure.
    files.push({ status: "failed", assertionResults: [] });
  }
}

let passed = 0;
let failed = 0;
for (const { status, assertionResults } of files) {
  const count = (/** @type {string} */ wanted) => assertionResults.filter((test) => test.status === wanted).length;
  passed += count("passed");
  // A file that cannot be loaded or set up has no failed test, but is a failure.
  failed += Math.max(count("failed"), status === "failed" ? 1 : 0);
}
console.log(`${passed} passed, ${failed} failed`);
if (failed > 0) process.exitCode = 1;
