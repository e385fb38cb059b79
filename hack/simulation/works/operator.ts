import { CLUSTERS } from "../../../kube/api/cluster.ts";
import { Annotation, executionNamespace, Finalizer } from "../../../kube/api/keys.ts";
import { MAX_LINEAGE, WORKS, type WorkStatus } from "../../../kube/api/work.ts";
import type { JsonObject } from "../../../kube/meta/json.ts";
import type { Manifest, StringMap } from "../../../kube/meta/objects.ts";
import { manifestsOf, nameOf, stampOf, standInFor } from "../manifests.ts";
import { targetOf } from "../memory/objects.ts";
import { OBJECT_NAMES, WORK_NAMES } from "./workloads.ts";
import { CLUSTER, type World } from "./world.ts";

/** What people do on the hub. Whatever licenses a deletion is told to the oracle here, and nowhere else. */

const label = (manifests: readonly Manifest[]): string =>
  `[${manifests.map((manifest) => `${nameOf(manifest)}@${stampOf(manifest)}`).join(" ")}]`;

function liveWorks({ hubObjects }: World): Manifest[] {
  return hubObjects
    .list(WORKS.kind)
    .filter(({ metadata }) => !metadata.deletionTimestamp && !metadata.annotations?.[Annotation.prune]);
}

/** What the hub's controllers put on a Work with each new spec. The lineage starts afresh once UIDs have changed. */
function provenance({ hubObjects, random }: World, old: StringMap = {}): StringMap {
  const clusterUid = hubObjects.list(CLUSTERS.kind)[0]?.metadata.uid ?? "";
  const lineage = old[Annotation.clusterUid] === clusterUid ? (old[Annotation.lineage]?.split(",") ?? []) : [];
  lineage.push(random.between(0, 2 ** 32).toString(36));
  return { [Annotation.clusterUid]: clusterUid, [Annotation.lineage]: lineage.slice(-MAX_LINEAGE).join() };
}

function absentFrom(manifests: readonly Manifest[]): string[] {
  return OBJECT_NAMES.filter((name) => !manifests.map(nameOf).includes(name));
}

function patch({ hubObjects }: World, work: Manifest, changes: JsonObject): void {
  hubObjects.patch(targetOf(work), changes, "kubectl");
}

/** Writes a new version of one object into the Work, or with `keep` false takes it out. */
function edit(world: World, work: Manifest, object: string, keep: boolean): void {
  const manifests = manifestsOf(work).filter((manifest) => nameOf(manifest) !== object);
  if (keep) manifests.splice(world.random.between(0, manifests.length), 0, world.oracle.declare(nameOf(work), object));
  else world.oracle.withdraw(nameOf(work), [object]);
  const { annotations } = work.metadata;
  const isHandWritten = !annotations?.[Annotation.lineage];
  // Such a Work has no history, so whoever edits it, even after a restore, vouches for all of it.
  if (isHandWritten) world.oracle.withdraw(nameOf(work), absentFrom(manifests));
  world.trace.note("operator edits", `${nameOf(work)} ${label(manifests)}`);
  const metadata = isHandWritten ? {} : { annotations: provenance(world, annotations) };
  patch(world, work, { metadata, spec: { workload: { manifests } } });
}

export function createWork(world: World): void {
  const { random, oracle, hubObjects, trace } = world;
  const taken = hubObjects.list(WORKS.kind).map(nameOf);
  const name = random.pick(WORK_NAMES.filter((each) => !taken.includes(each)));
  if (!name) return;
  const manifests = OBJECT_NAMES.filter(() => random.chance(0.25)).map((object) => oracle.declare(name, object));
  const isHandWritten = random.chance(0.3);
  const marks = isHandWritten ? {} : { finalizers: [Finalizer.work], annotations: provenance(world) };
  const metadata = { namespace: executionNamespace(CLUSTER), name, ...marks };
  trace.note("operator creates", `${name} ${label(manifests)}${isHandWritten ? " by hand" : ""}`);
  const { apiVersion, kind } = WORKS;
  hubObjects.create({ apiVersion, kind, metadata, spec: { workload: { manifests } } }, "kubectl");
}

/** Adds a manifest, or changes one. */
export function putManifest(world: World): void {
  const work = world.random.pick(liveWorks(world));
  if (work) edit(world, work, world.random.pick(OBJECT_NAMES), true);
}

/** Returns the object's name, if there was one to remove. */
export function removeManifest(world: World): string | undefined {
  const work = world.random.pick(liveWorks(world));
  const manifest = work && world.random.pick(manifestsOf(work));
  if (!manifest) return undefined;
  edit(world, work, nameOf(manifest), false);
  return nameOf(manifest);
}

export function moveManifest(world: World): void {
  const { random } = world;
  const from = random.pick(liveWorks(world));
  const to = random.pick(liveWorks(world).filter((work) => work !== from));
  const manifest = from && random.pick(manifestsOf(from));
  if (!to || !manifest) return;
  world.trace.note("operator moves", nameOf(manifest));
  for (const work of random.chance(0.5) ? [from, to] : [to, from]) edit(world, work, nameOf(manifest), work === to);
}

export function deleteWork(world: World): void {
  const work = world.random.pick(liveWorks(world));
  if (!work) return;
  const isForced = world.random.chance(0.15);
  world.trace.note(isForced ? "operator force-deletes" : "operator deletes", nameOf(work));
  world.oracle.withdraw(nameOf(work), OBJECT_NAMES);
  if (isForced) patch(world, work, { metadata: { annotations: { [Annotation.force]: "true" } } });
  world.hubObjects.delete(targetOf(work), "kubectl");
}

/** Releases every Work that is shown as held back. */
export function release(world: World): void {
  for (const work of world.hubObjects.list(WORKS.kind)) {
    const version = (work.status as WorkStatus | undefined)?.heldVersion;
    if (!version) continue;
    world.trace.note("operator releases", nameOf(work));
    world.oracle.withdraw(nameOf(work), absentFrom(work.metadata.deletionTimestamp ? [] : manifestsOf(work)));
    patch(world, work, { metadata: { annotations: { [Annotation.release]: version } } });
  }
}

/** Asks the agent for its orphans, and makes a stand-in for each, as `towline prune` does. */
export async function prune({ hubObjects, network, oracle, trace }: World): Promise<void> {
  for (const orphan of await network.orphans()) {
    const standIn = standInFor(CLUSTER, orphan);
    if (hubObjects.get(targetOf(standIn))) continue;
    trace.note("operator prunes", orphan.name);
    oracle.withdraw(orphan.name, OBJECT_NAMES);
    hubObjects.create(standIn, "kubectl");
  }
}
