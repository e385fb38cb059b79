import type { Command } from "commander";
import { Annotation, clusterOfNamespace, executionNamespace } from "../../kube/api/keys.ts";
import { objectsOf, WORKS, type Work } from "../../kube/api/work.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { findCondition } from "../../kube/meta/conditions.ts";
import { hasStatus, messageOf } from "../../kube/meta/errors.ts";
import { keyOf } from "../../kube/meta/objects.ts";
import { forEachBounded } from "../../kube/meta/timing.ts";
import type { KubeFlags } from "../../kube/program/run.ts";
import { printable } from "../../kube/program/terminal.ts";
import { bundleOfWork, withManifests } from "./bundle/download.ts";
import { openKube } from "./connection.ts";
import { type ConsentFlags, consents, withConsentOptions } from "./conventions.ts";
import { getCluster } from "./cordon.ts";
import { complain, printLines } from "./output.ts";
import { counted } from "./text.ts";

const PARALLEL_WRITES = 8;

const titleOf = ({ metadata }: Work): string => `${clusterOfNamespace(metadata.namespace)}: Work ${metadata.name}`;

/** Whether the agent has held back the Work as it is now, and nobody has released it yet. */
export function awaitsRelease({ metadata, status }: Work): boolean {
  const isCurrent = findCondition(status?.conditions, "Applied")?.observedGeneration === metadata.generation;
  return (
    isCurrent && Boolean(status?.heldVersion) && metadata.annotations?.[Annotation.release] !== status?.heldVersion
  );
}

/** What the cluster would have instead of what it has. */
export function releaseLines(work: Work): string[] {
  const isDeleted = work.metadata.deletionTimestamp !== undefined;
  const unread = !isDeleted && bundleOfWork(work);
  if (unread) return [titleOf(work), `  apply ${unread}, and delete what has left it`].map(printable);
  const wanted = isDeleted ? [] : objectsOf([work.spec]);
  const present = (work.status?.manifestStatuses ?? []).map(
    ({ identifier }) => `${identifier.kind} ${keyOf(identifier)}`,
  );
  // A manifest may leave out the namespace `default`.
  const going = present.filter((each) => !wanted.includes(each) && !wanted.includes(each.replace(" default/", " ")));
  const verb = work.metadata.deletionTimestamp && work.spec.preserveResourcesOnDeletion ? "let go" : "delete";
  // A Bundle's status lists only some of its objects.
  if (work.spec.bundle)
    going.push(isDeleted ? "the rest of the Bundle's objects" : "whatever else has left the Bundle");
  return [titleOf(work), ...wanted.map((each) => `  apply ${each}`), ...going.map((each) => `  ${verb} ${each}`)].map(
    printable,
  );
}

async function listHeldBack(client: KubeClient, clusters: readonly string[] | undefined): Promise<Work[]> {
  const held: Work[] = [];
  for (const cluster of new Set(clusters ?? [undefined])) {
    if (cluster !== undefined) await getCluster(client, cluster);
    for await (const { items } of client.pages(WORKS, { namespace: cluster && executionNamespace(cluster) })) {
      held.push(...items.filter(awaitsRelease));
    }
  }
  return held;
}

/** Fails if the Work is no longer the one that was shown. Its status may have changed. */
function release(client: KubeClient, { metadata, status }: Work): Promise<Work> {
  const { uid, generation, annotations } = metadata;
  return client.patch(WORKS, metadata, [
    { op: "test", path: "/metadata/uid", value: uid },
    { op: "test", path: "/metadata/generation", value: generation },
    ...(annotations ? [] : [{ op: "add", path: "/metadata/annotations", value: {} }]),
    { op: "add", path: `/metadata/annotations/${Annotation.release.replace("/", "~1")}`, value: status?.heldVersion },
  ]);
}

async function releaseAll(
  names: readonly string[],
  flags: KubeFlags & ConsentFlags,
  signal: AbortSignal,
): Promise<void> {
  const client = await openKube(flags, signal);
  const all = await listHeldBack(client, flags.cluster);
  const stranger = names.find((name) => !all.some(({ metadata }) => metadata.name === name));
  if (stranger !== undefined) throw new Error(`no Work named "${stranger}" is held back`);
  const works = all.filter(({ metadata }) => names.length === 0 || names.includes(metadata.name));
  if (works.length === 0) return console.log("No Work is held back.");
  printLines((await withManifests(works, flags, signal)).flatMap(releaseLines));
  const question = `Replace what the members have with ${counted(works.length, "Work")} from the hub?`;
  if (!(await consents(question, flags, signal))) return;

  const failures = await forEachBounded(works, PARALLEL_WRITES, (work) => release(client, work));
  signal.throwIfAborted();
  for (const { item, error } of failures) {
    const why = hasStatus(error, 404, 422) ? "it has changed since it was shown" : messageOf(error);
    complain(`${titleOf(item)} is not released: ${why}`);
  }
  console.log(`${counted(works.length - failures.length, "Work")} released`);
}

export function addReleaseCommand(program: Command, signal: AbortSignal): void {
  withConsentOptions(program.command("release"))
    .description("show the Works that agents hold back after a restore, then let them replace what the members have")
    .argument("[works...]", "only Works of these names")
    .action((names: string[], flags: KubeFlags & ConsentFlags) => releaseAll(names, flags, signal));
}
