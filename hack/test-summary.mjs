// Prints each failure, and then "N passed, N failed", from the vitest JSON reports that the arguments name.
import { existsSync, readFileSync } from "node:fs";

/** @typedef {{ status: string, fullName: string, failureMessages: string[] | null }} TestResult */
/** @typedef {{ name: string, status: string, message: string, assertionResults: TestResult[] }} FileResult */

/** The failures are repeated here because a long log is read from its end. */
const MESSAGE_LENGTH = 1_500;

/** @type {FileResult[]} */
const files = [];
for (const reportFile of process.argv.slice(2)) {
  if (existsSync(reportFile)) {
    files.push(...JSON.parse(readFileSync(reportFile, "utf8")).testResults);
  } else {
    // A suite that could not start counts as one failure.
    files.push({ name: reportFile, status: "failed", message: "vitest did not write it", assertionResults: [] });
  }
}

/** @param {FileResult} file */
function failuresOf({ name, status, message, assertionResults }) {
  const failures = assertionResults
    .filter((test) => test.status === "failed")
    .map(({ fullName, failureMessages }) => `${name} > ${fullName}\n${failureMessages?.join("\n")}`);
  // A file that cannot be loaded or set up has no failed test, but is a failure.
  return failures.length === 0 && status === "failed" ? [`${name}\n${message}`] : failures;
}

const failures = files.flatMap(failuresOf);
const passed = files.flatMap((file) => file.assertionResults).filter((test) => test.status === "passed");
for (const failure of failures) console.log(`FAIL ${failure.slice(0, MESSAGE_LENGTH)}\n`);
console.log(`${passed.length} passed, ${failures.length} failed`);
if (failures.length > 0) process.exitCode = 1;
