import type { ClusterFacts } from "../../kube/api/cluster.ts";
import { NODES, PODS } from "../../kube/client/builtin.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { hasStatus, messageOf, truncate } from "../../kube/meta/errors.ts";
import { jsonEqual } from "../../kube/meta/json.ts";
import { compareText } from "../../kube/meta/objects.ts";
import { pause } from "../../kube/meta/timing.ts";
import type { Discovery } from "../../kube/runtime/discovery.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { summarize, toNodeCapacity, toPodDemand } from "./capacity.ts";

export interface ClusterState {
  /** Why the API server is not healthy. */
  readonly problem: string | undefined;
  readonly facts: ClusterFacts;
}

const CHECK_EVERY_MS = 2_000;
const CHECK_TIMEOUT_MS = 5_000;
/** Each new sum of pod requests is a write on the hub, and pods come and go all the time. */
const PODS_EVERY_MS = 10_000;
const VERSION_EVERY_MS = 60_000;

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
  const read = (path: string): Promise<string> => client.text({ method: "GET", path, timeoutMs: CHECK_TIMEOUT_MS });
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
  readonly #client: KubeClient;
  readonly #discovery: Discovery;
  readonly #log: Logger;

  constructor(client: KubeClient, discovery: Discovery, log: Logger) {
    this.#client = client;
    this.#discovery = discovery;
    this.#log = log;
  }

  async run(): Promise<void> {
    const [client, log] = [this.#client, this.#log];
    const { signal } = client;
    const nodes = new Informer(client, NODES, { log, transform: toNodeCapacity });
    const fieldSelector = "status.phase!=Succeeded,status.phase!=Failed";
    const pods = new Informer(client, PODS, { log, fieldSelector, transform: toPodDemand });
    const due = { capacityMs: 0, versionMs: 0 };
    nodes.subscribe(() => Object.assign(due, { capacityMs: 0 }), signal);
    pods.subscribe(
      () => Object.assign(due, { capacityMs: Math.min(due.capacityMs, Date.now() + PODS_EVERY_MS) }),
      signal,
    );
    this.#discovery.onChange(() => this.state && this.#update(this.state.problem, apiFacts(this.#discovery)), signal);
    // Without the right to list them, the cluster is reported without capacity.
    await Promise.allSettled([nodes.requireSynced(), pods.requireSynced()]);

    for (let failures = 0; !signal.aborted; await pause(CHECK_EVERY_MS, signal)) {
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
        Object.assign(news, summarize(nodes.list(), pods.list()));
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
