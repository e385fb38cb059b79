import { existsSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { type BuildOptions, build as esbuild } from "esbuild";
import { progress } from "../bootstrap/progress.mjs";
import { DIST_DIR, ROOT } from "../checkout.mjs";
import { replaceFile } from "../files.ts";
import { BUNDLES, type BundleName, bundleFile } from "./bundles.ts";
import { writeClientTypes } from "./client-types.ts";
import { leanImports } from "./lean-imports.ts";
import { licensesOf } from "./licenses.ts";
import { copyLuaEngine } from "./lua.ts";
import { embedProtos } from "./protos.ts";
import { isFresh, writeStamp } from "./stamps.ts";
import { bundleWebPage } from "./web.ts";

export interface BundleRequest {
  readonly root: string;
  /** Relative to `root`. */
  readonly entry: string;
  readonly outFile: string;
}

const OPTIONS = {
  bundle: true,
  platform: "node",
  format: "esm",
  target: "node24",
  // A dynamic import becomes a chunk of its own, which costs nothing until it is loaded.
  splitting: true,
  chunkNames: "chunks/[name]-[hash]",
  // V8 keeps source text in memory. Identifiers stay, so that stack traces can be read.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 500,
  legalComments: "external",
  // CommonJS dependencies call require() for Node's own modules.
  banner: {
    js: 'import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);',
  },
  // Libraries build paths from these, such as to the .proto files that the plugin embeds.
  define: { __dirname: "import.meta.dirname", __filename: "import.meta.filename" },
  plugins: [embedProtos, copyLuaEngine, leanImports],
  logLevel: "error",
} as const satisfies BuildOptions;

/** Brings the programs, the web page and the client in dist/ up to date. */
export async function build(): Promise<void> {
  for (const name of Object.keys(BUNDLES) as BundleName[]) {
    const outFile = bundleFile(DIST_DIR, name);
    if (await bundle({ root: ROOT, entry: BUNDLES[name], outFile })) progress(`Built ${relative(ROOT, outFile)}`);
  }
  if (await bundleWebPage(ROOT, DIST_DIR)) progress("Built dist/web");
  const types = join(DIST_DIR, "types");
  const isRebuilt = await bundle({ root: ROOT, entry: "client/index.ts", outFile: join(DIST_DIR, "client.js") });
  if (isRebuilt || !existsSync(types)) {
    await writeClientTypes(types);
    progress("Built dist/client.js");
  }
}

/**
 * Bundles one program unless it is fresh, and tells whether it did.
 * Chunks are named by content and never removed, so a process that runs an older build can still load its own.
 */
export async function bundle({ root, entry, outFile }: BundleRequest): Promise<boolean> {
  const outdir = dirname(outFile);
  const name = relative(outdir, outFile).replace(/\.js$/, "");
  const stampFile = join(outdir, ".stamps", `${name}.json`);
  if (isFresh(root, stampFile)) return false;

  const startedMs = Date.now();
  const { outputFiles, metafile } = await esbuild({
    ...OPTIONS,
    absWorkingDir: root,
    entryPoints: { [name]: resolve(root, entry) },
    outdir,
    write: false,
    metafile: true,
  }).catch((cause: unknown) => {
    throw new Error(`cannot bundle ${entry}`, { cause });
  });

  // The entry goes last: whoever starts it meanwhile must find the chunks that it names.
  const entryLast = outputFiles.toSorted((a, b) => Number(a.path === outFile) - Number(b.path === outFile));
  for (const { path, text, contents } of entryLast) {
    const content = path.endsWith(".js") ? toAscii(text) : text;
    if (path === outFile) replaceFile(path, `#!/usr/bin/env node\n${content.replace(/^#!.*\n/, "")}`, 0o755);
    else replaceFile(path, path.endsWith(".wasm") ? contents : content);
  }

  replaceFile(join(outdir, `${name}.licenses.txt`), licensesOf(root, Object.keys(metafile.inputs)));

  const outputs = outputFiles.map(({ path }) => path);
  writeStamp(root, stampFile, { startedMs, inputs: Object.keys(metafile.inputs), outputs });
  return true;
}

/**
 * One wide character makes V8 store a whole file at two bytes a character. esbuild escapes them in strings and
 * names but not in regular expressions, where the escape means the same, with or without a backslash before it.
 */
function toAscii(code: string): string {
  return code.replace(/\\\\|\\?([\u0080-\uffff])/g, (match, wide?: string) =>
    wide === undefined ? match : `\\u${wide.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
