import { Command, Option } from "commander";
import { reportFailure } from "../bootstrap/progress.mjs";
import { build } from "../build/build.ts";
import { DIST_DIR, FLEET_DIR } from "../checkout.mjs";
import { userPath, wholeNumber } from "../flags.ts";
import { MAX_MEMBERS } from "../fleet/cluster.ts";
import { stopFleet } from "../fleet/down.ts";
import { SIMULATION_NOTICE, up } from "../fleet/up.ts";

const dirOption = new Option("--dir <dir>", "the fleet's directory").argParser(userPath).default(FLEET_DIR, ".fleet");
const program = new Command("npm run fleet --").description("Run a hub and its members as processes on this machine.");

program
  .command("up")
  .description("start a fleet, and return once every cluster is Ready")
  .option("--members <count>", "how many member clusters", wholeNumber(0, MAX_MEMBERS), 2)
  .addOption(dirOption)
  .option("--bare", "run no controllers or nodes in the members", false)
  .action(async (flags: { members: number; dir: string; bare: boolean }) => {
    await build();
    const { plane } = await up({ ...flags, distDir: DIST_DIR });
    console.log(`The fleet is up in ${plane.dir}`);
    for (const { name, api, kubeconfig } of [plane.hub, ...plane.members]) {
      console.log(`  ${name.padEnd(9)} ${api.server}  ${kubeconfig}`);
    }
    console.log(flags.bare ? "Members run no controllers and have no nodes." : SIMULATION_NOTICE);
  });

program
  .command("down")
  .description("stop a fleet and discard its data; its logs stay")
  .addOption(dirOption)
  .action(async ({ dir }: { dir: string }) => {
    const stopped = await stopFleet(dir);
    console.log(stopped > 0 ? `Stopped the fleet in ${dir}` : `No fleet is running in ${dir}`);
  });

await program.parseAsync().catch(reportFailure);
