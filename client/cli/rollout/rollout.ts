import { randomUUID } from "node:crypto";
import { type Command, InvalidArgumentError } from "commander";
import type { KubeClient } from "../../../kube/client/client.ts";
import { collectList } from "../../../kube/program/flags.ts";
import { printable } from "../../../kube/program/terminal.ts";
import type { ObjectRef } from "../../index.ts";
import { type HubFlags, namespaceOf, openKube } from "../connection.ts";
import { type DataFormat, outputOption, printLines, serialise } from "../output.ts";
import { resolveRef } from "../refs.ts";
import { titleOf } from "../text.ts";
import { approve, pauseRollout, resume, type Steer, skip, undo } from "./controls.ts";
import { getRollout, steerRollout, whoAmI } from "./record.ts";
import { asRolloutStatus } from "./status.ts";
import { historyLines } from "./view.ts";

interface RolloutFlags extends HubFlags {
  readonly stage?: string;
  readonly cluster?: readonly string[];
  readonly toRevision?: number;
  readonly output?: DataFormat;
}

function parseRevision(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Expected a revision's number, from 1.");
  return Number(text);
}

export function addRolloutCommands(program: Command, signal: AbortSignal): void {
  const rollout = program.command("rollout").description("follow and steer a workload's staged rollout");
  const verb = (name: string, description: string): Command =>
    rollout
      .command(name)
      .description(description)
      .argument("<workload...>", "TYPE/NAME or TYPE NAME, such as deploy/web or clusterbundle/ingress");
  // These need only the API server, so a pause can be stored while the hub is away.
  const acting =
    (act: (kube: KubeClient, ref: ObjectRef, flags: RolloutFlags) => Promise<string[]>) =>
    async (args: string[], flags: RolloutFlags): Promise<void> => {
      const kube = await openKube(flags, signal);
      const ref = await resolveRef(kube, await namespaceOf(flags), args);
      printLines(await act(kube, ref, flags));
    };
  const steering = (
    steerFor: (flags: RolloutFlags, kube: KubeClient) => Steer | Promise<Steer>,
  ): ReturnType<typeof acting> =>
    acting(async (kube, ref, flags) => [
      printable(`${titleOf(ref)}: ${await steerRollout(kube, ref, await steerFor(flags, kube))}`),
    ]);

  asRolloutStatus(verb("status", "show the stages, and wait for the rollout to end"), signal);
  verb("history", "list the revisions that are kept")
    .addOption(outputOption())
    .action(
      acting(async (kube, ref, { output }) => {
        const { status } = await getRollout(kube, ref);
        return output ? [serialise({ items: status.history }, output)] : historyLines(status, Date.now());
      }),
    );
  verb("approve", "let a Manual stage start; it needs the role towline-approver")
    .option("--stage <stage>", "the stage (default: the one that waits)")
    .action(steering(async ({ stage }, kube) => approve(stage, await whoAmI(kube))));
  verb("skip", "go on without waiting for some clusters")
    .option("--cluster <names>", "the clusters (default: those that block the stage)", collectList)
    .action(steering(({ cluster }) => skip(cluster)));
  verb("pause", "change no further cluster, for this revision or a later one").action(steering(() => pauseRollout));
  verb("resume", "go on after a pause or a missed deadline, or start again after a rollback").action(
    steering(() => resume(randomUUID())),
  );
  verb("undo", "put every cluster back on an earlier revision, at once; the template stays as it is")
    .option("--to-revision <number>", "the revision (default: the last good one)", parseRevision)
    .action(steering(({ toRevision }) => undo(randomUUID(), toRevision)));
}
