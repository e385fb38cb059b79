import { isDeepStrictEqual } from "node:util";
import { CLUSTERS, type Cluster } from "../../../kube/api/cluster.ts";
import { WORKS, type WorkStatus } from "../../../kube/api/work.ts";
import { dig } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { manifestsOf, nameOf, stampOf } from "../manifests.ts";
import { targetOf } from "../memory/objects.ts";
import { isWorkload } from "./workloads.ts";
import type { World } from "./world.ts";

/** What must hold once faults have stopped, judged by what lies in the two API servers. Each yields its objections. */

function reportedOrphans({ hubObjects }: World): string[] {
  const [cluster] = hubObjects.list(CLUSTERS.kind) as Cluster[];
  return cluster?.status?.orphanedWorks?.names ?? [];
}

function storedWorks({ memberObjects }: World): string[] {
  return memberObjects
    .list("Secret")
    .flatMap((secret) => Object.values(secret.data ?? {}))
    .map((value) => JSON.parse(Buffer.from(value, "base64").toString()).work.name);
}

/** The orphans that the Cluster names are exactly the Works that the agent has stored and the hub lacks. */
export function* checkOrphans(world: World): Generator<string> {
  const known = world.hubObjects.list(WORKS.kind).map(nameOf);
  const orphans = storedWorks(world).filter((name) => !known.includes(name));
  const reported = reportedOrphans(world);
  if (!isDeepStrictEqual(orphans.sort(), reported))
    yield `the orphans are [${orphans}], but [${reported}] are reported`;
}

function matches(live: Manifest, manifest: Manifest): boolean {
  const declared = Object.entries(manifest.data ?? {});
  return (
    stampOf(live) === stampOf(manifest) &&
    isDeepStrictEqual(live.spec, manifest.spec) &&
    declared.every(([key, value]) => dig(live, "data", key) === value)
  );
}

function* checkWork({ memberObjects, oracle }: World, work: Manifest): Generator<string> {
  const name = nameOf(work);
  if (work.metadata.deletionTimestamp) yield `${name} is deleted, but has not gone`;
  const owned: unknown[] = [];
  const reasons: string[] = [];
  for (const manifest of manifestsOf(work)) {
    const live = memberObjects.get(targetOf(manifest));
    if (!live) yield `${nameOf(manifest)} of ${name} does not exist`;
    else if (oracle.isForeign(live)) reasons.push("AlreadyExists");
    else if (!matches(live, manifest)) reasons.push("OwnedByAnotherWork");
    else owned.push([nameOf(live), live.status]);
  }
  const status = work.status as WorkStatus | undefined;
  const applied = status?.conditions?.find(({ type }) => type === "Applied");
  const actual = [
    [applied?.observedGeneration, applied?.status, applied?.reason],
    status?.manifestStatuses?.map((entry) => [entry.identifier.name, entry.status]),
  ];
  const expected = [
    [work.metadata.generation, reasons[0] ? "False" : "True", reasons[0] ?? "AppliedSuccessful"],
    owned,
  ];
  if (!isDeepStrictEqual(actual, expected))
    yield `the status of ${name} is ${JSON.stringify(actual)}, not ${JSON.stringify(expected)}`;
}

/** With no orphan and nothing held back, the member is what the Works say, and they say how it is. */
export function* checkConverged(world: World): Generator<string> {
  const works = world.hubObjects.list(WORKS.kind);
  const wanted = works.flatMap(manifestsOf);
  for (const live of world.memberObjects.list().filter((each) => isWorkload(each) && !world.oracle.isForeign(each))) {
    const manifests = wanted.filter((manifest) => nameOf(manifest) === nameOf(live));
    if (manifests.length === 0) yield `${nameOf(live)}@${stampOf(live)} has leaked`;
    else if (!manifests.some((manifest) => matches(live, manifest)))
      yield `${nameOf(live)}@${stampOf(live)} matches no manifest`;
  }
  for (const work of works) yield* checkWork(world, work);
  const [stored, known] = [storedWorks(world).sort(), works.map(nameOf).sort()];
  if (!isDeepStrictEqual(stored, known)) yield `the agent stores [${stored}], but the hub has [${known}]`;
  yield* checkOrphans(world);
}
