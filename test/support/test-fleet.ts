import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFailed } from "vitest";
import { type Fleet, type FleetOptions, startFleet } from "../../hack/fleet/fleet.ts";
import { BURST_LULL_MS, BURST_WRITE_GAP_MS } from "../../hub/timings.ts";
import { type Json, Server } from "./server.ts";

const DELIVERING =
  'controller="(propagation|status|work|work-status|store|service|slice-recorder|import|export-status)"';
const BUSY = new RegExp(`^towline_queue_(depth\\S*|active\\{${DELIVERING}\\}) [1-9]`);
const PROGRESS = new RegExp(`^towline_reconciles_total\\{${DELIVERING},result="ok"`);

/** A real fleet for the test file that constructs this. Tests keep out of each other's way by namespace. */
export class TestFleet {
  readonly dir = mkdtempSync(join(tmpdir(), "towline-test-"));
  fleet!: Fleet;
  #namespaces = 0;

  constructor(options: Partial<FleetOptions> = {}) {
    beforeAll(async () => {
      this.fleet = await startFleet({ dir: join(this.dir, "fleet"), members: 2, fsync: false, ...options });
    });
    afterAll(async () => {
      await this.fleet?.stop();
      rmSync(this.dir, { recursive: true, force: true });
    });
  }

  get hub() {
    return new Server(this.fleet.plane.hub);
  }

  member(number: number) {
    return new Server(this.fleet.plane.member(`member${number}`));
  }

  /** Writes the objects to a new YAML file, for `-f`, and returns its path. */
  fileOf(...objects: Json[]) {
    const path = join(mkdtempSync(join(this.dir, "file-")), "file.yaml");
    writeFileSync(path, objects.map((each) => JSON.stringify(each)).join("\n---\n"));
    return path;
  }

  /** Makes a namespace on the hub, and waits until every member with a running agent has it. */
  async namespace() {
    const name = `test-${++this.#namespaces}`;
    onTestFailed(() => this.printLogs());
    await this.hub.create({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
    for (const [member, agent] of this.fleet.agents) {
      if (agent.running) await new Server(this.fleet.plane.member(member)).until("Namespace", name);
    }
    return name;
  }

  /** Resolves once no key waits and no delivery is under way, twice in a row. Use it before asserting absence. */
  async settled(among = [...this.fleet.hubs, ...this.fleet.agents.values()], stillMs = 400) {
    const processes = among.filter(({ running }) => running);
    const progress = async () => {
      const pages = await Promise.all(
        processes.map(async ({ probeUrl }) => (await fetch(`${probeUrl}/metrics`)).text()),
      );
      const lines = pages.flatMap((page) => page.split("\n"));
      const isBusy = lines.some((line) => BUSY.test(line));
      const isProgress = (line: string) => PROGRESS.test(line);
      return isBusy ? String(Math.random()) : lines.filter(isProgress).join();
    };
    let last = await progress();
    const isStill = async () => {
      await new Promise((done) => setTimeout(done, stillMs));
      const before = last;
      last = await progress();
      return last === before;
    };
    await expect.poll(isStill).toBe(true);
  }

  /** The same, and the statuses that the hub puts off for a moment are written too. Use it before counting writes. */
  converged() {
    return this.settled(undefined, BURST_LULL_MS + BURST_WRITE_GAP_MS);
  }

  printLogs() {
    for (const process of [...this.fleet.hubs, ...this.fleet.agents.values()]) {
      console.error(process.log().split("\n").slice(-15).join("\n"));
    }
  }
}
