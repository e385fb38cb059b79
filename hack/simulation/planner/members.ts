import { dig } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { dependentsOf } from "../memory/controllers.ts";
import { replicasOf } from "../memory/deployments.ts";
import { DEPLOYMENTS } from "../memory/kinds.ts";
import type { MemoryObjects } from "../memory/objects.ts";
import { kindOf, mountsOf, NAMESPACE } from "./templates.ts";

/** What anyone can see by looking into a cluster. */

export function find(objects: MemoryObjects, name: string): Manifest | undefined {
  return objects.get({ kind: kindOf(name), namespace: name === NAMESPACE ? undefined : NAMESPACE, name });
}

/** The Deployments that name a ConfigMap or claim, or whose running pods do. */
export function usersOf(objects: MemoryObjects, name: string): Manifest[] {
  return objects
    .list(DEPLOYMENTS.kind)
    .filter((app) => [app, ...dependentsOf(objects, app)].some((each) => mountsOf(each).includes(name)));
}

/** Whether it has ready pods, of any revision, and is to keep them. */
export function isRunning(app: Manifest | undefined): boolean {
  return app !== undefined && replicasOf(app) > 0 && Number(dig(app, "status", "availableReplicas")) > 0;
}

/** Whether it has pods, and all are ready and of its present revision. */
export function isHealthy(app: Manifest): boolean {
  const counts = ["replicas", "updatedReplicas", "availableReplicas"].map((name) => dig(app, "status", name));
  const isObserved = dig(app, "status", "observedGeneration") === app.metadata.generation;
  return isRunning(app) && isObserved && counts.every((count) => count === replicasOf(app));
}
