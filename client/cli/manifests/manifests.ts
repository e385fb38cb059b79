// Reads the files that `-f` names. What kubectl reads is read alike, and what it refuses is refused with file and line.

import { createReadStream, existsSync } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { Option } from "commander";
import { MAX_CONTENT_BYTES } from "../../../kube/api/content.ts";
import { dig, isObject } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { documentsOf, ManifestError } from "./documents.ts";

export interface Source {
  readonly object: Manifest;
  /** `FILE:LINE`, for messages. */
  readonly origin: string;
}

export interface FileFlags {
  readonly filename?: readonly string[];
  readonly recursive?: boolean;
  readonly namespace?: string;
}

interface ReadOptions {
  readonly recursive?: boolean;
  readonly stdin: NodeJS.ReadableStream;
}

const MAX_OBJECTS = 1_000;
/** Twice a Bundle's limit, since YAML's indentation and comments take room that JSON does not. */
const MAX_INPUT_BYTES = 2 * MAX_CONTENT_BYTES;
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

/** Whatever has `items` is a list to kubectl. `path` leads from the document to the value. */
function* objectsOf(value: unknown, line: number, path = ""): Generator<Manifest> {
  const subject = path || "the document";
  if (!isObject(value)) throw new ManifestError(line, `${subject} is not an object with an apiVersion and a kind`);
  const isList = "items" in value;
  for (const field of isList ? ["kind"] : ["apiVersion", "kind", "metadata.name"]) {
    const found = dig(value, ...field.split(".")) ?? "";
    if (found === "") throw new ManifestError(line, `${subject} has no ${field}`);
    if (typeof found !== "string") throw new ManifestError(line, `${field} of ${subject} is not text; quote it`);
  }
  if (!isList) return yield value as Manifest;
  const items = value.items ?? [];
  if (!Array.isArray(items)) throw new ManifestError(line, `items of ${subject} is not a list`);
  // An API server leaves the type out of the items of, say, a PodList.
  const type = { apiVersion: value.apiVersion, kind: String(value.kind).replace(/List$/, "") };
  for (const [index, item] of items.entries()) {
    const typed = isObject(item) && !item.apiVersion && !item.kind ? { ...item, ...type } : item;
    yield* objectsOf(typed, line, `${path && `${path}.`}items[${index}]`);
  }
}

/** The objects that `kubectl apply` would find in a file. It is UTF-8, unless a byte-order mark says UTF-16. */
export function parseManifests(name: string, bytes: Uint8Array): Source[] {
  try {
    return documentsOf(legacyHookDecode(bytes)).flatMap(({ value, line }) =>
      value === null ? [] : Array.from(objectsOf(value, line), (object) => ({ object, origin: `${name}:${line}` })),
    );
  } catch (cause) {
    throw cause instanceof ManifestError ? new Error(`${name}:${cause.line}: ${cause.message}`) : cause;
  }
}

/** Undefined as soon as the stream has given more than `maxBytes`. */
async function readUpTo(stream: NodeJS.ReadableStream, maxBytes: number): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Reads the values of `-f` as kubectl does: files, folders and `-`, also several with commas between them. */
export async function readManifests(values: readonly string[], options: ReadOptions): Promise<Source[]> {
  const paths = values.flatMap((value) => (existsSync(value) ? [value] : value.split(",")));
  if (paths.indexOf("-") !== paths.lastIndexOf("-")) throw new Error("standard input can be read only once");
  const files: [name: string, bytes: Buffer][] = [];
  let room = MAX_INPUT_BYTES;
  for (const path of paths) {
    for (const file of path === "-" ? [path] : await filesAt(path, options.recursive ?? false)) {
      const name = file === "-" ? "STDIN" : file;
      const bytes = await readUpTo(file === "-" ? options.stdin : createReadStream(file), room).catch(
        (cause: unknown) => {
          throw new Error(`cannot read ${name}`, { cause });
        },
      );
      if (!bytes) throw new Error(`${name} takes the input past its limit of ${MAX_INPUT_BYTES / 2 ** 20} MiB`);
      room -= bytes.length;
      files.push([name, bytes]);
    }
  }
  // Parsing is the slow part, so it starts only once the whole input is known to fit.
  return files.flatMap(([name, bytes]) => parseManifests(name, bytes));
}

/** Why these objects cannot be sent. `namespace` is that of `-n`, which kubectl does not let a file overrule. */
export function problemWith(sources: readonly Source[], namespace: string | undefined): string | undefined {
  if (sources.length === 0) return "the files hold no objects";
  if (sources.length > MAX_OBJECTS) return `the files hold ${sources.length} objects, and the limit is ${MAX_OBJECTS}`;
  const stray = sources.find(({ object }) => (object.metadata.namespace || namespace) !== namespace);
  return namespace && stray
    ? `${stray.origin}: the object is not in the namespace "${namespace}" that -n names`
    : undefined;
}

export function filenameOption(description: string): Option {
  const collect = (path: string, earlier: readonly string[] = []): string[] => [...earlier, path];
  return new Option("-f, --filename <path>", `${description}; may be repeated`).argParser(collect);
}

/** The objects that a command's `-f` names. */
export async function loadSources(
  { filename = [], recursive, namespace }: FileFlags,
  signal: AbortSignal,
): Promise<Source[]> {
  signal.addEventListener("abort", () => process.stdin.destroy(), { once: true });
  const sources = await readManifests(filename, { recursive, stdin: process.stdin });
  const problem = problemWith(sources, namespace);
  if (problem) throw new Error(problem);
  return sources;
}
