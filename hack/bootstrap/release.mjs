// Installs a program from its makers' own release, checked against the checksum that they publish.
import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { chmod, mkdir, rename, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { outputOf } from "./child.mjs";
import { progress } from "./progress.mjs";

const PROGRESS_INTERVAL_MS = 2000;

/**
 * Leaves the program at `dir`/bin/`name`. Nothing is unpacked or made executable before it is verified.
 * @param {string} name
 * @param {import("./catalogue.mjs").Download} download
 * @param {string} dir
 */
export async function installRelease(name, { url, checksumUrl, member }, dir) {
  const scratch = join(dir, "download");
  const file = join(scratch, basename(url));
  await mkdir(scratch, { recursive: true });

  progress(`Downloading ${url}`);
  const expected = digestFor(basename(url), await (await get(checksumUrl)).text());
  if (expected === undefined) throw new Error(`${checksumUrl} has no checksum for ${basename(url)}`);
  const actual = await save(url, file);
  if (actual !== expected) throw new Error(`${url} has SHA-256 ${actual}, but its makers publish ${expected}`);

  // The only zip files are for macOS, whose tar reads them.
  if (member) await outputOf("tar", ["-xf", file, "-C", scratch, "--no-same-owner", member]);
  const program = join(dir, "bin", name);
  await mkdir(join(dir, "bin"));
  await rename(member ? join(scratch, member) : file, program);
  await chmod(program, 0o755);
  await rm(scratch, { recursive: true });
}

/**
 * @param {string} fileName
 * @param {string} checksums
 */
function digestFor(fileName, checksums) {
  for (const line of checksums.split("\n")) {
    const [, digest, listed] = line.trim().match(/^([0-9a-f]{64})(?:\s+\*?(.+))?$/i) ?? [];
    if (digest && (listed === undefined || basename(listed) === fileName)) return digest.toLowerCase();
  }
  return undefined;
}

/** @param {string} url */
async function get(url) {
  const response = await fetch(url).catch((cause) => {
    throw new Error(`cannot fetch ${url}`, { cause });
  });
  if (response.ok) return response;
  await response.body?.cancel();
  throw new Error(`${url} answered HTTP ${response.status}`);
}

/**
 * @param {string} url
 * @param {string} file
 * @returns {Promise<string>} The SHA-256 digest of what was written.
 */
async function save(url, file) {
  const response = await get(url);
  const hash = createHash("sha256");
  const length = Number(response.headers.get("content-length"));
  const mebibytes = (/** @type {number} */ bytes) => Math.round(bytes / 2 ** 20);
  let received = 0;
  const ticker = setInterval(() => {
    progress(`${basename(url)}: ${mebibytes(received)}${length ? ` of ${mebibytes(length)}` : ""} MiB`);
  }, PROGRESS_INTERVAL_MS);

  async function* hashed() {
    for await (const chunk of response.body ?? []) {
      hash.update(chunk);
      received += chunk.length;
      yield chunk;
    }
  }
  try {
    await pipeline(hashed, createWriteStream(file));
  } catch (cause) {
    throw new Error(`the download of ${url} broke off`, { cause });
  } finally {
    clearInterval(ticker);
  }
  return hash.digest("hex");
}
