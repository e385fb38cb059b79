import type { ClusterFacts } from "../../kube/api/cluster.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { hasStatus, messageOf, truncate } from "../../kube/meta/errors.ts";
import { jsonEqual } from "../../kube/meta/json.ts";
import { compareText } from "../../kube/meta/objects.ts";
import { pause } from "../../kube/meta/timing.ts";
import type { Discovery } from "../../kube/runtime/discovery.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { HEALTH_CHECK, POD_REQUESTS_EVERY_MS, VERSION_EVERY_MS } from "../timings.ts";
import { NodeInventory } from "./nodes/inventory.ts";

export interface ClusterState {
  /** Why the API server is not healthy. */
  readonly problem: string | undefined;
  readonly facts: ClusterFacts;
}

function apiFacts({ served, stale }: Discovery): ClusterFacts {
  const apiEnablements = [...served].map(([groupVersion, resources]) => ({
    groupVersion,
    resources: resources
      .map(({ plural, kind }) => ({ name: plural, kind }))
      .sort((a, b) => compareText(a.name, b.name)),
  }));
  return {
    apiEnablements: apiEnablements.sort((a, b) => compareText(a.groupVersion, b.groupVersion)),
    staleApis: stale,
  };
}

/**
 * An API server that is about to stop fails /readyz so that load balancers turn to another, and serves on meanwhile.
 * So a failure there counts only if a read from its storage fails as well.
 */
async function requireServing(client: KubeClient): Promise<void> {
  const read = (path: string): Promise<string> =>
    client.text({ method: "GET", path, timeoutMs: HEALTH_CHECK.timeoutMs });
  await read("/readyz").catch((error: unknown) => {
    if (!hasStatus(error, 500)) throw error;
    return read("/api/v1/namespaces/kube-system");
  });
}

/** Keeps track of the member's health, version, APIs and capacity. */
export class ClusterObserver {
  /** Undefined until the first look. */
  state: ClusterState | undefined;
  onChange: () => void = () => {};
  readonly inventory: NodeInventory;
  readonly #client: KubeClient;
  readonly #discovery: Discovery;

  constructor(client: KubeClient, discovery: Discovery, log: Logger) {
    this.#client = client;
    this.#discovery = discovery;
    this.inventory = new NodeInventory(client, log);
  }

  async run(): Promise<void> {
    const client = this.#client;
    const { signal } = client;
    const { nodes, pods } = this.inventory;
    const due = { capacityMs: 0, versionMs: 0 };
    nodes.subscribe(() => Object.assign(due, { capacityMs: 0 }), signal);
    pods.subscribe(
      () => Object.assign(due, { capacityMs: Math.min(due.capacityMs, Date.now() + POD_REQUESTS_EVERY_MS) }),
      signal,
    );
    this.#discovery.onChange(() => this.state && this.#update(this.state.problem, apiFacts(this.#discovery)), signal);
    // Without the right to list them, the cluster is reported without capacity.
    await Promise.allSettled([nodes.requireSynced(), pods.requireSynced()]);

    for (let failures = 0; !signal.aborted; await pause(HEALTH_CHECK.everyMs, signal)) {
      const news: ClusterFacts = {};
      let problem: string | undefined;
      try {
        await requireServing(client);
        if (due.versionMs <= Date.now()) {
          news.kubernetesVersion = (
            await client.request<{ gitVersion: string }>({ method: "GET", path: "/version" })
          ).gitVersion;
          due.versionMs = Date.now() + VERSION_EVERY_MS;
        }
        failures = 0;
      } catch (error) {
        // One miss is no verdict. The first message stands, so that a lasting fault is one transition.
        if (++failures > 1)
          problem = this.state?.problem ?? truncate(`The API server does not serve: ${messageOf(error)}`, 500);
      }
      if (due.capacityMs <= Date.now() && nodes.hasSynced && pods.hasSynced) {
        due.capacityMs = Number.POSITIVE_INFINITY;
        Object.assign(news, this.inventory.summary());
      }
      if (!signal.aborted) this.#update(problem, this.state ? news : { ...news, ...apiFacts(this.#discovery) });
    }
  }

  #update(problem: string | undefined, news: ClusterFacts): void {
    const known = this.state?.facts;
    const isOld = Object.entries(news).every(([key, value]) => jsonEqual(value, known?.[key as keyof ClusterFacts]));
    if (known && isOld && problem === this.state?.problem) return;
    this.state = { problem, facts: { ...known, ...news } };
    this.onChange();
  }
}
