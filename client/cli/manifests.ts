import { existsSync } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import type { JsonObject } from "../../kube/meta/json.ts";
import { ManifestError } from "./manifests-error.ts";
import { parseManifests } from "./manifests-text.ts";

export interface Source {
  readonly object: JsonObject;
  /** `FILE:LINE`, for messages. */
  readonly origin: string;
}

export interface ReadOptions {
  readonly recursive?: boolean;
  readonly stdin: NodeJS.ReadableStream;
}

const EXTENSION = /\.(ya?ml|json)$/;

/** In kubectl's order, which is by bytes. A link to a folder is not followed, so there can be no loop. */
async function filesIn(folder: string, recursive: boolean): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true });
  const files: string[] = [];
  for (const entry of entries.sort((a, b) => Buffer.compare(Buffer.from(a.name), Buffer.from(b.name)))) {
    const path = join(folder, entry.name);
    if (!entry.isDirectory()) files.push(...(EXTENSION.test(entry.name) ? [path] : []));
    else if (recursive) files.push(...(await filesIn(path, true)));
  }
  return files;
}

async function filesAt(path: string, recursive: boolean): Promise<string[]> {
  if (/^https?:\/\//.test(path)) throw new Error("-f takes no URL; download it, or pipe it to -f -");
  if (!existsSync(path)) throw new Error(`the path "${path}" does not exist`);
  if (!(await stat(path)).isDirectory()) return [path];
  const files = await filesIn(path, recursive);
  if (files.length > 0) return files;
  throw new Error(`${path} holds no .yaml, .yml or .json file${recursive ? "" : " (-R also reads its folders)"}`);
}

async function sourcesIn(name: string, reading: Promise<Uint8Array>): Promise<Source[]> {
  try {
    return parseManifests(await reading).map(({ object, line }) => ({ object, origin: `${name}:${line}` }));
  } catch (cause) {
    throw new Error(
      cause instanceof ManifestError ? `${name}:${cause.line}: ${cause.message}` : `cannot read ${name}`,
      {
        cause,
      },
    );
  }
}

/** Reads the values of `-f` as kubectl does: files, folders and `-`, also several with commas between them. */
export async function readManifests(values: readonly string[], options: ReadOptions): Promise<Source[]> {
  const paths = values.flatMap((value) => (existsSync(value) ? [value] : value.split(",")));
  if (paths.indexOf("-") !== paths.lastIndexOf("-")) throw new Error("standard input can be read only once");
  const sources: Source[][] = [];
  for (const path of paths) {
    if (path === "-") {
      sources.push(await sourcesIn("STDIN", buffer(options.stdin)));
      continue;
    }
    for (const file of await filesAt(path, options.recursive ?? false)) {
      sources.push(await sourcesIn(file, readFile(file)));
    }
  }
  return sources.flat();
}
