import { rmSync } from "node:fs";
import { Command } from "commander";
import { reportFailure } from "../bootstrap/progress.mjs";
import { build } from "../build/build.ts";
import { DIST_DIR } from "../checkout.mjs";

await new Command("npm run build --")
  .description("Bundle the programs into dist/, skipping those that are fresh.")
  .option("--clean", "empty dist/ first; processes that run from it must be restarted")
  .action(async ({ clean }: { clean?: true }) => {
    if (clean) rmSync(DIST_DIR, { recursive: true, force: true });
    await build();
  })
  .parseAsync()
  .catch(reportFailure);
