import { WorkReconciler } from "../../../agent/apply/reconciler.ts";
import { answerer } from "../../../agent/calls/answer.ts";
import type { Member } from "../../../agent/link/session.ts";
import { Watches } from "../../../agent/observe/watches.ts";
import { WorkStore } from "../../../agent/store/store.ts";
import { CONFIG_MAPS, CRDS, NAMESPACES, SECRETS } from "../../../kube/builtin.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { Discovery } from "../../../kube/discovery.ts";
import type { Logger } from "../../../kube/program/log.ts";
import type { Resource } from "../../../kube/resources.ts";
import { MemoryObjects } from "./objects.ts";

export const AGENT_NAMESPACE = "towline-agent";
const DEPLOYMENTS: Resource = { apiVersion: "apps/v1", kind: "Deployment", plural: "deployments", namespaced: true };

/** An empty member cluster. */
export function memoryMember(cluster: string): MemoryObjects {
  return new MemoryObjects(cluster, [CONFIG_MAPS, SECRETS, NAMESPACES, DEPLOYMENTS, CRDS]);
}

/** Plays the Deployment controller: each change has rolled out after `delayMs`. */
export function rollOutDeployments(objects: MemoryObjects, delayMs: () => number): void {
  objects.listeners.add(({ before, after }) => {
    if (after?.kind !== DEPLOYMENTS.kind || after.metadata.generation === before?.metadata.generation) return;
    setTimeout(() => {
      const live = objects.get({ kind: after.kind, ...after.metadata });
      if (!live) return;
      const { replicas = 1 } = (live.spec ?? {}) as { replicas?: number };
      const counts = { replicas, updatedReplicas: replicas, readyReplicas: replicas, availableReplicas: replicas };
      const status = { observedGeneration: live.metadata.generation, ...counts };
      objects.replace({ ...live, status }, "kube-controller-manager", "status");
    }, delayMs());
  });
}

/**
 * Starts the agent's real store and reconciler, which stop with the client's signal. `member` is what a Link or a
 * Session needs; it reports a healthy cluster that exports nothing.
 */
export async function startAgent(
  client: KubeClient,
  cluster: string,
  log: Logger,
): Promise<{ member: Member; running: Promise<unknown> }> {
  const [discovery, store] = await Promise.all([
    Discovery.start(client, log),
    WorkStore.load(client, AGENT_NAMESPACE, log),
  ]);
  const watches = new Watches(client, log);
  const context = { client, log, discovery, store, watches, cluster, homeNamespace: AGENT_NAMESPACE };
  const reconciler = new WorkReconciler(context);
  const member: Member = {
    store,
    reports: reconciler.reports,
    observer: { state: { problem: undefined, facts: {} }, onChange: () => {} },
    exports: { get: () => undefined, keys: () => [], onChange: () => {} },
    answer: answerer(context, { logs: false }),
  };
  const running = Promise.all([reconciler.run(), store.run(client.signal)]).catch((error: unknown) => {
    // The store's last write fails, as in a crash, since its client has ended.
    if (!client.signal.aborted) throw error;
  });
  return { member, running };
}
