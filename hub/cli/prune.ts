import { type Command, Option } from "commander";
import { CLUSTERS } from "../../kube/api/cluster.ts";
import { Annotation, executionNamespace, Finalizer } from "../../kube/api/keys.ts";
import { WORKS } from "../../kube/api/work.ts";
import type { KubeClient } from "../../kube/client.ts";
import { findCondition } from "../../kube/conditions.ts";
import { hasStatus, messageOf } from "../../kube/errors.ts";
import { describe } from "../../kube/objects.ts";
import { parseDurationMs } from "../../kube/program/flags.ts";
import { ExitError } from "../../kube/program/run.ts";
import { printable } from "../../kube/program/terminal.ts";
import { forEachBounded, pause } from "../../kube/timing.ts";
import type { Orphan } from "../../proto/towline/v1/agent.ts";
import { type Hub, type HubFlags, openHub, streamed } from "./connection.ts";
import { Exit } from "./exit-codes.ts";
import { printLines } from "./output.ts";
import { type ConsentFlags, consents, withConsentOptions } from "./prune-consent.ts";
import { counted } from "./words.ts";

interface PruneFlags extends HubFlags, ConsentFlags {
  readonly timeout: number;
}

const POLL_MS = 250;
const PARALLEL_WRITES = 8;

function complain(cluster: string, why: string): void {
  console.error(`towline: ${printable(`${cluster}: ${why}`)}`);
  process.exitCode = 1;
}

/** Undefined, after a complaint, where the agent does not give the whole list. */
async function orphansIn({ inspect, kube }: Hub, cluster: string): Promise<Orphan[] | undefined> {
  const responses = await Array.fromAsync(streamed(inspect.orphans({ cluster }), kube.signal));
  const failure = responses.find(({ error }) => error);
  if (failure) complain(cluster, failure.error);
  return failure ? undefined : responses.flatMap(({ orphans }) => orphans);
}

export function orphanLines(cluster: string, orphans: readonly Orphan[]): string[] {
  const remarkOn = (kind: string, preserved: boolean): string => {
    if (preserved) return " (stays, unmanaged)";
    return kind === "Namespace" || kind === "CustomResourceDefinition" ? " (with everything in it)" : "";
  };
  return orphans
    .flatMap(({ name, objects, preserved }) => [
      `${cluster}: Work ${name}`,
      ...objects.map((object) => `  ${describe(object)}${remarkOn(object.kind, preserved)}`),
    ])
    .map(printable);
}

/** The order is a Work under the orphan's name, which cannot be made if the hub knows that name again. */
async function order(client: KubeClient, cluster: string, orphans: readonly Orphan[]): Promise<Orphan[]> {
  const failures = await forEachBounded(orphans, PARALLEL_WRITES, ({ name, version }) => {
    const annotations = { [Annotation.prune]: version };
    const metadata = { namespace: executionNamespace(cluster), name, annotations, finalizers: [Finalizer.work] };
    return client.create(WORKS, { metadata, spec: {} });
  });
  client.signal.throwIfAborted();
  for (const { item, error } of failures) {
    complain(
      cluster,
      `Work ${item.name} stays: ${hasStatus(error, 409) ? "the hub knows it again" : messageOf(error)}`,
    );
  }
  const refused = new Set(failures.map(({ item }) => item));
  return orphans.filter((orphan) => !refused.has(orphan));
}

async function follow(hub: Hub, cluster: string, ordered: readonly Orphan[], deadline: number): Promise<void> {
  const versions = new Set<string | undefined>(ordered.map(({ version }) => version));
  for (; ; await pause(POLL_MS, hub.kube.signal)) {
    const works = await hub.kube.list(WORKS, { namespace: executionNamespace(cluster) });
    const left = works.filter(({ metadata }) => versions.has(metadata.annotations?.[Annotation.prune]));
    if (left.length === 0) break;
    if (Date.now() < deadline) continue;
    for (const { metadata, status } of left) {
      const why = findCondition(status?.conditions, "Applied")?.message ?? "waiting for the agent";
      complain(cluster, `Work ${metadata.name}: ${why}`);
    }
    throw new ExitError(Exit.timedOut, "timed out, and the agents go on pruning");
  }
  const after = await orphansIn(hub, cluster);
  if (!after) return;
  const names = new Set(after.map(({ name }) => name));
  const kept = ordered.filter(({ name }) => names.has(name));
  for (const { name } of kept) complain(cluster, `Work ${name} stays: it has changed since it was shown`);
  console.log(`cluster/${cluster}: ${counted(ordered.length - kept.length, "Work")} pruned`);
}

async function prune(flags: PruneFlags, signal: AbortSignal): Promise<void> {
  const hub = await openHub(flags, signal);
  const clusters =
    flags.cluster ??
    (await hub.kube.list(CLUSTERS)).flatMap(({ metadata, status }) => (status?.orphanedWorks ? metadata.name : []));
  const shown = new Map<string, Orphan[]>();
  for (const cluster of new Set(clusters)) {
    const orphans = (await orphansIn(hub, cluster)) ?? [];
    if (orphans.length > 0) shown.set(cluster, orphans);
    printLines(orphanLines(cluster, orphans));
  }
  const all = [...shown.values()].flat();
  if (all.length === 0) return process.exitCode ? undefined : console.log("No orphaned Works.");
  const objects = all.flatMap((orphan) => (orphan.preserved ? [] : orphan.objects));
  const question = `Remove ${counted(all.length, "Work")}, and delete ${counted(objects.length, "object")}?`;
  if (!(await consents(question, flags, signal))) return;

  const ordered = new Map<string, Orphan[]>();
  for (const [cluster, orphans] of shown) ordered.set(cluster, await order(hub.kube, cluster, orphans));
  const deadline = Date.now() + flags.timeout;
  for (const [cluster, orphans] of ordered) await follow(hub, cluster, orphans, deadline);
}

export function addPruneCommand(program: Command, signal: AbortSignal): void {
  withConsentOptions(program.command("prune"))
    .description("show the Works that agents hold and the hub does not know, then remove them and their objects")
    .addOption(
      new Option("--timeout <duration>", "how long to wait")
        .argParser(parseDurationMs)
        .default(parseDurationMs("5m"), "5m"),
    )
    .addHelpText("after", "\nExit codes: 0 done; 1 error, or not agreed to; 2 timed out, and the agents go on.")
    .action((_options: unknown, command: Command) => prune(command.optsWithGlobals(), signal));
}
