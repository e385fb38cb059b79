import type { Cluster } from "../../kube/api/cluster.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import type { Discovery } from "../../kube/runtime/discovery.ts";
import type { EventRecorder } from "../../kube/runtime/events.ts";
import type { Informer } from "../../kube/runtime/informer.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import type { CacheSync } from "./cache-sync.ts";
import type { WorkCache } from "./work-cache.ts";
import type { WriteScheduler } from "./write-scheduler.ts";

/** What every part of the hub works with. The leader's parts get a client that ends with its term. */
export interface HubContext {
  readonly client: KubeClient;
  readonly log: Logger;
  readonly events: EventRecorder;
  readonly discovery: Discovery;
  readonly interpreter: Interpreter;
  readonly clusters: Informer<Cluster>;
  readonly works: WorkCache;
  readonly writes: WriteScheduler;
  readonly caches: CacheSync;
  /** A withdrawal of more copies than this, from one cause, waits for `towline confirm`. */
  readonly withdrawalLimit: number;
  /** This process among the hub's replicas. It stays the same across a restart. */
  readonly replica: string;
}
