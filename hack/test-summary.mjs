// Prints "N passed, N failed" from the vitest JSON report that the first argument names.
import { existsSync, readFileSync } from "node:fs";

/** @typedef {{ status: string, assertionResults: { status: string }[] }} FileResult */

const [, , reportFile = ""] = process.argv;
/** @type {FileResult[]} */
let files = [];
if (existsSync(reportFile)) {
  files = JSON.parse(readFileSync(reportFile, "utf8")).testResults;
} else {
  console.error("vitest wrote no report");
  process.exitCode = 1;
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
