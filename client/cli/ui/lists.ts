// Keeps the lists that tabs follow in step with the hub's watch API.

import { RESOURCE_BINDINGS } from "../../../kube/api/binding.ts";
import { QUOTAS } from "../../../kube/api/quota.ts";
import { SERVICE_EXPORTS } from "../../../kube/api/services.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import { splitApiVersion } from "../../../kube/meta/objects.ts";
import { backoffMs, pause } from "../../../kube/meta/timing.ts";
import { EventType, type WatchResponse, type WatchTarget } from "../../index.ts";
import { type Hub, hasCode } from "../connection.ts";
import type { HubLink } from "./hub-link.ts";
import { LiveList } from "./live-list.ts";
import { ProblemError, problemOf } from "./problems.ts";
import { ownNamespaces } from "./rights.ts";
import type { Batch } from "./wire.ts";

type Sent = NonNullable<WatchResponse["item"]>;
export type Item = Sent["value"];

export const LIST_NAMES = ["clusters", "workloads", "works", "services", "tenants", "quotas"] as const;

export interface ListName {
  readonly list: (typeof LIST_NAMES)[number];
  /** For works. */
  readonly cluster?: string | undefined;
}

/** The lists that can be narrowed to a namespace, and the kind on which each needs rights. */
const NAMESPACED: Partial<Record<ListName["list"], Resource>> = {
  workloads: RESOURCE_BINDINGS,
  services: SERVICE_EXPORTS,
  quotas: QUOTAS,
};
const RETRY = { baseMs: 250, maxMs: 3_000 };
const RETRY_DENIED_MS = 10_000;
/** How often a user's namespaces are looked for again. */
const RENEW_NAMESPACES_MS = 60_000;
/** A list outlives its last tab by this much, so that a reload finds it ready. */
const LINGER_MS = 30_000;

/** Keys sort by namespace, and then by name. */
function keyOf({ $case, value }: Sent): string {
  if ($case === "cluster" || $case === "tenant") return value.name;
  if ($case === "work") return `${value.cluster} ${value.name}`;
  if ($case !== "workload") return `${value.namespace} ${value.name}`;
  const { namespace, name, kind, apiVersion = "" } = value.ref ?? {};
  return `${namespace} ${name} ${kind} ${splitApiVersion(apiVersion).group}`;
}

/** Feeds `list` from one watch, or from one in each of `namespaces`. It ends only by rejecting. */
async function watch(hub: Hub, name: ListName, list: LiveList<Item>, until: AbortSignal, namespaces?: string[]) {
  const failed = new AbortController();
  const signal = AbortSignal.any([until, failed.signal]);
  const keys = new Set<string>();
  let unsynced = namespaces?.length ?? 1;
  const watchIn = async (namespace: string): Promise<never> => {
    const target = { [name.list]: { namespace, cluster: name.cluster } } as unknown as WatchTarget;
    for await (const { type, item } of hub.api.watch(target, { signal })) {
      if (signal.aborted) break;
      if (item) {
        const key = keyOf(item);
        if (unsynced > 0) keys.add(key);
        list.set(key, type === EventType.EVENT_TYPE_DELETED ? undefined : item.value);
      } else if (type === EventType.EVENT_TYPE_SYNCED && --unsynced === 0) list.synced(keys, namespaces);
    }
    throw new ProblemError("unavailable", "the hub ended the watch");
  };
  await Promise.race((namespaces ?? [""]).map(watchIn)).finally(() => failed.abort());
}

/** Watches across the hub, or else in the user's own namespaces. Resolves when those are due to be looked for again. */
async function watchAllowed(hub: Hub, name: ListName, list: LiveList<Item>, signal: AbortSignal): Promise<void> {
  try {
    await watch(hub, name, list, signal);
  } catch (refusal) {
    const kind = hasCode(refusal, "PERMISSION_DENIED") && NAMESPACED[name.list];
    const namespaces = kind ? await ownNamespaces(hub, kind) : [];
    if (namespaces.length === 0) throw refusal;
    const due = AbortSignal.timeout(RENEW_NAMESPACES_MS);
    await watch(hub, name, list, AbortSignal.any([signal, due]), namespaces.sort()).catch((error: unknown) => {
      // A right that is lost in one namespace leaves the others on show.
      if (!due.aborted && !hasCode(error, "PERMISSION_DENIED")) throw error;
    });
  }
}

async function keepInStep(link: HubLink, name: ListName, list: LiveList<Item>, signal: AbortSignal): Promise<void> {
  for (let failures = 1; !signal.aborted; failures++) {
    const { hub, replaced } = link;
    const attempt = AbortSignal.any([signal, replaced]);
    const startedMs = Date.now();
    const problem = await watchAllowed(hub, name, list, attempt).then(() => undefined, problemOf);
    if (attempt.aborted) continue;
    if (Date.now() - startedMs > RETRY_DENIED_MS) failures = 1;
    if (problem) list.fail(problem);
    await pause(problem?.kind === "denied" ? RETRY_DENIED_MS : backoffMs(RETRY, failures), attempt);
  }
}

interface Held {
  readonly list: LiveList<Item>;
  readonly stop: AbortController;
  holders: number;
}

/** Each list is watched once, however many tabs follow it, and only while one does. */
export class Lists {
  readonly #link: HubLink;
  readonly #signal: AbortSignal;
  readonly #held = new Map<string, Held>();

  constructor(link: HubLink, signal: AbortSignal) {
    this.#link = link;
    this.#signal = signal;
  }

  /** Starts on a list that a tab is about to ask for. */
  prepare(name: ListName): void {
    this.#hold(name).release();
  }

  async *follow(name: ListName, drained: () => Promise<void>, signal: AbortSignal): AsyncGenerator<Batch<Item>> {
    const { list, release } = this.#hold(name);
    try {
      yield* list.follow(drained, signal);
    } finally {
      release();
    }
  }

  #hold(name: ListName): { list: LiveList<Item>; release: () => void } {
    const id = `${name.list} ${name.cluster ?? ""}`;
    const held = this.#held.get(id) ?? this.#start(name);
    this.#held.set(id, held);
    held.holders++;
    const letGo = (): void => {
      if (--held.holders > 0) return;
      this.#held.delete(id);
      held.stop.abort();
    };
    // There is a list of Works for each cluster, and those would use up the user's watches.
    return { list: held.list, release: () => void pause(name.cluster ? 0 : LINGER_MS, this.#signal).then(letGo) };
  }

  #start(name: ListName): Held {
    const held = { list: new LiveList<Item>(), stop: new AbortController(), holders: 0 };
    void keepInStep(this.#link, name, held.list, AbortSignal.any([this.#signal, held.stop.signal]));
    return held;
  }
}
