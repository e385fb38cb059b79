import { PassThrough } from "node:stream";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { ApiError } from "../../../kube/meta/errors.ts";
import { EventType, TowlineError } from "../../index.ts";
import { Replica } from "../../web/hub/replica.ts";
import { HubLink } from "./hub-link.ts";
import { Lists } from "./lists.ts";

const { EVENT_TYPE_ADDED: ADDED, EVENT_TYPE_DELETED: DELETED, EVENT_TYPE_SYNCED: SYNCED } = EventType;
const DOWN = new TowlineError("UNAVAILABLE", "down");
let stop: AbortController;

/** A hub with Services. `allowed` names the namespaces in which the user may watch, where "" means all. */
function scriptedHub(names: string[], allowed = [""], server = "https://hub") {
  const event = (type: EventType, id: string, conflict = "") => {
    const [namespace, name] = id.split("/");
    return { type, item: { $case: "service", value: { namespace, name, conflict } } };
  };
  const watches = new Set<PassThrough>();
  const hub = {
    names,
    allowed,
    watches,
    failure: undefined as Error | undefined,
    namespace: "default",
    send(...args: Parameters<typeof event>) {
      for (const watch of watches) watch.push(event(...args));
    },
    fail(error: Error, lasts = true) {
      if (lasts) hub.failure = error;
      for (const watch of watches) watch.destroy(error);
    },
    api: {
      close: vi.fn(),
      listClusters: async () => hub.failure && Promise.reject(hub.failure),
      listTenants: async () => ({ tenants: [{ namespaces: ["shop", "test"] }] }),
      async *watch({ services: { namespace } }, { signal }) {
        if (hub.failure) throw hub.failure;
        if (!hub.allowed.includes(namespace)) throw new TowlineError("PERMISSION_DENIED", "may not");
        const watch = new PassThrough({ objectMode: true, signal });
        for (const id of hub.names) if (id.startsWith(namespace)) watch.push(event(ADDED, id));
        watch.push({ type: SYNCED });
        watches.add(watch);
        try {
          yield* watch;
        } finally {
          watches.delete(watch);
        }
      },
    },
    kube: {
      server,
      text: async () => "",
      list: () => Promise.reject(new ApiError(403, {})),
      request: async ({ body }) => ({
        status: { allowed: hub.allowed.includes(body.spec.resourceAttributes.namespace) },
      }),
    },
  };
  return hub;
}

function start(hub: unknown, reopen = async () => hub) {
  const link = new HubLink({}, hub as never, reopen as never);
  return { link, lists: new Lists(link, stop.signal) };
}

/** Follows the list as the page does. */
function openTab(lists: Lists, drained = async () => {}) {
  const closed = new AbortController();
  const replica = new Replica<{ namespace: string; name: string; conflict: string }>();
  const tab = { shown: [] as string[], sizes: [] as number[], status: {}, close: () => closed.abort() };
  void (async () => {
    for await (const batch of lists.follow(
      { list: "services" },
      drained,
      AbortSignal.any([stop.signal, closed.signal]),
    )) {
      tab.sizes.push(batch.changes.length);
      const snapshot = replica.take(batch as never);
      if (!snapshot) continue;
      tab.shown = snapshot.items.map(({ namespace, name, conflict }) => `${namespace}/${name}${conflict}`);
      tab.status = { state: snapshot.state, error: snapshot.error?.kind, namespaces: snapshot.namespaces };
    }
  })();
  return tab;
}

const pass = (seconds: number) => vi.advanceTimersByTimeAsync(seconds * 1_000);
const total = (sizes: number[]) => sizes.reduce((sum, size) => sum + size, 0);

beforeEach(() => {
  stop = new AbortController();
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
});
afterEach(() => {
  stop.abort();
  vi.useRealTimers();
});

test("tabs share one watch, which ends some time after the last of them", async () => {
  const hub = scriptedHub(["b/x", "a/y"]);
  const { lists } = start(hub);
  const tabs = [openTab(lists), openTab(lists)];
  await pass(1);
  hub.send(ADDED, "a/a");
  hub.send(DELETED, "b/x");
  await pass(1);
  for (const tab of tabs) expect(tab.shown).toEqual(["a/a", "a/y"]);
  expect(hub.watches.size).toBe(1);

  for (const tab of tabs) tab.close();
  await pass(29);
  expect(hub.watches.size).toBe(1);
  await pass(2);
  expect(hub.watches.size).toBe(0);
});

test("a long list comes in bounded batches, and a slow tab gets only the latest of each item", async () => {
  const hub = scriptedHub(Array.from({ length: 1_200 }, (_, at) => `a/${at}`));
  let room = Promise.withResolvers<void>();
  room.resolve();
  const tab = openTab(start(hub).lists, () => room.promise);
  await pass(1);
  expect([tab.shown.length, Math.max(...tab.sizes)]).toEqual([1_200, 500]);

  room = Promise.withResolvers();
  for (let version = 1; version <= 20; version++) {
    hub.send(ADDED, "a/0", ` v${version}`);
    await pass(1);
  }
  room.resolve();
  await pass(1);
  expect([tab.shown[0], total(tab.sizes)]).toEqual(["a/0 v20", 1_201]);
});

test("a list stays on show while the hub is away, and then gets only what differs", async () => {
  const hub = scriptedHub(["a/stays", "a/goes"]);
  const tab = openTab(start(hub).lists);
  await pass(1);
  hub.fail(DOWN);
  await pass(20);
  expect([tab.shown, tab.status]).toEqual([["a/goes", "a/stays"], { state: "ready", error: "unavailable" }]);

  Object.assign(hub, { failure: undefined, names: ["a/stays", "a/comes"] });
  await pass(4);
  expect([tab.shown, tab.status, total(tab.sizes)]).toEqual([["a/comes", "a/stays"], { state: "ready" }, 4]);
});

test("a user sees the namespaces in which they have rights, as those change", async () => {
  const hub = scriptedHub(["shop/a", "test/b", "other/c"], ["shop", "test"]);
  const tab = openTab(start(hub).lists);
  const allow = async (...namespaces: string[]) => {
    hub.allowed = namespaces;
    hub.fail(new TowlineError("PERMISSION_DENIED", "no longer"), false);
    await pass(11);
    return [tab.shown, tab.status];
  };
  await pass(1);
  expect([tab.shown, tab.status]).toEqual([["shop/a", "test/b"], { state: "ready", namespaces: ["shop", "test"] }]);
  expect(await allow("test")).toEqual([["test/b"], { state: "ready", namespaces: ["test"] }]);
  expect(await allow()).toEqual([[], { state: "denied", error: "denied" }]);
  expect(await allow("")).toEqual([["other/c", "shop/a", "test/b"], { state: "ready" }]);
});

test("refused credentials give way to new ones, but never to another hub", async () => {
  const old = scriptedHub(["a/old"]);
  let next = scriptedHub(["a/elsewhere"], [""], "https://other");
  const { link, lists } = start(old, async () => next);
  old.fail(new TowlineError("UNAUTHENTICATED", "expired"));
  const tab = openTab(lists);
  expect(await link.check()).toMatchObject({ error: { message: "the kubeconfig no longer leads to https://hub" } });
  await pass(1);
  expect(tab.status).toEqual({ state: "failed", error: "unavailable" });

  next = scriptedHub(["a/new"]);
  expect(await link.check()).toEqual({ lost: false });
  await pass(1);
  expect(tab.shown).toEqual(["a/new"]);
  expect(old.api.close).toHaveBeenCalledOnce();
});

test("after a reconnection, the page shows no list until the new one is whole", () => {
  const replica = new Replica<string>();
  const status = { state: "ready" } as const;
  const first = replica.take({ isFirst: true, changes: [["a", "A"]], status });
  expect(replica.take({ isFirst: false, changes: [], status })?.items).toBe(first?.items);
  expect(replica.take({ isFirst: true, changes: [["c", "C"]] })).toBeUndefined();
  expect(replica.take({ isFirst: false, changes: [["b", "B"]], status })?.items).toEqual(["B", "C"]);
});
