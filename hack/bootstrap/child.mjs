// Runs other programs, never through a shell.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { basename } from "node:path";

/** @type {readonly NodeJS.Signals[]} */
export const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];

/**
 * Runs a program on this terminal and resolves to its exit status. A stop signal goes to the program
 * first, so that it can clean up, and ends this process once the program has gone.
 * @param {string} file
 * @param {readonly string[]} args
 * @param {import("node:child_process").SpawnOptions & { childDecides?: boolean }} [options]
 *   With `childDecides`, a stop signal ends only the program, whose own exit status then counts.
 * @returns {Promise<number>}
 */
export async function runToEnd(file, args, options) {
  const child = spawn(file, args, { stdio: "inherit", ...options });
  /** @type {NodeJS.Signals | undefined} */
  let stoppedBy;
  const forward = (/** @type {NodeJS.Signals} */ signal) => {
    stoppedBy = signal;
    child.kill(signal);
  };
  for (const signal of STOP_SIGNALS) process.on(signal, forward);
  try {
    const [status] = await once(child, "exit");
    return status ?? 1;
  } finally {
    for (const signal of STOP_SIGNALS) process.off(signal, forward);
    if (stoppedBy && !options?.childDecides) process.exit(128 + constants.signals[stoppedBy]);
  }
}

/**
 * Resolves to what a program prints on stdout. If it fails, the error holds the end of its stderr.
 * @param {string} file
 * @param {readonly string[]} args
 * @param {{ input?: string, timeoutMs?: number, cwd?: string, withStderr?: boolean }} [options]
 * @returns {Promise<string>}
 */
export function outputOf(file, args, { input, timeoutMs, cwd, withStderr } = {}) {
  return new Promise((resolve, reject) => {
    const child = execFile(file, args, { timeout: timeoutMs, cwd, maxBuffer: 1 << 28 }, (error, stdout, stderr) => {
      if (!error) return resolve(withStderr ? stdout + stderr : stdout);
      const said = (stderr.trim() || stdout.trim()).split("\n").slice(-15).join("\n");
      const ending = error.killed ? "timed out" : `failed (${error.signal ?? error.code})`;
      reject(new Error(`${basename(file)} ${ending}${said && `: ${said}`}`));
    });
    // A program may exit without reading its input; its exit status tells whether that matters.
    child.stdin?.on("error", () => {}).end(input);
  });
}
