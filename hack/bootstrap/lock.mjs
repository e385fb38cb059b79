// A lock between processes that needs no cleaning up after a crash.
import { mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { progress } from "./progress.mjs";

/**
 * Runs `work` while holding the lock at `path`, waiting for a live holder and replacing a dead one.
 *
 * The lock is a directory with one file, named after its holder's pid. A rename replaces an empty
 * directory but not a full one, so of several waiters that evict the same dead holder only one wins.
 * @template T
 * @param {string} path
 * @param {() => Promise<T>} work
 * @returns {Promise<T>}
 */
export async function withLock(path, work) {
  mkdirSync(dirname(path), { recursive: true });
  let announced = false;
  while (!claim(path)) {
    const [holder] = readdirSync(path);
    if (holder === undefined) continue;
    if (!isAlive(Number(holder))) {
      rmSync(join(path, holder), { force: true });
      continue;
    }
    if (!announced) progress(`Waiting for process ${holder}, which holds ${path}`);
    announced = true;
    await sleep(100);
  }
  try {
    return await work();
  } finally {
    rmSync(join(path, String(process.pid)), { force: true });
  }
}

/** @param {string} path */
function claim(path) {
  const draft = mkdtempSync(`${path}.`);
  writeFileSync(join(draft, String(process.pid)), "");
  try {
    renameSync(draft, path);
    return true;
  } catch (error) {
    rmSync(draft, { recursive: true });
    const { code } = /** @type {NodeJS.ErrnoException} */ (error);
    if (code === "ENOTEMPTY" || code === "EEXIST") return false;
    throw error;
  }
}

/** @param {number} pid */
function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return /** @type {NodeJS.ErrnoException} */ (error).code === "EPERM";
  }
}
