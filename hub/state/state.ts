import { CLUSTERS, type Cluster } from "../../kube/api/cluster.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { Discovery } from "../../kube/runtime/discovery.ts";
import type { EventRecorder } from "../../kube/runtime/events.ts";
import { Informer, type SharedWatches } from "../../kube/runtime/informer.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { shareApis } from "../model/api-lists.ts";
import { CacheSync } from "./cache-sync.ts";
import { Catalog } from "./catalog.ts";
import { ContentStore } from "./contents.ts";
import { type CrdCache, watchCrds } from "./crds.ts";
import { Outcomes } from "./outcomes.ts";
import { TemplateStore } from "./template-store.ts";
import { WorkCache } from "./work-cache.ts";
import { WriteScheduler } from "./write-scheduler.ts";

/**
 * This folder holds what the hub's parts share: the caches of its API server, the one way to write a Work (sync.ts) or
 * to delete one (gate.ts), and the scheduler of writes. Controllers hear of each other only through it.
 */

/** How a part of the hub reaches the outside. The leader's parts get a client that ends with its term. */
export interface Io {
  readonly client: KubeClient;
  readonly log: Logger;
  readonly events: EventRecorder;
}

export interface Settings {
  /** False in host mode, which serves Works but no templates or policies. */
  readonly keepsTemplates: boolean;
  /** This process among the hub's replicas. It stays the same across a restart. */
  readonly replica: string;
  /** A withdrawal of more copies than this, from one cause, waits for `towline confirm`. */
  readonly withdrawalLimit: number;
  /** A namespace in no Tenant places nothing. */
  readonly requiresTenant?: boolean;
  /** The Multi-Cluster Services contract: an exported Service is imported wherever its namespace exists. */
  readonly automaticImports?: boolean;
}

/** What every replica keeps for as long as it runs. */
export interface HubState extends Settings {
  readonly discovery: Discovery;
  readonly interpreter: Interpreter;
  readonly crds: CrdCache;
  readonly clusters: Informer<Cluster>;
  readonly works: WorkCache;
  readonly contents: ContentStore;
  /** Undefined in host mode. */
  readonly catalog: Catalog | undefined;
  readonly caches: CacheSync;
  readonly writes: WriteScheduler;
  /** Every informer of a whole kind is given this, so that no kind is watched twice. */
  readonly watches: SharedWatches;
}

/** What the controllers of templates share. Only the leader has it, for one term. */
export interface TemplateState {
  readonly catalog: Catalog;
  readonly templates: TemplateStore;
  readonly outcomes: Outcomes;
}

/** Declares which of the shared state a part of the hub uses. */
export type Uses<K extends keyof HubState = never> = Io & Pick<HubState, K>;

function toCached(cluster: Cluster): Cluster {
  cluster.metadata.managedFields = undefined;
  shareApis(cluster.status);
  return cluster;
}

/** Resolves with warm caches: cold ones would look like a fleet without clusters or policies. */
export async function startState(io: Io, settings: Settings): Promise<Io & HubState> {
  const { client, log } = io;
  const watches: SharedWatches = new Map();
  const base = { ...io, ...settings, watches, interpreter: new Interpreter(), contents: new ContentStore(io) };
  const [crds, works] = [watchCrds(base), new WorkCache(base)];
  const clusters = new Informer(client, CLUSTERS, { log, watches, transform: toCached });
  const state = { ...base, crds, clusters, works, discovery: await Discovery.start(client, log, undefined, crds) };
  const catalog = settings.keepsTemplates ? new Catalog(state) : undefined;
  await Promise.all([crds, clusters, works, base.contents, catalog].map((cache) => cache?.synced()));
  return { ...state, catalog, caches: new CacheSync(state), writes: new WriteScheduler({ ...state, catalog }) };
}

export function startTemplateState(
  hub: Uses<"discovery" | "interpreter" | "watches">,
  catalog: Catalog,
): TemplateState {
  return { catalog, templates: new TemplateStore(hub), outcomes: new Outcomes() };
}
