import { PODS } from "../../../kube/client/builtin.ts";
import { dig, digObjects, jsonEqual } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { type DelayMs, dependentsOf, KUBERNETES, later } from "./controllers.ts";
import { DEPLOYMENTS } from "./kinds.ts";
import { type MemoryObjects, refusal, targetOf } from "./objects.ts";

/** A pod with this image never turns ready. */
export const BROKEN_IMAGE = "app:broken";

export const replicasOf = (deployment: Manifest): number => Number(dig(deployment, "spec", "replicas") ?? 1);
export const podSpecOf = (deployment: Manifest): unknown => dig(deployment, "spec", "template", "spec");
export const isBroken = (podSpec: unknown): boolean =>
  digObjects(podSpec, "containers").some(({ image }) => image === BROKEN_IMAGE);

/** One Pod stands for all the replicas that run. It is replaced only by a revision that turns ready. */
function rollOut(objects: MemoryObjects, deployment: Manifest, slots: number): void {
  const { apiVersion, kind, metadata } = deployment;
  const { namespace, name, uid = "", generation } = metadata;
  const [replicas, spec] = [replicasOf(deployment), podSpecOf(deployment)];
  const isStalled = replicas > 0 && isBroken(spec);
  const [old] = dependentsOf(objects, deployment);
  if (!isStalled && !(replicas > 0 && jsonEqual(old?.spec, spec))) {
    if (old) objects.delete(targetOf(old), KUBERNETES);
    const ownerReferences = [{ apiVersion, kind, name, uid, controller: true }];
    const pod = { namespace, name: `${name}-${uid}-${generation}`, ownerReferences };
    if (replicas > 0) objects.create({ apiVersion: "v1", kind: PODS.kind, metadata: pod, spec }, KUBERNETES);
  }
  const ready = isStalled && !old ? 0 : Math.min(replicas, slots);
  const status = {
    observedGeneration: generation,
    replicas: isStalled ? ready + 1 : replicas,
    updatedReplicas: isStalled ? 1 : replicas,
    readyReplicas: ready,
    availableReplicas: ready,
  };
  objects.replace({ ...deployment, status }, KUBERNETES, "status");
}

/** Plays the Deployment controller and the kubelets: each change has rolled out, or stalled, after `delayMs`. The nodes take `slots` replicas of each. */
export function rollOutDeployments(objects: MemoryObjects, delayMs: DelayMs, slots = Number.POSITIVE_INFINITY): void {
  objects.admissions.push((object) => {
    if (Array.isArray(dig(podSpecOf(object), "volumes") ?? [])) return object;
    throw refusal(422, targetOf(object), "is invalid: spec.template.spec.volumes must be a list");
  });
  objects.listeners.add(({ before, after }) => {
    if (after?.kind !== DEPLOYMENTS.kind || after.metadata.generation === before?.metadata.generation) return;
    later(objects, after, delayMs(), (live) => {
      const namespace = objects.get({ kind: "Namespace", name: live.metadata.namespace ?? "" });
      if (!namespace?.metadata.deletionTimestamp) rollOut(objects, live, slots);
    });
  });
}
