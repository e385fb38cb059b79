import { join } from "node:path";
import { type BuildOptions, build as esbuild } from "esbuild";
import { replaceFile } from "../files.ts";
import { licensesOf } from "./licenses.ts";
import { isFresh, writeStamp } from "./stamps.ts";

const OPTIONS = {
  entryPoints: ["client/web/main.tsx", "client/web/index.html", "client/web/icon.svg"],
  loader: { ".html": "copy", ".svg": "copy" },
  bundle: true,
  platform: "browser",
  format: "esm",
  target: "es2024",
  jsx: "automatic",
  minify: true,
  define: { "process.env.NODE_ENV": '"production"' },
  legalComments: "none",
  logLevel: "error",
} satisfies BuildOptions;

/** Bundles the page into web/ in `distDir` unless it is fresh, and tells whether it did. */
export async function bundleWebPage(root: string, distDir: string): Promise<boolean> {
  const stampFile = join(distDir, ".stamps", "web.json");
  if (isFresh(root, stampFile)) return false;

  const startedMs = Date.now();
  const { outputFiles, metafile } = await esbuild({
    ...OPTIONS,
    absWorkingDir: root,
    outdir: join(distDir, "web"),
    write: false,
    metafile: true,
  }).catch((cause: unknown) => {
    throw new Error("cannot bundle the web page", { cause });
  });

  const inputs = Object.keys(metafile.inputs);
  for (const { path, contents } of outputFiles) replaceFile(path, contents);
  replaceFile(join(distDir, "web.licenses.txt"), licensesOf(root, inputs));
  writeStamp(root, stampFile, { startedMs, inputs, outputs: outputFiles.map(({ path }) => path) });
  return true;
}
