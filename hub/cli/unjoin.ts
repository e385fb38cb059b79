import { type Command, Option } from "commander";
import { CLUSTERS, isReady } from "../../kube/api/cluster.ts";
import { Annotation, executionNamespace, Label } from "../../kube/api/keys.ts";
import { WORKS } from "../../kube/api/work.ts";
import type { KubeClient } from "../../kube/client.ts";
import { ignoring } from "../../kube/errors.ts";
import { parseDurationMs } from "../../kube/program/flags.ts";
import { connect, ExitError, type KubeFlags } from "../../kube/program/run.ts";
import { printable } from "../../kube/program/terminal.ts";
import { pause } from "../../kube/timing.ts";
import { objectsOf } from "../clusters/unjoin.ts";
import { getCluster } from "./cordon.ts";
import { Exit } from "./exit-codes.ts";
import { printLines } from "./output.ts";
import { counted } from "./words.ts";

interface UnjoinFlags extends KubeFlags {
  readonly force?: boolean;
  readonly timeout: number;
}

const POLL_MS = 250;

/** What a forced unjoin will leave, for people. It must be read before the Works go. */
async function leftBehind(client: KubeClient, name: string): Promise<string[]> {
  const selection = { namespace: executionNamespace(name), labelSelector: `${Label.instruction}!=suppressed` };
  const works = await client.list(WORKS, selection).catch(ignoring(403));
  if (!works) return ["You may not list Works. The hub's log and a LeftBehind event say what is left behind."];
  const objects = objectsOf(works.map(({ spec }) => spec)).sort();
  if (objects.length === 0) return [`Nothing is left behind in ${name}.`];
  return [
    `Left behind in ${name} (${counted(objects.length, "object")}):`,
    ...objects.map((each) => `  ${printable(each)}`),
  ];
}

async function unjoin(client: KubeClient, name: string, { force, timeout }: UnjoinFlags): Promise<void> {
  const { metadata, spec, status } = await getCluster(client, name);
  const report = force ? await leftBehind(client, name) : [];
  // Deleted first: were that refused, the annotation would stay, and force whichever unjoin came next.
  await client.delete(CLUSTERS, metadata);
  if (force) {
    const patch = { metadata: { uid: metadata.uid, annotations: { [Annotation.force]: "true" } } };
    await client.patch(CLUSTERS, { name }, patch).catch(ignoring(404));
    printLines(report);
  } else if (spec?.registrationId && !isReady({ status })) {
    console.error(`Cluster ${name} is not Ready. Waiting for its agent to return and remove what it holds.`);
  }

  const deadline = Date.now() + timeout;
  while ((await client.get(CLUSTERS, { name }))?.metadata.uid === metadata.uid) {
    if (Date.now() >= deadline) {
      const hint = force ? "" : "; if its agent is gone for good, add --force";
      throw new ExitError(Exit.timedOut, `timed out, and the hub goes on unjoining ${name}${hint}`);
    }
    await pause(POLL_MS, client.signal);
  }
  console.log(`cluster/${name} unjoined`);
}

export function addUnjoinCommand(program: Command, signal: AbortSignal): void {
  program
    .command("unjoin")
    .description("remove what was delivered to a cluster, and then the cluster")
    .argument("<cluster>")
    .option("--force", "do not wait for its agent, and list what is left behind")
    .addOption(
      new Option("--timeout <duration>", "how long to wait")
        .argParser(parseDurationMs)
        .default(parseDurationMs("5m"), "5m"),
    )
    .addHelpText("after", "\nExit codes: 0 unjoined; 1 error; 2 timed out, and the hub goes on.")
    .action(async (name: string, _options: unknown, command: Command) => {
      const flags = command.optsWithGlobals<UnjoinFlags>();
      await unjoin((await connect(flags, "towline")).until(signal), name, flags);
    });
}
