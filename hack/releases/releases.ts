// The released commits, which the upgrade test and the check of the protos compare this checkout with.
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { entryDir, fillEntry } from "../bootstrap/cache.mjs";
import { outputOf } from "../bootstrap/child.mjs";
import { progress } from "../bootstrap/progress.mjs";
import { ROOT } from "../checkout.mjs";

/** Every release that users may upgrade from, oldest first, as full commit hashes. */
export const RELEASES: readonly string[] = ["29bf08c93d084e360dd494c2a2690d1c4240ffb7"];

/** Writes a commit's files, or only those under `paths`, into `dir`. */
export async function exportRelease(commit: string, dir: string, paths: readonly string[] = []): Promise<void> {
  const git = (...args: string[]): Promise<string> => outputOf("git", args, { cwd: ROOT });
  await git("cat-file", "-e", `${commit}^{commit}`).catch((cause: unknown) => {
    const advice = 'use a git clone with its whole history; "git fetch --unshallow" completes a shallow one';
    throw new Error(`cannot find release ${commit} in ${ROOT}: ${advice}`, { cause });
  });
  mkdirSync(dir, { recursive: true });
  const archive = join(dir, "release.tar");
  await git("archive", "--output", archive, commit, ...paths);
  await outputOf("tar", ["-xf", archive, "-C", dir]);
  rmSync(archive);
}

/** Resolves to a release's dist/. It is built once, with its own lock file and build script, and kept in the cache. */
export async function buildRelease(commit: string): Promise<string> {
  const entry = `towline-${commit}`;
  await fillEntry(entry, async (dir) => {
    progress(`Building release ${commit}`);
    await exportRelease(commit, dir);
    await outputOf(process.execPath, ["hack/run.mjs", "build"], { cwd: dir }).catch((cause: unknown) => {
      throw new Error(`cannot build release ${commit}`, { cause });
    });
    // The bundles hold all that they need.
    rmSync(join(dir, "node_modules"), { recursive: true });
  });
  return join(entryDir(entry), "dist");
}
