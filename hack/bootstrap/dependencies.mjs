// Keeps node_modules in step with package-lock.json.
import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import { lockPath } from "./cache.mjs";
import { runToEnd } from "./child.mjs";
import { withLock } from "./lock.mjs";
import { progress } from "./progress.mjs";

/**
 * Runs `npm ci` if node_modules is missing, unfinished or older than the lock file.
 * @param {string} root
 * @param {string} node npm runs under it, because npm skips optional packages whose `engines` do not match.
 */
export async function ensureDependencies(root, node) {
  if (isCurrent(root)) return;
  await withLock(lockPath(`npm-${createHash("sha256").update(root).digest("hex").slice(0, 16)}`), async () => {
    if (isCurrent(root)) return;
    progress("Installing dependencies with npm ci");
    // Our own `prepare` script would come back here. And inside `npm install --global` or `npm pack --dry-run`,
    // those settings are inherited.
    const args = [
      "ci",
      "--include=dev",
      "--ignore-scripts",
      "--global=false",
      "--dry-run=false",
      "--no-audit",
      "--no-fund",
    ];
    /** @type {import("node:child_process").SpawnOptions} */
    const options = { cwd: root, stdio: ["ignore", 2, 2] };
    const npm = process.env.npm_execpath;
    const run = npm?.endsWith("npm-cli.js") ? runToEnd(node, [npm, ...args], options) : runToEnd("npm", args, options);
    if ((await run) !== 0) throw new Error("npm ci failed");
  });
}

/** @param {string} root */
function isCurrent(root) {
  // npm writes this file last, so an interrupted install has none.
  const installed = statSync(join(root, "node_modules/.package-lock.json"), { throwIfNoEntry: false });
  return installed !== undefined && installed.mtimeMs >= statSync(join(root, "package-lock.json")).mtimeMs;
}
