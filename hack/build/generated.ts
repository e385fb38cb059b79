import { existsSync, globSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { outputOf } from "../bootstrap/child.mjs";
import { ROOT } from "../checkout.mjs";
import { withScratchDir } from "../files.ts";
import { referencePages } from "./reference.ts";

/** Content by path. Undefined means that the file must not exist. */
type Files = ReadonlyMap<string, string | undefined>;

/** In this order, since the reference asks the built programs, which need the protos' code. */
const GENERATORS = [protoCode, referencePages];

/** Rewrites the generated files, and returns the paths that changed. */
export async function generate(): Promise<string[]> {
  const changed: string[] = [];
  for (const generator of GENERATORS) {
    for (const [path, content] of stale(await generator())) {
      const file = join(ROOT, path);
      mkdirSync(dirname(file), { recursive: true });
      if (content === undefined) rmSync(file);
      else writeFileSync(file, content);
      changed.push(path);
    }
  }
  return changed;
}

/** Rejects if `generate` would change anything. */
export async function checkGenerated(): Promise<void> {
  for (const generator of GENERATORS) {
    const paths = [...stale(await generator()).keys()];
    if (paths.length > 0) throw new Error(`out of date: ${paths.join(", ")}; run "npm run generate"`);
  }
}

function protoCode(): Promise<Files> {
  return withScratchDir(async (dir) => {
    await outputOf(join(ROOT, "node_modules/.bin/buf"), ["generate", "--output", dir], { cwd: ROOT });
    const paths = [dir, ROOT].flatMap((cwd) => globSync("proto/*/**/*.ts", { cwd, exclude: ["**/*.test.ts"] }));
    return new Map(paths.map((path) => [path, contentOf(dir, path)]));
  });
}

function stale(wanted: Files): Files {
  return new Map([...wanted].filter(([path, content]) => content !== contentOf(ROOT, path)));
}

function contentOf(root: string, path: string): string | undefined {
  return existsSync(join(root, path)) ? readFileSync(join(root, path), "utf8") : undefined;
}
