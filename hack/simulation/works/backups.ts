import { WORKS } from "../../../kube/api/work.ts";
import { EVENTS } from "../../../kube/client/builtin.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import type { World } from "./world.ts";

export interface Backup {
  readonly objects: readonly Manifest[];
  readonly revision: number;
}

function lasting({ hubObjects }: World): Manifest[] {
  return hubObjects.list().filter(({ kind }) => kind !== EVENTS.kind);
}

export function backUp(world: World): void {
  const count = world.backups.push({ objects: lasting(world), revision: world.hubObjects.revision });
  world.trace.note("operator backs up", `as ${count}`);
}

/** Later backups are of a future that has been given up, and are never restored. */
function goBack({ backups, random, trace }: World, what: string): Backup | undefined {
  if (backups.length === 0) return undefined;
  backups.length = random.between(1, backups.length);
  trace.note(what, `from ${backups.length}`);
  return backups.at(-1);
}

/** The hub is either stopped for a restore, or left to find that its API server has gone back in time. */
function interrupt({ hub, random }: World): void {
  if (random.chance(0.5)) hub.crash();
  else hub.resetConnection();
}

/** An etcd snapshot: UIDs, generations and statuses are as they were, and versions come round again. */
export function restoreSnapshot(world: World): void {
  const backup = goBack(world, "operator restores a snapshot");
  if (!backup) return;
  interrupt(world);
  world.hubObjects.reset(backup.objects, backup.revision);
}

function recreate(world: World, objects: readonly Manifest[]): void {
  interrupt(world);
  world.hubObjects.reset([], 1);
  for (const object of objects) {
    const { name, namespace, labels, annotations, finalizers, deletionTimestamp } = object.metadata;
    if (deletionTimestamp) continue;
    world.hubObjects.create({ ...object, metadata: { name, namespace, labels, annotations, finalizers } }, "restore");
  }
}

/** Through the API, as Velero does it: every object gets a new UID and generation 1, and has no status. */
export function restoreWithNewUids(world: World): void {
  const backup = goBack(world, "operator restores with new UIDs");
  if (backup) recreate(world, backup.objects);
}

/** The hub knows the cluster again, but none of its Works. */
export function restoreEmpty(world: World): void {
  world.trace.note("operator restores an empty hub");
  const kept = lasting(world).filter(({ kind }) => kind !== WORKS.kind);
  recreate(world, kept);
}
