// The user's cache of installed programs, shared by every checkout.
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { withLock } from "./lock.mjs";

const COMPLETE_MARK = ".complete";

export function cacheDir() {
  const { TOWLINE_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  if (TOWLINE_CACHE_DIR) return resolve(TOWLINE_CACHE_DIR);
  const fallback = join(homedir(), process.platform === "darwin" ? "Library/Caches" : ".cache");
  return resolve(XDG_CACHE_HOME || fallback, "towline");
}

/** @param {string} entry */
export function entryDir(entry) {
  return join(cacheDir(), "programs", `${process.platform}-${process.arch}`, entry);
}

/** @param {string} name */
export function lockPath(name) {
  return join(cacheDir(), "locks", name);
}

/** @param {string} entry */
export function isComplete(entry) {
  return existsSync(join(entryDir(entry), COMPLETE_MARK));
}

/**
 * Has `install` create the entry's directory, unless this or another process already did.
 * It installs in place, because a conda environment cannot be moved, so an entry counts only once it is marked.
 * @param {string} entry
 * @param {(dir: string) => Promise<void>} install
 */
export function fillEntry(entry, install) {
  const dir = entryDir(entry);
  return withLock(lockPath(entry), async () => {
    if (isComplete(entry)) return;
    rmSync(dir, { recursive: true, force: true });
    try {
      await install(dir);
    } catch (error) {
      rmSync(dir, { recursive: true, force: true });
      throw error;
    }
    writeFileSync(join(dir, COMPLETE_MARK), "");
  });
}
