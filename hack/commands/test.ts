// Runs every check, also after one has failed, so that one run shows all that is wrong. Arguments go to vitest.

import { globSync } from "node:fs";
import { basename, join } from "node:path";
import { runToEnd } from "../bootstrap/child.mjs";
import { ensurePrograms } from "../bootstrap/programs.mjs";
import { progress, reportFailure } from "../bootstrap/progress.mjs";
import { build } from "../build/build.ts";
import { checkGenerated } from "../build/generated.ts";
import { ROOT } from "../checkout.mjs";
import { checkBreaking } from "../releases/breaking.ts";

async function run(file: string, ...args: string[]): Promise<void> {
  const status = await runToEnd(file, args, { cwd: ROOT });
  if (status !== 0) throw new Error(`${basename(file)} exited with status ${status}`);
}

function tool(name: string, ...args: string[]): Promise<void> {
  return run(join(ROOT, "node_modules/.bin", name), ...args);
}

const args = process.argv.slice(2);
const projects = args.some((arg) => arg.startsWith("--project")) ? [] : ["--project=unit", "--project=integration"];

const checks: Record<string, () => Promise<void>> = {
  biome: () => tool("biome", "ci"),
  tsc: () => tool("tsc"),
  "tsc of the page": () => tool("tsc", "--project", "client/web"),
  "buf lint": () => tool("buf", "lint"),
  "buf breaking": checkBreaking,
  actionlint: async () =>
    run((await ensurePrograms(["actionlint"])).actionlint, ...globSync(".github/workflows/*.yaml", { cwd: ROOT })),
  "generated files": checkGenerated,
  build,
  vitest: () => tool("vitest", "run", ...projects, ...args),
};

const failed: string[] = [];
for (const [name, check] of Object.entries(checks)) {
  progress(name);
  await check().catch((error: unknown) => {
    reportFailure(error);
    failed.push(name);
  });
}
progress(failed.length > 0 ? `Failed: ${failed.join(", ")}` : "All checks passed");
