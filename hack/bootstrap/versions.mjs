// Decides whether a program that is already there will do.
import { outputOf } from "./child.mjs";

/** @typedef {import("./catalogue.mjs").Program} Program */

/**
 * @param {string} version
 * @param {Program["usable"]} range
 */
export function inRange(version, { from, below }) {
  const compare = (/** @type {string} */ bound) => version.localeCompare(bound, "en", { numeric: true });
  return compare(from) >= 0 && (below === undefined || compare(below) < 0);
}

/** @param {Program["usable"]} range */
export function describeRange({ from, below }) {
  return below === undefined ? `${from} or later` : `${from} or later, below ${below}`;
}

/**
 * @param {string} file
 * @param {Program} program
 */
export async function versionOf(file, program) {
  const output = await outputOf(file, program.versionArgs, { timeoutMs: 30_000, withStderr: true });
  const version = output.match(/\d+\.\d+\.\d+/)?.[0];
  if (version === undefined) throw new Error(`${file} reports no version`);
  return version;
}

/**
 * Rejects, saying why, unless `file` runs here and reports a usable version.
 * @param {string} file
 * @param {Program} program
 */
export async function checkVersion(file, program) {
  const version = await versionOf(file, program);
  if (!inRange(version, program.usable)) throw new Error(`${file} is version ${version}`);
}
