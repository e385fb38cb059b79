// Checks with `buf breaking` that the protos still serve the clients and agents of every release.

import { join } from "node:path";
import { digObjects } from "../../kube/meta/json.ts";
import { outputOf } from "../bootstrap/child.mjs";
import { ROOT } from "../checkout.mjs";
import { withScratchDir } from "../files.ts";
import { exportRelease, RELEASES } from "./releases.ts";

interface Contract {
  /** Who relies on it. */
  readonly party: string;
  /** It covers these services and every type that they use, in whichever file. Without any, it covers everything. */
  readonly services: readonly string[];
  /** buf's rules, or categories of rules. */
  readonly rules: readonly string[];
}

const CONTRACTS: readonly Contract[] = [
  // Users generate code and read JSON, so names count as well as numbers.
  {
    party: "API clients",
    services: [
      "towline.v1.StatusService",
      "towline.v1.InspectService",
      "towline.v1.RemovalService",
      "towline.v1.BundleService",
      "towline.v1.SchedulingService",
    ],
    rules: ["FILE"],
  },
  // During an upgrade, agents and hub replicas of two versions exchange bytes. WIRE alone lets a method go.
  { party: "agents or hub replicas", services: [], rules: ["WIRE", "PACKAGE_SERVICE_NO_DELETE", "RPC_NO_DELETE"] },
];

/** Rejects, with buf's findings, if the buf workspace at `root` breaks a contract of some release. */
export async function checkBreaking(root: string = ROOT): Promise<void> {
  for (const commit of RELEASES) await withScratchDir((scratch) => checkAgainst(commit, root, scratch));
}

async function checkAgainst(commit: string, root: string, cwd: string): Promise<void> {
  const buf = (...args: string[]): Promise<string> => outputOf(join(ROOT, "node_modules/.bin/buf"), args, { cwd });
  await exportRelease(commit, join(cwd, "release"), ["buf.yaml", "proto"]);
  const image = JSON.parse(await buf("build", "release", "--exclude-source-info", "--output", "-#format=json"));
  const released = digObjects(image, "file").flatMap((file) =>
    digObjects(file, "service").map(({ name }) => `${file.package}.${name}`),
  );
  for (const { party, services, rules } of CONTRACTS) {
    const types = services.filter((service) => released.includes(service)).flatMap((service) => ["--type", service]);
    await buf("build", "release", ...types, "--output", "before.binpb");
    await buf("build", root, ...types, "--output", "after.binpb");
    const config = JSON.stringify({ version: "v2", breaking: { use: rules } });
    await buf("breaking", "after.binpb", "--against", "before.binpb", "--config", config).catch((cause: unknown) => {
      throw new Error(`the protos would break ${party} of release ${commit.slice(0, 7)}`, { cause });
    });
  }
}
