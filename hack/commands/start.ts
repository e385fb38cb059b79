import { Command } from "commander";
import { reportFailure } from "../bootstrap/progress.mjs";
import { build } from "../build/build.ts";
import { DIST_DIR, EXAMPLE_DIR, FLEET_DIR, USER_DIR } from "../checkout.mjs";
import { demo } from "../fleet/demo.ts";

await new Command("npm start --")
  .description("Start a hub and two members in .fleet/, and deliver an example Deployment to them.")
  .action(async () => {
    await build();
    const paths = { dir: FLEET_DIR, distDir: DIST_DIR, exampleDir: EXAMPLE_DIR, cwd: USER_DIR };
    console.log(await demo({ ...paths, stopCommand: "npm stop" }));
  })
  .parseAsync()
  .catch(reportFailure);
