import { join } from "node:path";
import { afterAll, afterEach, beforeAll } from "vitest";
import { type Command, type ProvidedCluster, run, type Testbed } from "../../../hack/e2e/provider.ts";
import { chooseProvider } from "../../../hack/e2e/providers.ts";
import { Client } from "./client.ts";
import { diagnose } from "./diagnosis.ts";
import { bundledRunner } from "./port-forward.ts";

export class Cluster extends Client {
  readonly node: ProvidedCluster;

  constructor(node: ProvidedCluster, scratchDir: string) {
    const settings = [`KUBECONFIG=${node.kubeconfig}`, `KUBECACHEDIR=${join(scratchDir, "kubectl")}`];
    super(node.name, (command, input) =>
      run(node.beside(["env", ...settings, ...command]), input).catch((cause) => {
        throw new Error(`${command.join(" ")} in ${node.name}: ${cause.message}`, { cause });
      }),
    );
    this.node = node;
  }

  onNode(...command: Command) {
    return run(this.node.onNode(command));
  }
}

// These are set before the first test, so use them only inside one.
export let testbed: Testbed;
export let east: Cluster;
export let west: Cluster;
/** The bundled API server, which answers while the hub's chart is installed in east. */
export let hub: Client;

export const towline = (...args: string[]) =>
  hub.run([process.execPath, "dist/towline.js", "--namespace=default", ...args]);

/** Gives the calling file two empty clusters, and prints their state when a test fails. */
export function useStage() {
  beforeAll(async () => {
    testbed = await (await chooseProvider()).provider.start();
    east = new Cluster(testbed.clusters.east, testbed.scratchDir);
    west = new Cluster(testbed.clusters.west, testbed.scratchDir);
    hub = new Client("the hub", bundledRunner(east, testbed.scratchDir));
  });

  afterEach(async ({ task }) => {
    if (task.result?.state === "fail") process.stderr.write(await diagnose(testbed, [east, west], hub));
  });

  afterAll(() => testbed?.stop());
}
