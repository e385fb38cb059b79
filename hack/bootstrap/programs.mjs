// Provides outside programs: from PATH, else the cache, else conda-forge, else their makers.
import { basename, delimiter, dirname, join } from "node:path";
import { entryDir, fillEntry, isComplete } from "./cache.mjs";
import { CATALOGUE } from "./catalogue.mjs";
import { installFromConda } from "./conda.mjs";
import { explain } from "./progress.mjs";
import { installRelease } from "./release.mjs";
import { findOnPath } from "./search-path.mjs";
import { checkVersion, describeRange, inRange } from "./versions.mjs";

/** @typedef {import("./catalogue.mjs").Program} Program */

/**
 * The absolute path of each named program, installing those that are missing.
 * @template {import("./catalogue.mjs").ProgramName} Name
 * @param {readonly Name[]} names
 * @returns {Promise<Record<Name, string>>}
 */
export async function ensurePrograms(names) {
  if (process.platform !== "linux" && process.platform !== "darwin") {
    throw new Error(`this needs Linux or macOS, not ${process.platform}; on Windows, use WSL 2`);
  }
  const paths = /** @type {Record<Name, string>} */ ({});
  for (const name of names) {
    const isThisProcess = name === "node" && inRange(process.versions.node, CATALOGUE.node.usable);
    paths[name] = isThisProcess ? process.execPath : await ensureProgram(name, CATALOGUE[name]);
  }
  return paths;
}

/**
 * Rejects with what to install, and why each source failed, if none has the program.
 * @param {string} name
 * @param {Program} program
 * @returns {Promise<string>}
 */
export async function ensureProgram(name, program) {
  const failures = [];
  try {
    const found = findOnPath(name);
    if (found === undefined) throw new Error("not found");
    await checkVersion(found, program);
    return found;
  } catch (error) {
    failures.push(`PATH: ${explain(error)}`);
  }

  const sources = sourcesOf(name, program);
  const cached = sources.find(({ entry }) => isComplete(entry));
  if (cached) return join(entryDir(cached.entry), "bin", name);

  for (const { label, entry, install } of sources) {
    try {
      await fillEntry(entry, async (dir) => {
        await install(dir);
        await checkVersion(join(dir, "bin", name), program);
      });
      return join(entryDir(entry), "bin", name);
    } catch (error) {
      failures.push(`${label}: ${explain(error)}`);
    }
  }
  const advice = `install ${name} ${describeRange(program.usable)} on your PATH (${program.homepage}), then try again`;
  throw new Error([advice, ...failures].join("\n  "));
}

/**
 * @param {string} name
 * @param {Program} program
 * @returns {{ label: string, entry: string, install: (dir: string) => Promise<void> }[]}
 */
function sourcesOf(name, { version, conda, download }) {
  return [
    {
      label: "conda-forge",
      entry: `conda-${conda.name}-${conda.version ?? version}`,
      install: (dir) => installFromConda({ version, ...conda }, dir),
    },
    {
      label: "official release",
      entry: `release-${name}-${version}`,
      async install(dir) {
        const release = download({ version, os: process.platform, arch: process.arch });
        if (release === undefined) throw new Error(`there is none for ${process.platform}/${process.arch}`);
        await installRelease(name, release, dir);
      },
    },
  ];
}

/**
 * A value for PATH under which these programs' names run these programs.
 * @param {readonly string[]} files
 */
export function pathWith(files) {
  const hidden = files.filter((file) => commandFor(file) === file);
  return [...new Set(hidden.map((file) => dirname(file))), process.env.PATH].join(delimiter);
}

/**
 * What to type to run `file`: its bare name if PATH leads to it, else its path.
 * @param {string} file
 */
export function commandFor(file) {
  const name = basename(file);
  return findOnPath(name) === file ? name : file;
}
