import { Command } from "commander";
import { progress, reportFailure } from "../bootstrap/progress.mjs";
import { generate } from "../build/generated.ts";

await new Command("npm run generate --")
  .description("Regenerate the TypeScript under proto/, and the generated pages of docs/reference/.")
  .action(async () => {
    const changed = await generate();
    progress(changed.length > 0 ? `Updated ${changed.join(", ")}` : "The generated files are up to date");
  })
  .parseAsync()
  .catch(reportFailure);
