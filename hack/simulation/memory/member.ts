import { WorkReconciler } from "../../../agent/apply/reconciler.ts";
import { answerer } from "../../../agent/calls/answer.ts";
import type { Member } from "../../../agent/link/session.ts";
import type { CauseFinder } from "../../../agent/observe/causes/finder.ts";
import { Watches } from "../../../agent/observe/watches.ts";
import { Providers } from "../../../agent/services/providers.ts";
import { Services } from "../../../agent/services/services.ts";
import { WorkStore } from "../../../agent/store/store.ts";
import { SERVICES } from "../../../kube/client/builtin.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import { Interpreter } from "../../../kube/kinds/interpreter.ts";
import { digCount } from "../../../kube/meta/json.ts";
import { Discovery } from "../../../kube/runtime/discovery.ts";
import type { Logger } from "../../../kube/telemetry/log.ts";
import { MEMBER_KINDS, SERVICE_KINDS } from "./kinds.ts";
import { MemoryObjects } from "./objects.ts";

export const AGENT_NAMESPACE = "towline-agent";

/** An empty member cluster. */
export function memoryMember(cluster: string, hasServices = false): MemoryObjects {
  return new MemoryObjects(cluster, hasServices ? [...MEMBER_KINDS, ...SERVICE_KINDS] : MEMBER_KINDS);
}

/** No pod stands for a single replica here, so this takes each replica that is not ready for one without a node. */
const PENDING_PODS: Pick<CauseFinder, "explain" | "forget"> = {
  explain: (_, statuses) =>
    statuses.map((each) => {
      const count = digCount(each.status, "replicas") - digCount(each.status, "readyReplicas");
      return count > 0 ? { ...each, causes: [{ reason: "Unschedulable", message: "no node fits", count }] } : each;
    }),
  forget: () => {},
};

/**
 * Starts the agent's real store and reconciler, which stop with the client's signal. `member` is what a Link or a
 * Session needs; it reports a healthy cluster, which shares Services if it serves them. With `hasNodes`, it also reports
 * ample capacity, and the replicas that are not running as unschedulable.
 */
export async function startAgent(
  client: KubeClient,
  cluster: string,
  log: Logger,
  hasNodes = false,
): Promise<{ member: Member; running: Promise<unknown> }> {
  const [discovery, store] = await Promise.all([
    Discovery.start(client, log),
    WorkStore.load(client, AGENT_NAMESPACE, log),
  ]);
  const interpreter = new Interpreter();
  const watches = new Watches(client, log, interpreter);
  const context = { client, log, discovery, interpreter, store, watches, cluster, homeNamespace: AGENT_NAMESPACE };
  const reconciler = new WorkReconciler(
    hasNodes ? { ...context, causes: { ...PENDING_PODS } as CauseFinder } : context,
  );
  const resourceSummary = hasNodes ? { allocatable: { pods: "100" } } : undefined;
  const apiEnablements = Array.from(discovery.served, ([groupVersion, resources]) => ({
    groupVersion,
    resources: resources.map(({ plural, kind }) => ({ name: plural, kind })),
  }));
  const services = discovery.find(SERVICES) && new Services(context, true);
  const providers = services && new Providers(context, services.exports);
  const member: Member = {
    interpreter,
    store,
    reports: reconciler.reports,
    observer: { state: { problem: undefined, facts: { apiEnablements, resourceSummary } }, onChange: () => {} },
    exports: providers ?? { get: () => undefined, keys: () => [], onChange: () => {} },
    ...(services && { exportFacts: services.exports }),
    answer: answerer(context, { logs: false, inspect: false }),
  };
  const parts = [reconciler.run(), store.run(client.signal), services?.run(), providers?.run()];
  const running = Promise.all(parts).catch((error: unknown) => {
    // The store's last write fails, as in a crash, since its client has ended.
    if (!client.signal.aborted) throw error;
  });
  return { member, running };
}
