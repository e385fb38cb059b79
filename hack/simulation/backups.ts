import { CLUSTERS } from "../../kube/api/cluster.ts";
import { EVENTS } from "../../kube/builtin.ts";
import type { Manifest } from "../../kube/objects.ts";
import type { World } from "./world.ts";

export interface Backup {
  readonly objects: readonly Manifest[];
  readonly revision: number;
}

export function backUp({ hubObjects, backups, trace }: World): void {
  const objects = hubObjects.list().filter(({ kind }) => kind !== EVENTS.kind);
  trace.note("operator backs up", `as ${backups.push({ objects, revision: hubObjects.revision })}`);
}

/** The hub is either stopped for a restore, or left to find that its API server has gone back in time. */
function interrupt({ hub, random }: World): void {
  if (random.chance(0.5)) hub.crash();
  else hub.resetConnection();
}

/** An etcd snapshot: UIDs, generations and statuses are as they were, and versions come round again. */
export function restoreSnapshot(world: World): void {
  const backup = world.random.pick(world.backups);
  if (!backup) return;
  world.trace.note("operator restores a snapshot", `from ${world.backups.indexOf(backup) + 1}`);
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
  const backup = world.random.pick(world.backups);
  if (!backup) return;
  world.trace.note("operator restores with new UIDs", `from ${world.backups.indexOf(backup) + 1}`);
  recreate(world, backup.objects);
}

/** The hub knows the cluster again, but none of its Works. */
export function restoreEmpty(world: World): void {
  world.trace.note("operator restores an empty hub");
  recreate(world, world.hubObjects.list(CLUSTERS.kind));
}
