import { describe, expect, test, vi } from "vitest";
import { toCrd } from "../../kube/api/crd.ts";
import { WORKS } from "../../kube/api/work.ts";
import { CONFIG_MAPS, CRDS, LEASES, NAMESPACES } from "../../kube/client/builtin.ts";
import { hasStatus } from "../../kube/meta/errors.ts";
import { parseJson } from "../../kube/meta/json.ts";
import { aborted, forEachOrThrow } from "../../kube/meta/timing.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import { Election } from "../../kube/runtime/lease.ts";
import { PartialInformer } from "../../kube/runtime/partial-informer.ts";
import { createLogger } from "../../kube/telemetry/log.ts";
import { KubeServer } from "../support/kube-server.ts";

const server = new KubeServer();
const log = createLogger("silent");
const times = (length, each) => Promise.all(Array.from({ length }, (_, index) => each(index)));

/** A new namespace, with an administrator's ways to write there. */
async function workspace(resource = CONFIG_MAPS) {
  const admin = server.client();
  const namespace = (await admin.create(NAMESPACES, { metadata: { generateName: "test-" } })).metadata.name;
  return {
    admin,
    namespace,
    put: (name, value = "1", labels = {}) =>
      admin.apply(resource, { metadata: { namespace, name, labels }, data: { value } }, "test"),
    remove: (name) => admin.delete(resource, { namespace, name }),
    /** `history` holds each change as `name=value`, or `name gone`. */
    follow(client, options = {}) {
      const informer = new Informer(client, resource, { log, namespace, ...options });
      const history = [];
      informer.subscribe((after, before) => {
        history.push(after ? `${after.metadata.name}=${after.data?.value}` : `${before.metadata.name} gone`);
      }, client.signal);
      return { informer, history };
    },
  };
}

/** Delays a client's watches until `open` is called. */
function delayWatches(client) {
  const gate = Promise.withResolvers();
  const watch = client.watch.bind(client);
  const spy = vi.spyOn(client, "watch").mockImplementation((...args) => gate.promise.then(() => watch(...args)));
  return { open: gate.resolve, spy };
}

describe("an informer", () => {
  test("announces a paged list only when it is whole", async () => {
    const { admin, put, follow } = await workspace();
    await times(260, (index) => put(`item-${index}`));
    const requests = vi.spyOn(admin, "request");
    const { informer } = follow(admin);
    const sizes = new Set();
    informer.subscribe(() => sizes.add(informer.size), admin.signal);
    await informer.synced();
    expect([requests.mock.calls.length, [...sizes]]).toEqual([2, [260]]);
    expect(informer.list()[0]).toMatchObject({ kind: "ConfigMap", metadata: { managedFields: undefined } });
  });

  test("shares one watch with its like, which takes over when it stops", async () => {
    const { admin, put, remove, follow } = await workspace();
    const [watches, stop] = [new Map(), new AbortController()];
    const holder = admin.until(stop.signal);
    const { open } = delayWatches(holder);
    const first = follow(holder, { watches, transform: (object) => Object.assign(object, { data: { value: "x" } }) });
    await first.informer.synced();
    // The watch has yet to bring these, which are older than the second informer's list.
    await put("brief").then(() => remove("brief"));
    await put("a");
    const ownWatches = vi.spyOn(admin, "watch");
    const { informer, history } = follow(admin, { watches });
    await informer.synced();
    open();
    await put("a", "2");
    await expect.poll(() => history).toEqual(["a=1", "a=2"]);
    expect([first.history, ownWatches.mock.calls]).toEqual([["brief=x", "brief gone", "a=x", "a=x"], []]);

    stop.abort();
    await expect.poll(() => ownWatches.mock.calls.length).toBe(1);
    await remove("a");
    await expect.poll(() => history).toEqual(["a=1", "a=2", "a gone"]);
  });

  test("takes a long list of a custom kind from the server's cache, or in pages if that fails", async () => {
    const { admin, namespace, follow } = await workspace(WORKS);
    await admin.apply(CRDS, toCrd(WORKS), "test");
    await expect.poll(() => admin.list(WORKS)).toEqual([]);
    const names = Array.from({ length: 760 }, (_, index) => `work-${index}`);
    const spec = parseJson('{"workload":{"manifests":[{"digits":9007199254740993,"text":"\\"]}"}]}}');
    await forEachOrThrow(names, 16, (name) => admin.store(WORKS, { metadata: { namespace, name }, spec }));
    // The last write is of another kind, so the cache of Works has to learn that it has missed nothing.
    const { metadata: later } = await admin.create(CONFIG_MAPS, { metadata: { namespace, name: "later" } });
    const listed = async (client) => {
      const pages = vi.spyOn(client, "request");
      const { informer } = follow(client);
      await informer.synced();
      expect(Number(informer.listed.version)).toBeGreaterThanOrEqual(Number(later.resourceVersion));
      expect(
        informer
          .list()
          .map(({ metadata }) => metadata.name)
          .sort(),
      ).toEqual(names.toSorted());
      expect(new Set(informer.list().map((work) => JSON.stringify([work.kind, work.spec])))).toEqual(
        new Set([JSON.stringify(["Work", spec])]),
      );
      return { informer, pages: pages.mock.calls.length };
    };

    const failing = server.client();
    vi.spyOn(failing, "readCache").mockImplementation(async (_resource, _selection, take) => {
      take({ metadata: { namespace, name: "half-read" } });
      throw new Error("connection reset");
    });
    expect((await listed(failing)).pages).toBe(4);
    const { informer, pages } = await listed(server.client());
    expect(pages).toBe(1);
    await admin.delete(WORKS, { namespace, name: "work-0" });
    await expect.poll(() => informer.size).toBe(759);
  });

  test("follows a selector, keeps its indexes, and takes events larger than a chunk", async () => {
    const { admin, put, remove, follow } = await workspace();
    const [mine, large] = [{ mine: "yes" }, "😀".repeat(100_000)];
    await Promise.all([put("a", "x", mine), put("b", "x", mine), put("c", "x", mine), put("other", "x")]);
    const { informer } = follow(admin, { labelSelector: "mine in (yes)" });
    const byValue = ({ data }) => [data.value];
    const holding = (value) => informer.find(byValue, value).map(({ metadata }) => metadata.name);
    await informer.synced();
    expect(holding("x")).toEqual(["a", "b", "c"]);
    await Promise.all([remove("a"), put("b", "x"), put("c", large, mine)]);
    await expect.poll(() => [holding("x"), holding(large)]).toEqual([[], ["c"]]);
  });

  test("gives metadata the same shape, listed or watched", async () => {
    const { admin, put, follow } = await workspace();
    await put("listed");
    const { informer } = follow(admin, { metadataOnly: true });
    await informer.synced();
    await put("watched");
    const shape = { apiVersion: "v1", kind: "ConfigMap", metadata: expect.any(Object) };
    await expect.poll(() => informer.list()).toEqual([shape, shape]);
  });

  test("resumes a quiet watch from a bookmark, without a list", async () => {
    const [{ admin, follow }, elsewhere] = [await workspace(), await workspace()];
    const [lists, watches] = [vi.spyOn(admin, "pages"), vi.spyOn(admin, "watch")];
    const { informer, history } = follow(admin, { watchSeconds: 4 });
    await informer.synced();
    const { metadata } = await elsewhere.put("unseen");
    // The server sends a bookmark only for changes made while the watch was open, so keep making some.
    const position = async () => {
      await elsewhere.put("unseen", `${Date.now()}`);
      return Number(watches.mock.lastCall[1].resourceVersion);
    };
    await expect.poll(position).toBeGreaterThanOrEqual(Number(metadata.resourceVersion));
    expect([lists.mock.calls.length, history]).toEqual([1, []]);
  });

  test("lists again after a 410, and announces only the difference", async () => {
    const { admin, put, remove, follow } = await workspace(await server.defineKind("Widget"));
    await Promise.all([put("changed"), put("kept"), put("removed")]);
    const { open, spy } = delayWatches(admin);
    const { informer, history } = follow(admin);
    await informer.synced();
    history.length = 0;
    await Promise.all([put("changed", "2"), remove("removed")]);
    // A change to a CRD's spec makes the server start that kind's history afresh.
    await admin.patch(CRDS, { name: "widgets.example.test" }, { spec: { names: { categories: ["new"] } } });
    const stale = { ...spy.mock.calls[0][1], timeoutSeconds: 1 };
    const other = server.client();
    await expect.poll(() => other.watch(informer.resource, stale, () => {}).catch(({ status }) => status)).toBe(410);
    open();
    await expect.poll(() => history).toEqual(["changed=2", "removed gone"]);
    expect(hasStatus(spy.mock.settledResults[0].value, 410)).toBe(true);
  });

  test("says why it cannot list, keeps what it has through an outage, and catches up", async () => {
    const { put, remove, follow } = await workspace();
    const proxy = await server.proxy();
    await put("a");
    proxy.refuse();
    const { informer, history } = follow(server.client({ through: proxy }));
    await expect(informer.requireSynced()).rejects.toThrow("cannot list configmaps");
    proxy.resume();
    await informer.synced();
    await put("b");
    await expect.poll(() => history).toEqual(["a=1", "b=1"]);
    proxy.refuse();
    await remove("a");
    await expect.poll(() => informer.error).toBeDefined();
    expect(informer.size).toBe(2);
    proxy.resume();
    await expect.poll(() => history).toEqual(["a=1", "b=1", "a gone"]);
    expect(informer.error).toBeUndefined();
  });

  test("notices a silent connection, and lists again on none that fell silent with it", async () => {
    const { put, remove, follow } = await workspace();
    const proxy = await server.proxy();
    const client = server.client({ through: proxy, pingIntervalMs: 1_000 });
    await times(32, () => client.text({ method: "GET", path: "/version" }));
    const { informer, history } = follow(client);
    await informer.synced();
    await put("a");
    await expect.poll(() => history).toEqual(["a=1"]);
    const lists = vi.spyOn(client, "request");
    proxy.blackhole();
    await Promise.all([put("b"), remove("a")]);
    // Polling gives up before the watch's own time limit.
    await expect.poll(() => history.toSorted()).toEqual(["a gone", "a=1", "b=1"]);
    expect(lists.mock.settledResults.map(({ type }) => type)).not.toContain("rejected");
    await put("c");
    await expect.poll(() => history).toContain("c=1");
  });

  test("is one of hundreds that block neither each other nor calls", async () => {
    const { admin, put, follow } = await workspace();
    const all = await times(300, () => follow(admin).informer);
    await Promise.all(all.map((informer) => informer.synced()));
    await times(3, (index) => put(`item-${index}`));
    await expect.poll(() => all.filter(({ size }) => size === 3).length).toBe(300);
  });

  test("that is stopped before its first list rejects those who wait", async () => {
    const { admin, follow } = await workspace();
    const stop = new AbortController();
    const { informer } = follow(admin.until(stop.signal));
    stop.abort();
    await expect(informer.synced()).rejects.toBe(stop.signal.reason);
  });
});

describe("an absorbed write", () => {
  test("is not undone by older events", async () => {
    const { admin, put, remove, follow } = await workspace();
    const { open } = delayWatches(admin);
    const { informer, history } = follow(admin);
    await informer.synced();
    const old = await put("a", "1");
    await remove("a");
    informer.absorb(await put("a", "2"));
    informer.absorb(old);
    open();
    await put("last");
    await expect.poll(() => history).toEqual(["a=2", "last=1"]);
  });

  test("does not revive what the watch has seen deleted", async () => {
    const { admin, put, remove, follow } = await workspace();
    const { informer, history } = follow(admin);
    await informer.synced();
    const answer = await put("a");
    await remove("a");
    await expect.poll(() => history).toEqual(["a=1", "a gone"]);
    informer.absorb(answer);
    expect(informer.size).toBe(0);
  });

  test("outlasts an older list under way, and yields to a newer one", async () => {
    const { admin, put, remove, follow } = await workspace();
    await put("changed");
    const deleted = await put("deleted");
    await remove("deleted");
    const client = server.client();
    delayWatches(client);
    vi.spyOn(client, "request").mockImplementationOnce(async (request) => {
      const page = await admin.request(request);
      for (const answer of [deleted, await put("changed", "2"), await put("new")]) informer.absorb(answer);
      return page;
    });
    const { informer, history } = follow(client);
    await informer.synced();
    expect(history).toEqual(["deleted=1", "changed=2", "new=1", "deleted gone"]);
  });
});

describe("a partial informer", () => {
  /** Two namespaces with `one` in each, and an informer on both that keeps neither. Its watch waits for `open`. */
  async function narrowed() {
    const [a, b] = await Promise.all([workspace(), workspace()]);
    const put = (space, name, value) => space.put(name, value, { test: a.namespace });
    await Promise.all([put(a, "one"), put(b, "one")]);
    const client = server.client();
    const { open } = delayWatches(client);
    const informer = new PartialInformer(client, CONFIG_MAPS, { log, labelSelector: `test=${a.namespace}` });
    await informer.synced();
    const hold = async (space = undefined) => {
      const stop = new AbortController();
      return { version: await informer.hold(space?.namespace, stop.signal), end: () => stop.abort() };
    };
    (await hold()).end();
    const history = [];
    const nameOf = ({ metadata }) => `${metadata.namespace === a.namespace ? "a" : "b"}/${metadata.name}`;
    informer.follow((after, before) => {
      history.push(after ? `${nameOf(after)}=${after.data.value}` : `${nameOf(before)} gone`);
    }, client.signal);
    return { a, b, put, client, open, informer, hold, history, kept: () => informer.list().map(nameOf).sort() };
  }

  test("keeps a namespace for as long as anyone holds it, or holds the whole", async () => {
    const { a, b, put, open, informer, hold, history, kept } = await narrowed();
    open();
    expect(kept()).toEqual([]);
    const [first, second] = await Promise.all([hold(a), hold(a)]);
    expect([first.version, second.version]).toEqual([expect.any(String), undefined]);
    first.end();
    informer.absorb(await put(b, "two"));
    await put(a, "one", "2");
    await expect.poll(() => history).toEqual(["a/one=1", "a/one=2"]);

    const whole = await hold();
    second.end();
    expect(kept()).toEqual(["a/one", "b/one", "b/two"]);
    const last = await hold(b);
    whole.end();
    expect([last.version, kept()]).toEqual([undefined, ["b/one", "b/two"]]);
    last.end();
    expect(kept()).toEqual([]);
  });

  test.each(["namespace", "whole"])("a watch that is behind the list of the %s brings nothing back", async (part) => {
    const { a, put, open, informer, hold, history } = await narrowed();
    const brief = await put(a, "brief");
    await Promise.all([a.remove("brief"), put(a, "one", "2")]);
    await hold(part === "whole" ? undefined : a);
    informer.absorb(brief);
    open();
    await put(a, "one", "3");
    await expect.poll(() => history.filter((each) => each.startsWith("a/"))).toEqual(["a/one=2", "a/one=3"]);
  });

  test("a list that is behind the watch takes in what it has missed", async () => {
    const { a, b, put, client, open, hold, history, kept } = await narrowed();
    open();
    await hold(b);
    const request = client.request.bind(client);
    vi.spyOn(client, "request").mockImplementationOnce(async (asked) => {
      const list = await request(asked);
      await Promise.all([a.remove("one"), put(a, "two")]);
      await put(b, "one", "2");
      await expect.poll(() => history).toEqual(["b/one=1", "b/one=2"]);
      return list;
    });
    await hold();
    expect([kept(), history]).toEqual([
      ["a/two", "b/one"],
      ["b/one=1", "b/one=2", "a/two=1"],
    ]);
  });
});

describe("an election", () => {
  /** Candidates for a new Lease. `history` holds the start and the end of each term. */
  async function contest(durationMs, patienceMs = 0) {
    const { admin, namespace } = await workspace();
    const lease = { namespace, name: "leader" };
    const history = [];
    function stand(identity, client = server.client(), work = aborted) {
      const stop = new AbortController();
      const lead = async (term, fence) => {
        history.push(`${identity} leads`);
        await work(term, fence(client)).finally(() => history.push(`${identity} ends`));
      };
      const election = new Election(client, { lease, identity, log, durationMs, patienceMs });
      const running = election.run(lead, AbortSignal.any([client.signal, stop.signal]));
      return () => {
        stop.abort();
        return running;
      };
    }
    return { admin, lease, history, stand };
  }

  test("has one winner, who hands the Lease back on stopping", async () => {
    const { admin, lease, history, stand } = await contest(15_000);
    const stop = { a: stand("a"), b: stand("b") };
    await expect.poll(() => history).toHaveLength(1);
    const [first, second] = history[0] === "a leads" ? "ab" : "ba";
    await stop[first]();
    expect((await admin.get(LEASES, lease)).spec.holderIdentity).not.toBe(first);
    await expect.poll(() => history).toEqual([`${first} leads`, `${first} ends`, `${second} leads`]);
  });

  test("keeps a leader that renews, and ends its term first when it is cut off", async () => {
    const { admin, lease, history, stand } = await contest(6_000);
    const proxy = await server.proxy();
    stand("a", server.client({ through: proxy }));
    await expect.poll(() => history).toEqual(["a leads"]);
    stand("b");
    const versions = new Set();
    await expect
      .poll(async () => versions.add((await admin.get(LEASES, lease)).spec.renewTime).size)
      .toBeGreaterThan(4);
    expect(history).toEqual(["a leads"]);
    proxy.stall();
    await expect.poll(() => history).toEqual(["a leads", "a ends", "b leads"]);
  });

  test("cancels a patient leader's write when its Lease runs out, and goes on with the term", async () => {
    const { admin, lease, history, stand } = await contest(2_000, 120_000);
    const proxy = await server.proxy();
    const fenced = Promise.withResolvers();
    stand("a", server.client({ through: proxy }), (term, client) => {
      fenced.resolve(client);
      return aborted(term);
    });
    const client = await fenced.promise;
    // Permitted at the start of the term, and then never answered.
    proxy.stall();
    await expect(client.create(CONFIG_MAPS, { metadata: lease })).rejects.toThrow("not renewed in time");
    const held = client.create(CONFIG_MAPS, { metadata: { ...lease, name: "held" } });
    proxy.resume();
    await held;
    expect([history, (await admin.get(LEASES, lease)).spec.holderIdentity]).toEqual([["a leads"], "a"]);
  });

  test("has no second leader when the Lease is deleted", async () => {
    const { admin, lease, history, stand } = await contest(9_000);
    stand("a");
    await expect.poll(() => history).toEqual(["a leads"]);
    const rival = server.client();
    const claims = vi.spyOn(rival, "until");
    stand("b", rival);
    await expect.poll(() => claims.mock.calls.length).toBeGreaterThan(1);
    await admin.delete(LEASES, lease);
    await expect.poll(async () => (await admin.get(LEASES, lease))?.spec.holderIdentity).toBe("a");
    expect(history).toEqual(["a leads"]);
  });

  test("is held again after a term that fails", async () => {
    const { history, stand } = await contest(15_000);
    stand("a", server.client(), vi.fn(aborted).mockRejectedValueOnce(new Error("failed")));
    await expect.poll(() => history).toEqual(["a leads", "a ends", "a leads"]);
  });
});
