import { join } from "node:path";
import { Command, Option } from "commander";
import { shellWord } from "../../kube/program/terminal.ts";
import { progress, reportFailure } from "../bootstrap/progress.mjs";
import { build } from "../build/build.ts";
import { DIST_DIR, FLEET_DIR, ROOT } from "../checkout.mjs";
import { userPath, wholeNumber } from "../flags.ts";
import { MAX_MEMBERS } from "../fleet/cluster.ts";
import { stopFleet } from "../fleet/down.ts";
import type { Fleet } from "../fleet/fleet.ts";
import { fillShowcase, SHOWCASE_MEMBERS, TENANT_USER } from "../fleet/showcase/showcase.ts";
import { SIMULATION_NOTICE, up } from "../fleet/up.ts";

const dirOption = new Option("--dir <dir>", "the fleet's directory").argParser(userPath).default(FLEET_DIR, ".fleet");
const program = new Command("npm run fleet --").description("Run a hub and its members as processes on this machine.");

program
  .command("up")
  .description("start a fleet, and return once every cluster is Ready")
  .option("--members <count>", "how many member clusters", wholeNumber(0, MAX_MEMBERS), 2)
  .addOption(dirOption)
  .option("--bare", "run no controllers or nodes in the members", false)
  .addOption(
    new Option(
      "--showcase",
      "start four members, and fill them with workloads, failures, rollouts and tenants",
    ).conflicts(["members", "bare"]),
  )
  .action(async (flags: { members: number; dir: string; bare: boolean; showcase?: boolean }) => {
    await build();
    const showcase = { members: SHOWCASE_MEMBERS, fill: (fleet: Fleet) => fillShowcase(fleet, progress) };
    const { plane } = await up({ ...flags, ...(flags.showcase && showcase), distDir: DIST_DIR });
    console.log(`The fleet is up in ${plane.dir}`);
    for (const { name, api, kubeconfig } of [plane.hub, ...plane.members]) {
      console.log(`  ${name.padEnd(9)} ${api.server}  ${kubeconfig}`);
    }
    console.log(flags.bare ? "Members run no controllers and have no nodes." : SIMULATION_NOTICE);
    if (!flags.showcase) return;
    const launcher = shellWord(join(ROOT, "hack/bin/towline.mjs"));
    const ui = (user: string): string =>
      `  node ${launcher} ui --kubeconfig ${shellWord(plane.supervisor.directory.kubeconfig(user))}`;
    console.log(`member4 is stopped, to show a lost cluster. See the fleet as its admin, or as a tenant's user:`);
    console.log([ui("hub"), ui(TENANT_USER)].join("\n"));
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
