import { globSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { outputOf } from "../bootstrap/child.mjs";
import { ROOT } from "../checkout.mjs";

/** Content by path, for the TypeScript under proto/. */
type Files = ReadonlyMap<string, string>;

/** Rewrites the code that is generated from the .proto files, and returns the paths that changed. */
export async function generate(): Promise<string[]> {
  const wanted = await generateAside();
  const stale = differences(wanted, readGenerated(ROOT));
  for (const path of stale) {
    const file = join(ROOT, path);
    const content = wanted.get(path);
    mkdirSync(dirname(file), { recursive: true });
    if (content === undefined) rmSync(file);
    else writeFileSync(file, content);
  }
  return stale;
}

/** Rejects if `generate` would change anything. */
export async function checkGenerated(): Promise<void> {
  const stale = differences(await generateAside(), readGenerated(ROOT));
  if (stale.length > 0) throw new Error(`out of date: ${stale.join(", ")}; run "npm run generate"`);
}

async function generateAside(): Promise<Files> {
  const dir = mkdtempSync(join(tmpdir(), "towline-generate-"));
  try {
    await outputOf(join(ROOT, "node_modules/.bin/buf"), ["generate", "--output", dir], { cwd: ROOT });
    return readGenerated(dir);
  } finally {
    rmSync(dir, { recursive: true });
  }
}

function readGenerated(root: string): Files {
  const paths = globSync("proto/*/**/*.ts", { cwd: root }).filter((path) => !path.endsWith(".test.ts"));
  return new Map(paths.map((path) => [path, readFileSync(join(root, path), "utf8")]));
}

function differences(wanted: Files, present: Files): string[] {
  return [...new Set([...wanted.keys(), ...present.keys()])].filter((path) => wanted.get(path) !== present.get(path));
}
