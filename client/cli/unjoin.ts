import type { Command } from "commander";
import { CLUSTERS, type ClusterStatus, isReady } from "../../kube/api/cluster.ts";
import { Annotation, executionNamespace, Label } from "../../kube/api/keys.ts";
import { retainOf } from "../../kube/api/retain.ts";
import { manifestsIn, objectsOf, WORKS, type Work } from "../../kube/api/work.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { namedUses } from "../../kube/kinds/dependencies.ts";
import { ignoring } from "../../kube/meta/errors.ts";
import {
  compareText,
  describe,
  jsonAnnotation,
  type KubeObject,
  type ObjectMeta,
  refOf,
} from "../../kube/meta/objects.ts";
import { pause } from "../../kube/meta/timing.ts";
import { durationOption } from "../../kube/program/flags.ts";
import type { KubeFlags } from "../../kube/program/run.ts";
import { printable } from "../../kube/program/terminal.ts";
import { bundleOfWork, withManifests } from "./bundle/download.ts";
import { openKube } from "./connection.ts";
import { type ConsentFlags, consents, interpreter, timedOut } from "./conventions.ts";
import { getCluster } from "./cordon.ts";
import { printLines } from "./output.ts";
import { counted } from "./text.ts";

interface UnjoinFlags extends KubeFlags, ConsentFlags {
  readonly keep?: boolean;
  readonly force?: boolean;
  readonly timeout: number;
}

const POLL_MS = 250;

/** What an unjoin does to each object, for people. It must be read before the Works go. */
export function unjoinLines(
  name: string,
  works: readonly Work[],
  { force, keep }: Pick<UnjoinFlags, "force" | "keep">,
): string[] {
  const isKept = (work: Work): boolean =>
    manifestsIn(work.spec).some((each) => interpreter.isRetained(each, retainOf(work)));
  const usedBy = (users: readonly Work[]): Set<string> => {
    const manifests = users.flatMap(({ spec }) => manifestsIn(spec));
    // What a user's rule or script names is stored on the Work.
    const stored = users.flatMap(({ metadata }) => jsonAnnotation(metadata, Annotation.stillUses) ?? []).map(String);
    return new Set([...stored, ...manifests.flatMap((each) => namedUses(each, interpreter.rulesOf(each)))]);
  };
  const ofRetained = usedBy(works.filter(isKept));
  const ofPreserved = usedBy(works.filter(({ spec }) => spec.preserveResourcesOnDeletion));
  const headingOf = (work: Work, manifest: KubeObject): string => {
    if (force) return "Left behind in";
    const template = work.metadata.annotations?.[Annotation.template] ?? "";
    const isPreserved = work.spec.preserveResourcesOnDeletion || ofPreserved.has(template);
    if (keep || isPreserved || interpreter.rulesOf(manifest).holdsOthers) return "Stays, unmanaged, in";
    const isRetained = interpreter.isRetained(manifest, retainOf(work)) || ofRetained.has(template);
    return isRetained ? "Retained in" : "To be deleted from";
  };
  const objects = works.flatMap((work) => {
    const unread = bundleOfWork(work);
    if (unread) return { heading: headingOf(work, work), title: `the objects of ${unread}` };
    return manifestsIn(work.spec).map((manifest) => ({
      heading: headingOf(work, manifest),
      title: describe(refOf(manifest)),
    }));
  });
  if (objects.length === 0) return [force ? `Nothing is left behind in ${name}.` : `Nothing was delivered to ${name}.`];
  return [...Map.groupBy(objects, ({ heading }) => heading)]
    .sort(([a], [b]) => compareText(a, b))
    .flatMap(([heading, own]) => [
      `${heading} ${name} (${counted(own.length, "object")}):`,
      ...own.map(({ title }) => `  ${printable(title)}`).sort(),
    ]);
}

function annotate(
  client: KubeClient,
  { name, uid }: ObjectMeta,
  annotations: Record<string, string | null>,
): Promise<unknown> {
  return client.patch(CLUSTERS, { name }, { metadata: { uid, annotations } }).catch(ignoring(404));
}

/** The hub acts on a deletion at once, so it must know by then what was agreed to. */
async function deleteAsAgreed(client: KubeClient, metadata: ObjectMeta, { keep, force }: UnjoinFlags): Promise<void> {
  const agreed = { [Annotation.unjoin]: keep ? "keep" : "confirmed", ...(force && { [Annotation.force]: "true" }) };
  // Without the right to say so, a plain unjoin is only a deletion that nobody has confirmed.
  await annotate(client, metadata, agreed).catch(keep || force ? undefined : ignoring(403));
  await client.delete(CLUSTERS, metadata).catch(async (error: unknown) => {
    // Or it would speak for whichever deletion came next.
    const before = Object.keys(agreed).map((key) => [key, metadata.annotations?.[key] ?? null]);
    await annotate(client, metadata, Object.fromEntries(before)).catch(ignoring(403));
    throw error;
  });
}

/** What the agent holds beside the hub's Works. An unjoin leaves it there, and the hub then lists it no more. */
function leftoverLines(name: string, { retained, orphanedWorks }: ClusterStatus = {}): string[] {
  const kinds = [
    retained && counted(retained.count, "retained object"),
    orphanedWorks && counted(orphanedWorks.count, "orphaned Work"),
  ];
  const listed = kinds.filter(Boolean).join(" and ");
  return listed ? [`Also staying: ${listed}. To see or delete them first: towline prune --cluster ${name}`] : [];
}

async function unjoin(client: KubeClient, name: string, flags: UnjoinFlags): Promise<void> {
  const { force, timeout } = flags;
  const { metadata, spec, status } = await getCluster(client, name);
  const selection = { namespace: executionNamespace(name), labelSelector: `${Label.instruction}!=suppressed` };
  const listed = await client.list(WORKS, selection).catch(ignoring(403));
  const works = listed && (await withManifests(listed, flags, client.signal));
  printLines(
    works ? unjoinLines(name, works, flags) : [`You may not list Works, so what is in ${name} cannot be shown.`],
  );
  printLines(leftoverLines(name, status));
  if (!(await consents(`Unjoin ${name}?`, flags, client.signal))) return;

  await deleteAsAgreed(client, metadata, flags);
  if (!force && spec?.registrationId && !isReady({ status })) {
    console.error(`Cluster ${name} is not Ready. Waiting for its agent to return and remove what it holds.`);
  }

  const deadline = Date.now() + timeout;
  while ((await client.get(CLUSTERS, { name }))?.metadata.uid === metadata.uid) {
    if (Date.now() >= deadline) {
      const left = (await client.list(WORKS, selection).catch(ignoring(403))) ?? [];
      for (const work of left.filter((each) => !each.metadata.deletionTimestamp)) {
        console.error(
          printable(`Waits for a replacement elsewhere: ${bundleOfWork(work) ?? objectsOf([work.spec]).join(", ")}`),
        );
      }
      const hint = force ? "" : ". It waits for its agent, and for replacements elsewhere; --force waits for neither";
      throw timedOut(`timed out, and the hub goes on unjoining ${name}${hint}`);
    }
    await pause(POLL_MS, client.signal);
  }
  console.log(`cluster/${name} unjoined`);
}

export function addUnjoinCommand(program: Command, signal: AbortSignal): void {
  program
    .command("unjoin")
    .description("show what was delivered to a cluster, then remove it and the cluster")
    .argument("<cluster>")
    .option("--keep", "leave everything running there, unmanaged")
    .option("-y, --yes", "do not ask")
    .option("--dry-run", "only show the list")
    .option("--force", "do not wait for its agent, and list what is left behind")
    .addOption(durationOption("--timeout", "how long to wait", "5m"))
    .addHelpText("after", "\nExit codes: 0 unjoined; 1 error; 2 timed out, and the hub goes on.")
    .action(async (name: string, flags: UnjoinFlags) => unjoin(await openKube(flags, signal), name, flags));
}
