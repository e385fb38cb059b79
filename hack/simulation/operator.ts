import { Annotation, executionNamespace, Finalizer } from "../../kube/api/keys.ts";
import { WORKS } from "../../kube/api/work.ts";
import type { JsonObject } from "../../kube/json.ts";
import type { Manifest } from "../../kube/objects.ts";
import { targetOf } from "./memory/objects.ts";
import { AGENT } from "./network.ts";
import { manifestsOf, nameOf, OBJECT_NAMES, stampOf, WORK_NAMES } from "./workloads.ts";
import type { World } from "./world.ts";

/** What people do on the hub. Whatever licenses a deletion is told to the oracle here, and nowhere else. */

const label = (manifests: readonly Manifest[]): string =>
  `[${manifests.map((manifest) => `${nameOf(manifest)}@${stampOf(manifest)}`).join(" ")}]`;

function liveWorks({ hubObjects }: World): Manifest[] {
  return hubObjects.list(WORKS.kind).filter(({ metadata }) => !metadata.deletionTimestamp);
}

function patch({ hubObjects }: World, work: Manifest, changes: JsonObject): void {
  hubObjects.patch(targetOf(work), changes, "kubectl");
}

/** Writes a new version of one object into the Work, or with `keep` false takes it out. */
function edit(world: World, work: Manifest, object: string, keep: boolean): void {
  const manifests = manifestsOf(work).filter((manifest) => nameOf(manifest) !== object);
  if (keep) manifests.splice(world.random.between(0, manifests.length), 0, world.oracle.declare(nameOf(work), object));
  else world.oracle.withdraw(nameOf(work), [object]);
  world.trace.note("operator edits", `${nameOf(work)} ${label(manifests)}`);
  patch(world, work, { spec: { workload: { manifests } } });
}

export function createWork(world: World): void {
  const { random, oracle, hubObjects, trace } = world;
  const taken = hubObjects.list(WORKS.kind).map(nameOf);
  const name = random.pick(WORK_NAMES.filter((each) => !taken.includes(each)));
  if (!name) return;
  const manifests = OBJECT_NAMES.filter(() => random.chance(0.3)).map((object) => oracle.declare(name, object));
  // The hub's own Works are born with their finalizer, and hand-written ones without.
  const finalizers = random.chance(0.5) ? [Finalizer.work] : undefined;
  const metadata = { namespace: executionNamespace(AGENT.cluster), name, finalizers };
  trace.note("operator creates", `${name} ${label(manifests)}`);
  const { apiVersion, kind } = WORKS;
  hubObjects.create({ apiVersion, kind, metadata, spec: { workload: { manifests } } }, "kubectl");
}

/** Adds a manifest, or changes one. */
export function putManifest(world: World): void {
  const work = world.random.pick(liveWorks(world));
  if (work) edit(world, work, world.random.pick(OBJECT_NAMES), true);
}

export function removeManifest(world: World): void {
  const work = world.random.pick(liveWorks(world));
  const manifest = work && world.random.pick(manifestsOf(work));
  if (manifest) edit(world, work, nameOf(manifest), false);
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
