import { expect, onTestFinished, test, vi } from "vitest";
import { identityOf } from "../../kube/meta/objects.ts";
import { createLogger } from "../../kube/telemetry/log.ts";
import { WorkStore } from "./store.ts";

const order = (name, uid = "u") => ({ name, uid, generation: 1, hash: "h", specJson: "{}" });
const entry = { apiVersion: "v1", kind: "ConfigMap", namespace: "shop", name: "web" };
const eventually = (read) => expect.poll(read, { timeout: 10_000 });

function open(works = []) {
  const backend = {
    batches: [],
    lost: [],
    broken: new Set(),
    gate: undefined,
    takeLost: () => backend.lost.splice(0),
    async write(changes) {
      backend.batches.push(Object.fromEntries(changes));
      await backend.gate?.promise;
      return new Map([...backend.broken.intersection(changes)].map((name) => [name, new Error("quota")]));
    },
  };
  const store = new WorkStore(backend, works, createLogger("silent"));
  const ending = new AbortController();
  const running = store.run(ending.signal);
  const stop = () => {
    ending.abort();
    return running;
  };
  onTestFinished(stop);
  return { store, backend, stop };
}

test("a burst shares one write, and whoever waited is told", async () => {
  const { store, backend } = open();
  for (const name of ["a", "b"]) store.accept(order(name));
  const told = new Promise((resolve) => Object.assign(store, { onChange: resolve }));
  expect(store.requireRecorded("b")).toBe(false);
  expect(await told).toBe("b");
  expect([store.requireRecorded("b"), backend.batches.map(Object.keys)]).toEqual([true, [["a", "b"]]]);
});

test("an object listed during a write is not recorded by that write", async () => {
  const { store, backend } = open();
  backend.gate = Promise.withResolvers();
  store.accept(order("a"));
  await eventually(() => backend.batches).toHaveLength(1);
  store.setInventory("a", [entry]);
  backend.gate.resolve();
  await eventually(() => store.requireRecorded("a") && backend.batches.at(-1).a.inventory).toEqual([entry]);
});

test("a fingerprint holds nothing up, and a stop writes it", async () => {
  const { store, backend, stop } = open([{ ...order("a"), inventory: [entry] }]);
  store.setInventory("a", [{ ...entry, fingerprint: "f" }]);
  expect(store.requireRecorded("a")).toBe(true);
  await stop();
  expect(backend.batches).toMatchObject([{ a: { inventory: [{ fingerprint: "f" }] } }]);
});

test("in a burst, new Works are written without the notes on earlier ones, which follow", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const { store, backend } = open();
  for (const names of ["abc", "def"]) {
    for (const name of names) {
      store.accept(order(name), [entry]);
      store.requireRecorded(name);
    }
    await vi.advanceTimersByTimeAsync(500);
    for (const name of names) store.setInventory(name, [{ ...entry, uid: name }]);
  }
  await vi.advanceTimersByTimeAsync(5_000);
  expect(backend.batches.map((batch) => Object.keys(batch).join(""))).toEqual(["abc", "def", "abcdef"]);
  expect(backend.batches[2].a.inventory).toEqual([{ ...entry, uid: "a" }]);
});

test("a Work that cannot be written fails alone, until it can", async () => {
  const { store, backend } = open();
  backend.broken.add("a");
  for (const name of ["a", "b"]) store.accept(order(name));
  await eventually(() => store.requireRecorded("b")).toBe(true);
  expect(() => store.requireRecorded("a")).toThrow("cannot store the Work");
  backend.broken.clear();
  await eventually(() => store.requireRecorded("a")).toBe(true);
});

test("what the backend has lost is written again", async () => {
  const { store, backend } = open([{ ...order("a"), inventory: [] }]);
  backend.lost.push("a");
  store.accept(order("b"));
  await eventually(() => backend.batches.map(Object.keys)).toEqual([["b"], ["a"]]);
});

test("a loaded Work awaits the hub's word, and its inventory passes to its namesake", () => {
  const { store } = open([{ ...order("a"), inventory: [entry] }]);
  expect(store.isConfirmed("a")).toBe(false);
  store.accept(order("a", "new"));
  expect([store.isConfirmed("a"), store.holdersOf(identityOf(entry))]).toMatchObject([true, [{ uid: "new" }]]);
  store.remove("a");
  expect(store.holdersOf(identityOf(entry))).toEqual([]);
});

const slice = { ...entry, apiVersion: "discovery.k8s.io/v1", kind: "EndpointSlice", uid: "s", fingerprint: "1" };
const imported = (generation, more = {}) => ({ ...order("a"), urgent: true, generation, ...more });

function openImport(inventory = [slice]) {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  return open([{ ...imported(1), inventory }]);
}

test("endpoints that keep changing are written every 30 s, and soon after they come to rest", async () => {
  const { store, backend } = openImport();
  for (let generation = 2; generation <= 45; generation++) {
    store.accept(imported(generation));
    store.setInventory("a", [{ ...slice, fingerprint: `${generation}` }]);
    await vi.advanceTimersByTimeAsync(1_000);
  }
  expect(backend.batches).toHaveLength(1);
  await vi.advanceTimersByTimeAsync(3_000);
  expect(backend.batches.slice(1)).toMatchObject([{ a: { generation: 45, inventory: [{ fingerprint: "45" }] } }]);
});

test("changed endpoints are written at once before anything is created or deleted for them", async () => {
  const { store, backend } = openImport();
  store.accept(imported(2));
  expect(store.requireRecorded("a")).toBe(false);
  await vi.advanceTimersByTimeAsync(1);
  expect([store.requireRecorded("a"), backend.batches]).toMatchObject([true, [{ a: { generation: 2 } }]]);
});

test("a stop writes the endpoints that were waiting", async () => {
  const { store, backend, stop } = openImport();
  store.accept(imported(2));
  await stop();
  expect(backend.batches).toMatchObject([{ a: { generation: 2 } }]);
});

test.each([
  ["a deletion", imported(2, { deleting: true }), [slice]],
  ["another Work of that name", imported(1, { uid: "new" }), [slice]],
  ["a slice that is a template", imported(2, { urgent: false }), [slice]],
  ["a derived Service", imported(2), [{ ...entry, kind: "Service", uid: "s" }]],
])("%s does not wait as endpoints do", async (_, next, inventory) => {
  const { store, backend } = openImport(inventory);
  store.accept(next);
  await vi.advanceTimersByTimeAsync(250);
  expect(backend.batches).toMatchObject([{ a: next }]);
});

test("a Work is announced when it changes, and as it last was when it goes", () => {
  const { store } = open();
  const told = [];
  store.onWork = ({ uid }) => told.push(uid);
  store.accept(order("a", "first"));
  store.accept(order("a", "second"));
  store.remove("a");
  expect(told).toEqual(["first", "second", "second"]);
});
