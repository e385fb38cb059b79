import { ensurePrograms, pathWith } from "./bootstrap/programs.mjs";
import { build } from "./build/build.ts";
import { FLEET_PROGRAMS } from "./fleet/control-plane.ts";

/** Runs once before the integration tests, outside their timeouts: fresh bundles, and the fleet's programs on PATH. */
export async function setup(): Promise<void> {
  await build();
  process.env.PATH = pathWith(Object.values(await ensurePrograms(FLEET_PROGRAMS)));
}
