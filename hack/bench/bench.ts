import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { STOP_SIGNALS } from "../bootstrap/child.mjs";
import { ensurePrograms } from "../bootstrap/programs.mjs";
import { progress } from "../bootstrap/progress.mjs";
import { bundle } from "../build/build.ts";
import { BUNDLES, bundleFile } from "../build/bundles.ts";
import { ROOT } from "../checkout.mjs";
import { FLEET_PROGRAMS } from "../fleet/control-plane.ts";
import { bundle as largeBundle } from "./bundle.ts";
import { Display } from "./display.ts";
import { fleet } from "./fleet.ts";
import { growth } from "./growth.ts";
import { links } from "./links.ts";
import { replicas } from "./replicas.ts";
import { describeMachine, mergeReports, type Report, type ScenarioName } from "./results.ts";
import type { Settings } from "./rig.ts";
import { services } from "./services.ts";
import { speed } from "./speed.ts";
import { SWARM_BUNDLE } from "./swarm/swarm.ts";
import { tenants } from "./tenants.ts";
import { web } from "./web.ts";

export interface BenchOptions extends Settings {
  readonly runs: number;
  readonly profile?: string | undefined;
}

/** In the checkout, since the temporary directory is often in memory, where fsync costs nothing. */
const BENCH_DIR = join(ROOT, ".bench");
const BY_NAME = { speed, growth, tenants, fleet, replicas, bundle: largeBundle, links, services, web };

/** The benchmark has bundles of its own, so that a build meanwhile does not change what it restarts. */
async function buildInto(distDir: string): Promise<void> {
  for (const name of ["towline-hub", "towline-agent", "towline"] as const) {
    await bundle({ root: ROOT, entry: BUNDLES[name], outFile: bundleFile(distDir, name) });
  }
  await bundle({ root: ROOT, entry: SWARM_BUNDLE.entry, outFile: join(distDir, SWARM_BUNDLE.file) });
}

/** Runs each scenario on fresh fleets. After a failure the logs stay, and `onEnd` still gets the runs that finished. */
export async function runBench(
  scenarios: readonly ScenarioName[],
  { runs, profile, ...settings }: BenchOptions,
  onEnd: (report: Report) => void,
): Promise<void> {
  if (process.platform !== "linux") throw new Error("the benchmark reads memory and CPU from /proc, and needs Linux");
  await ensurePrograms(FLEET_PROGRAMS);
  const interruption = new AbortController();
  const { signal } = interruption;
  for (const name of STOP_SIGNALS) process.on(name, () => interruption.abort(new Error(`interrupted by ${name}`)));

  mkdirSync(BENCH_DIR, { recursive: true });
  const dir = mkdtempSync(join(BENCH_DIR, "run-"));
  const distDir = join(dir, "dist");
  const display = new Display(process.stderr);
  const reports: Report[] = [];
  let keepsLogs = false;
  try {
    await buildInto(distDir);
    for (const scenario of scenarios) {
      for (let count = 1; count <= runs; count++) {
        display.heading = `${scenario} ${count}/${runs}`;
        const name = `${scenario}-${count}`;
        const places = { dir: join(dir, name), distDir, profileDir: profile && join(profile, name) };
        const run = await BY_NAME[scenario].run({ ...settings, ...places, display, signal });
        const result = { scenario, title: BY_NAME[scenario].title(settings), runs: [run] };
        reports.push({ machine: describeMachine(), results: [result] });
      }
    }
  } catch (error) {
    keepsLogs = !signal.aborted;
    throw signal.reason ?? error;
  } finally {
    display.end();
    if (keepsLogs) progress(`The logs are in ${dir}`);
    else rmSync(dir, { recursive: true, force: true });
    if (reports.length > 0) onEnd(mergeReports(reports));
  }
}
