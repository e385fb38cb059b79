import { groupKind, type Manifest, nameOfKey, splitIdentity } from "../../kube/meta/objects.ts";
import { byNamespace, type ChangeHandler } from "../../kube/runtime/cache.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import { isDeleted, type Template, toTemplate } from "../model/template.ts";
import type { Uses } from "./state.ts";

export type TemplateCache = Informer<Manifest, Template>;

/** A kind that something needs watched. Without an `apiVersion`, any version will do. */
export interface Need {
  readonly groupKind: string;
  readonly apiVersion?: string;
}

interface Watch {
  readonly cache: TemplateCache;
  readonly stop: AbortController;
}

/**
 * The templates of the kinds that are needed, and of no others. An edit enters the hub here: the kind's watch brings the
 * object, `toTemplate` keeps what the user declared, and the `onChange` handlers queue it for propagation.
 */
export class TemplateStore {
  readonly #hub: Uses<"discovery" | "watches" | "interpreter">;
  readonly #handlers: ChangeHandler<Template>[] = [];
  readonly #syncHandlers: ((kind: string) => void)[] = [];
  /** By kind, then by API version. */
  readonly #watches = new Map<string, Map<string, Watch>>();

  constructor(hub: Uses<"discovery" | "watches" | "interpreter">) {
    this.#hub = hub;
  }

  onChange(handler: ChangeHandler<Template>): void {
    this.#handlers.push(handler);
  }

  /** A kind has been listed, so that the absence of its objects now means something. */
  onSynced(handler: (kind: string) => void): void {
    this.#syncHandlers.push(handler);
  }

  /** Watches exactly these kinds, as far as the server serves them. Stopping a watch reports no deletion. */
  watch(needs: readonly Need[]): void {
    const needsByKind = Map.groupBy(needs, (need) => need.groupKind);
    for (const kind of new Set([...this.#watches.keys(), ...needsByKind.keys()])) {
      const served = this.#hub.discovery.versionsOf(kind).filter((resource) => resource.watchable);
      const wants = needsByKind.get(kind) ?? [];
      const named = served.filter((resource) => wants.some((need) => need.apiVersion === resource.apiVersion));
      const wanted = named.length > 0 || wants.length === 0 ? named : served.slice(0, 1);

      const old = this.#watches.get(kind) ?? new Map<string, Watch>();
      const next = new Map(wanted.map((each) => [each.apiVersion, old.get(each.apiVersion) ?? this.#start(each)]));
      for (const [apiVersion, { stop }] of old) if (!next.has(apiVersion)) stop.abort();
      if (next.size > 0) this.#watches.set(kind, next);
      else this.#watches.delete(kind);
    }
  }

  /** The cache of a kind in this version, or else in the most preferred one that has been listed. */
  cacheOf(kind: string, apiVersion?: string): TemplateCache | undefined {
    const watches = this.#watches.get(kind);
    const exact = watches?.get(apiVersion ?? "");
    return (exact ? [exact] : [...(watches?.values() ?? [])]).find(({ cache }) => cache.hasSynced)?.cache;
  }

  get(identity: string, apiVersion?: string): Template | undefined {
    const { groupKind: kind, key } = splitIdentity(identity);
    return this.cacheOf(kind, apiVersion)?.get(key);
  }

  list(kind: string, namespace?: string): Template[] {
    const cache = this.cacheOf(kind);
    return (namespace ? cache?.find(byNamespace, namespace) : cache?.list()) ?? [];
  }

  /** Whether a cache of the template's kind has lost its watch, and may be from before a restore. */
  isStale(identity: string): boolean {
    const watches = [...(this.#watches.get(splitIdentity(identity).groupKind)?.values() ?? [])];
    return watches.some(({ cache }) => cache.hasSynced && !cache.isFollowing);
  }

  isServed(identity: string): boolean {
    return this.#hub.discovery.versionsOf(splitIdentity(identity).groupKind).some((resource) => resource.watchable);
  }

  /** True only where the server itself says that the template does not exist. A cache's silence is not enough. */
  async confirmGone(identity: string): Promise<boolean> {
    const { groupKind: kind, key } = splitIdentity(identity);
    const cache = this.cacheOf(kind);
    return cache !== undefined && (await this.#hub.client.get(cache.resource, nameOfKey(key))) === undefined;
  }

  /** Whether the server itself still has this very template, and is not deleting it. */
  async confirmAlive(template: Template): Promise<boolean> {
    const cache = this.cacheOf(groupKind(template), template.apiVersion);
    const live = cache && (await this.#hub.client.get(cache.resource, template.metadata));
    return (
      live !== undefined &&
      live.metadata.uid === template.metadata.uid &&
      !isDeleted(this.#hub.interpreter, toTemplate(this.#hub.interpreter, live))
    );
  }

  #start(resource: TemplateCache["resource"]): Watch {
    const stop = new AbortController();
    const client = this.#hub.client.until(stop.signal);
    const cache = new Informer(client, resource, {
      log: this.#hub.log,
      watches: this.#hub.watches,
      transform: (object) => toTemplate(this.#hub.interpreter, object),
    });
    cache.subscribe((after, before, inferred) => {
      const last: Template | undefined = before && !after && inferred ? { ...before, vanished: true } : before;
      for (const handler of this.#handlers) handler(after, last);
    }, client.signal);
    cache.synced().then(
      () => {
        for (const handler of this.#syncHandlers) handler(groupKind(resource));
      },
      () => {},
    );
    return { cache, stop };
  }
}
