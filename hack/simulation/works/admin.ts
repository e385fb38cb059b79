import { Annotation, Label } from "../../../kube/api/keys.ts";
import type { JsonObject } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { nameOf } from "../manifests.ts";
import { targetOf } from "../memory/objects.ts";
import { isWorkload, manifestFor, OBJECT_NAMES } from "./workloads.ts";
import type { World } from "./world.ts";

/** What people do in the member. */

function patchOne(world: World, what: string, changes: (object: Manifest) => JsonObject): void {
  const objects = world.memberObjects.list().filter((each) => isWorkload(each) && !each.metadata.deletionTimestamp);
  const object = world.random.pick(objects);
  if (!object) return;
  world.trace.note(`admin ${what}`, nameOf(object));
  world.memberObjects.patch(targetOf(object), changes(object), "kubectl-edit");
}

export function editObject(world: World): void {
  const changes = (object: Manifest): JsonObject =>
    object.spec ? { spec: { replicas: 0 } } : { data: { value: world.random.pick(["edited", null]), byHand: "yes" } };
  patchOne(world, "edits", changes);
}

/** The agent's watch then says DELETED of an object that is still there. */
export function unlabelObject(world: World): void {
  patchOne(world, "unlabels", () => ({ metadata: { labels: { [Label.managed]: null } } }));
}

export function pauseRepair(world: World): void {
  patchOne(world, "pauses", () => ({ metadata: { annotations: { [Annotation.pauseRepair]: "true" } } }));
}

export function addFinalizer(world: World): void {
  patchOne(world, "adds a finalizer to", () => ({ metadata: { finalizers: ["example.com/cleanup"] } }));
}

/** Removes every finalizer and pause. */
export function letGo({ memberObjects, trace }: World): void {
  const metadata = { finalizers: null, annotations: { [Annotation.pauseRepair]: null } };
  for (const object of memberObjects.list()) {
    if (!object.metadata.finalizers && !object.metadata.annotations?.[Annotation.pauseRepair]) continue;
    trace.note("admin lets go of", nameOf(object));
    memberObjects.patch(targetOf(object), { metadata }, "kubectl-edit");
  }
}

export function deleteObject({ random, memberObjects, trace }: World): void {
  const object = random.pick(memberObjects.list().filter(isWorkload));
  if (!object) return;
  trace.note("admin deletes", nameOf(object));
  memberObjects.delete(targetOf(object), "kubectl");
}

/** It may take the place of one of the agent's, and may bear the agent's label, as another fleet's object would. */
export function createForeign({ random, memberObjects, trace }: World, name: string = random.pick(OBJECT_NAMES)): void {
  const object = manifestFor(name, 0);
  if (random.chance(0.3)) object.metadata.labels = { [Label.managed]: "true" };
  const rival = memberObjects.get(targetOf(object));
  if (rival?.metadata.finalizers) return;
  trace.note(rival ? "admin replaces" : "admin creates", nameOf(object));
  if (rival) memberObjects.delete(targetOf(rival), "kubectl");
  memberObjects.create(object, "kubectl-create");
}
