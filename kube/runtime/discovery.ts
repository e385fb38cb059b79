import { CRDS } from "../client/builtin.ts";
import type { KubeClient } from "../client/client.ts";
import { groupVersionPath, type Resource } from "../client/resources.ts";
import { listServed, type ServedResource } from "../client/served.ts";
import { ignoring } from "../meta/errors.ts";
import { jsonEqual } from "../meta/json.ts";
import { groupKind, type Manifest, splitApiVersion } from "../meta/objects.ts";
import type { Logger } from "../telemetry/log.ts";
import type { Cache } from "./cache.ts";
import { Controller } from "./controller.ts";
import { Informer } from "./informer.ts";

/** What is kept of a CRD. */
export interface Definition extends Pick<Manifest, "metadata"> {
  /** The value of the annotation that `Discovery.start` was told to follow. */
  readonly annotation?: string | undefined;
}

type Definitions = Pick<Cache<Definition>, "get" | "subscribe">;

const REFRESH_MS = 60_000;
/** The server lists a CRD a moment after its last event, so look again a few times. */
const AFTER_CRD_CHANGE_MS = [100, 500, 2_000];
const MISS_REFRESH_MS = 5_000;

/** The kinds that a server serves. A group that fails to answer keeps what was last known of it. */
export class Discovery {
  readonly #client: KubeClient;
  readonly #listeners = new Set<() => void>();
  readonly #refresher: Controller;
  readonly #log: Logger;
  /** In the server's order, which puts a group's preferred version first. */
  #served = new Map<string, readonly ServedResource[]>();
  #byGroupKind = new Map<string, ServedResource[]>();
  #stale: readonly string[] = [];
  #refreshedAtMs = 0;
  #followUps: number[] = [];
  #definitions: Definitions | undefined;

  private constructor(client: KubeClient, log: Logger) {
    this.#client = client;
    this.#log = log;
    this.#refresher = new Controller({
      name: "discovery",
      workers: 1,
      log,
      reconcile: async () => {
        await this.refresh();
        return { afterMs: this.#followUps.shift() ?? REFRESH_MS };
      },
    });
  }

  /**
   * Resolves with a first answer in hand, and keeps it fresh until the client's signal ends. An edit of a CRD's
   * `annotation` counts as a change too. A caller that watches the CRDs already passes its cache as `crds`.
   */
  static async start(client: KubeClient, log: Logger, annotation?: string, crds?: Definitions): Promise<Discovery> {
    const discovery = new Discovery(client, log);
    await discovery.refresh();
    discovery.#follow(annotation, crds);
    return discovery;
  }

  /** Group versions that are registered but do not answer. */
  get stale(): readonly string[] {
    return this.#stale;
  }

  get served(): ReadonlyMap<string, readonly ServedResource[]> {
    return this.#served;
  }

  /** Undefined means "not known now", never "deleted". `onChange` tells when to ask again. */
  find({ apiVersion, kind }: { apiVersion: string; kind: string }): ServedResource | undefined {
    const found = this.versionsOf(groupKind({ apiVersion, kind })).find((each) => each.apiVersion === apiVersion);
    if (!found) this.#refresher.addAfter("all", this.#refreshedAtMs + MISS_REFRESH_MS - Date.now());
    return found;
  }

  /** Every served version of a kind, the preferred one first. */
  versionsOf(kind: string): readonly ServedResource[] {
    return this.#byGroupKind.get(kind) ?? [];
  }

  /** The CRD behind a kind, if it has one that is known by now. */
  definitionOf({ apiVersion, plural }: Resource): Definition | undefined {
    return this.#definitions?.get(`${plural}.${splitApiVersion(apiVersion).group}`);
  }

  /** Asks the server itself. False only where it says that it has no such kind in this version. */
  async confirmServed({ apiVersion, kind }: { apiVersion: string; kind: string }): Promise<boolean> {
    const request = { method: "GET", path: groupVersionPath(apiVersion) } as const;
    const list = await this.#client.request<{ resources: { kind: string }[] }>(request).catch(ignoring(404));
    return list?.resources.some((resource) => resource.kind === kind) ?? false;
  }

  onChange(listener: () => void, signal: AbortSignal): void {
    this.#listeners.add(listener);
    signal.addEventListener("abort", () => this.#listeners.delete(listener), { once: true });
  }

  #follow(annotation: string | undefined, crds: Definitions | undefined): void {
    const { signal } = this.#client;
    const transform = ({ metadata: { name, uid, resourceVersion, annotations } }: Manifest): Definition => ({
      metadata: { name, uid, resourceVersion },
      annotation: annotation && annotations?.[annotation],
    });
    this.#definitions = crds ?? new Informer(this.#client, CRDS, { log: this.#log, metadataOnly: true, transform });
    this.#definitions.subscribe((after, before) => {
      if (after?.annotation !== before?.annotation) for (const listener of this.#listeners) listener();
      this.#followUps = [...AFTER_CRD_CHANGE_MS];
      this.#refresher.addAfter("all", 20);
    }, signal);
    this.#refresher.addAfter("all", REFRESH_MS);
    void this.#refresher.run(signal);
  }

  /** Asks the server now. */
  async refresh(): Promise<void> {
    this.#refreshedAtMs = Date.now();
    const versions = await listServed(this.#client);
    const served = new Map<string, readonly ServedResource[]>();
    for (const { apiVersion, isStale, resources } of versions) {
      served.set(apiVersion, isStale ? (this.#served.get(apiVersion) ?? resources) : resources);
    }
    const stale = versions.filter(({ isStale }) => isStale).map(({ apiVersion }) => apiVersion);
    if (jsonEqual([[...served], stale], [[...this.#served], this.#stale])) return;
    this.#served = served;
    this.#stale = stale;
    this.#byGroupKind = Map.groupBy([...served.values()].flat(), groupKind);
    for (const listener of this.#listeners) listener();
  }
}
