import type { Command } from "commander";
import { CLUSTERS } from "../../kube/api/cluster.ts";
import { Annotation, executionNamespace, Finalizer } from "../../kube/api/keys.ts";
import { WORKS } from "../../kube/api/work.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { findCondition } from "../../kube/meta/conditions.ts";
import { hasStatus, messageOf } from "../../kube/meta/errors.ts";
import { describe, identityOf } from "../../kube/meta/objects.ts";
import { forEachBounded, pause } from "../../kube/meta/timing.ts";
import { durationOption } from "../../kube/program/flags.ts";
import { printable } from "../../kube/program/terminal.ts";
import type { ObjectId, ObjectRef, Orphan } from "../index.ts";
import { type Hub, type HubFlags, openHub } from "./connection.ts";
import { type ConsentFlags, consents, interpreter, timedOut, withConsentOptions } from "./conventions.ts";
import { complain, printLines } from "./output.ts";
import { resolveRef } from "./refs.ts";
import { counted } from "./text.ts";

interface PruneFlags extends HubFlags, ConsentFlags {
  readonly timeout: number;
}

const POLL_MS = 250;
const PARALLEL_WRITES = 8;

/** Undefined, after a complaint, where the agent does not give the whole list. */
async function orphansIn({ api, kube }: Hub, cluster: string): Promise<Orphan[] | undefined> {
  const responses = await Array.fromAsync(api.orphans({ cluster }, { signal: kube.signal }));
  const failure = responses.find(({ error }) => error);
  if (failure) complain(`${cluster}: ${failure.error}`);
  return failure ? undefined : responses.flatMap(({ orphans }) => orphans);
}

const holdsOthers = ({ objects }: Orphan): boolean => objects.some((object) => interpreter.rulesOf(object).holdsOthers);

export function orphanLines(cluster: string, orphans: readonly Orphan[]): string[] {
  const remarkOn = (object: ObjectId, preserved: boolean): string => {
    if (preserved) return " (stays, unmanaged)";
    return interpreter.rulesOf(object).holdsOthers ? " (stays if anything else is in it)" : "";
  };
  return orphans
    .flatMap(({ name, objects, preserved, retainedBecause }) => [
      retainedBecause ? `${cluster}: retained, because ${retainedBecause}` : `${cluster}: Work ${name}`,
      ...objects.map((object) => `  ${describe(object)}${remarkOn(object, preserved)}`),
    ])
    .map(printable);
}

/** With `-n` or TYPE/NAME, only what lies wholly within that. A Namespace lies in itself. */
function isChosen({ objects }: Orphan, namespace: string | undefined, refs: readonly ObjectRef[]): boolean {
  const isNamed = (object: ObjectId): boolean => refs.some((ref) => identityOf(ref) === identityOf(object));
  const isInside = (object: ObjectId): boolean =>
    (interpreter.rulesOf(object).isNamespace ? object.name : object.namespace) === namespace;
  if (refs.length === 0 && !namespace) return true;
  return objects.length > 0 && objects.every(refs.length > 0 ? isNamed : isInside);
}

function tally(orphans: readonly Orphan[]): string {
  const retained = orphans.filter(({ retainedBecause }) => retainedBecause).length;
  const works = retained === 0 || orphans.length > retained ? [counted(orphans.length - retained, "Work")] : [];
  return [...works, ...(retained > 0 ? [counted(retained, "retained object")] : [])].join(" and ");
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
      `${cluster}: Work ${item.name} stays: ${hasStatus(error, 409) ? "the hub knows it again" : messageOf(error)}`,
    );
  }
  const refused = new Set(failures.map(({ item }) => item));
  return orphans.filter((orphan) => !refused.has(orphan));
}

/** Resolves with those that have gone. */
async function follow(hub: Hub, cluster: string, ordered: readonly Orphan[], deadline: number): Promise<Orphan[]> {
  const versions = new Set<string | undefined>(ordered.map(({ version }) => version));
  for (; ; await pause(POLL_MS, hub.kube.signal)) {
    const works = await hub.kube.list(WORKS, { namespace: executionNamespace(cluster) });
    const left = works.filter(({ metadata }) => versions.has(metadata.annotations?.[Annotation.prune]));
    if (left.length === 0) break;
    if (Date.now() < deadline) continue;
    for (const { metadata, status } of left) {
      const why = findCondition(status?.conditions, "Applied")?.message ?? "waiting for the agent";
      complain(`${cluster}: Work ${metadata.name}: ${why}`);
    }
    throw timedOut("timed out, and the agents go on pruning");
  }
  const after = await orphansIn(hub, cluster);
  if (!after) return [];
  const names = new Set(after.map(({ name }) => name));
  const kept = ordered.filter(({ name }) => names.has(name));
  for (const { name } of kept) complain(`${cluster}: Work ${name} stays: it has changed since it was shown`);
  return ordered.filter(({ name }) => !names.has(name));
}

async function prune(args: readonly string[], flags: PruneFlags, signal: AbortSignal): Promise<void> {
  const hub = await openHub(flags, signal);
  const clusters =
    flags.cluster ??
    (await hub.kube.list(CLUSTERS)).flatMap(({ metadata, status }) =>
      (status?.orphanedWorks ?? status?.retained) ? metadata.name : [],
    );
  const refs = await Promise.all(args.map((arg) => resolveRef(hub.kube, hub.namespace, [arg])));
  const shown = new Map<string, Orphan[]>();
  for (const cluster of new Set(clusters)) {
    const orphans = ((await orphansIn(hub, cluster)) ?? []).filter((each) => isChosen(each, flags.namespace, refs));
    if (orphans.length > 0) shown.set(cluster, orphans);
    printLines(orphanLines(cluster, orphans));
  }
  const all = [...shown.values()].flat();
  if (all.length === 0)
    return process.exitCode ? undefined : console.log("No orphaned Works, and no retained objects.");
  const objects = all.flatMap((orphan) => (orphan.preserved ? [] : orphan.objects));
  const question = `Remove ${tally(all)}, and delete ${counted(objects.length, "object")}?`;
  if (!(await consents(question, flags, signal))) return;

  const deadline = Date.now() + flags.timeout;
  const pruned = new Map<string, Orphan[]>();
  // A retained Namespace or CRD can go only after what is retained in it.
  for (const isLast of [false, true]) {
    const ordered = new Map<string, Orphan[]>();
    for (const [cluster, orphans] of shown) {
      const due = orphans.filter((each) => (Boolean(each.retainedBecause) && holdsOthers(each)) === isLast);
      if (due.length > 0) ordered.set(cluster, await order(hub.kube, cluster, due));
    }
    for (const [cluster, orphans] of ordered) {
      pruned.set(cluster, [...(pruned.get(cluster) ?? []), ...(await follow(hub, cluster, orphans, deadline))]);
    }
  }
  for (const [cluster, orphans] of pruned) console.log(`cluster/${cluster}: ${tally(orphans)} pruned`);
}

export function addPruneCommand(program: Command, signal: AbortSignal): void {
  withConsentOptions(program.command("prune"))
    .description(
      "show the retained objects, and the Works that the hub does not know, then delete them from the members",
    )
    .argument("[objects...]", "only these, as TYPE/NAME")
    .addOption(durationOption("--timeout", "how long to wait", "5m"))
    .addHelpText("after", "\nExit codes: 0 done; 1 error, or not agreed to; 2 timed out, and the agents go on.")
    .action((args: string[], flags: PruneFlags) => prune(args, flags, signal));
}
