import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { Annotation } from "../../kube/api/keys.ts";
import { createLogger } from "../../kube/telemetry/log.ts";
import { WriteQueue, WriteScheduler } from "./write-scheduler.ts";

afterEach(() => vi.useRealTimers());

function startQueue(load, bytes = {}) {
  vi.useFakeTimers();
  const written: string[] = [];
  const reconcile = async (key: string) => {
    written.push(key);
    writes.coolDown(key);
    writes.noteStored(key, bytes[key] ?? 2_000);
  };
  const writes = new WriteQueue({ name: "test", workers: 1, log: createLogger("error"), reconcile }, load);
  const life = new AbortController();
  void writes.run(life.signal);
  onTestFinished(() => life.abort());
  const after = (ms: number) => vi.advanceTimersByTimeAsync(ms).then(() => written.splice(0));
  return { writes, after };
}

test("in a burst, low writes go one at a time by their deadlines, and all follow once it is over", async () => {
  const load = { isBurst: true, quietMs: 0 };
  const { writes, after } = startQueue(load);
  for (const key of ["a", "b", "c"]) writes.enqueue(key, { priority: "low", deadlineMs: 60_000 });
  writes.enqueue("edit", { priority: "low", deadlineMs: 30_000 });
  writes.enqueue("news", { priority: "urgent" });
  writes.enqueue("c", { priority: "urgent" });

  expect([await after(0), await after(700), await after(700)]).toEqual([["news"], ["edit"], ["a"]]);
  load.isBurst = false;
  expect(await after(700)).toEqual(["b", "c"]);
  expect(vi.getTimerCount()).toBe(0);
});

test("a key's first write goes at once, and those within the gap become one", async () => {
  const { writes, after } = startQueue({ isBurst: false, quietMs: 0 });
  writes.enqueue("a");
  expect(await after(0)).toEqual(["a"]);
  for (const key of ["a", "b", "a"]) writes.enqueue(key);
  expect([await after(249), await after(1), await after(1_000)]).toEqual([["b"], ["a"], []]);
});

test("a large object whose status flaps is written rarely, and promptly again after a rest", async () => {
  const { writes, after } = startQueue({ isBurst: false, quietMs: 0 }, { large: 320 * 1024 });
  const flap = async (seconds: number) => {
    const written: string[] = [];
    for (let count = 0; count < seconds * 4; count++) {
      for (const key of ["small", "large"]) writes.enqueue(key);
      written.push(...(await after(250)));
    }
    return ["small", "large"].map((key) => written.filter((each) => each === key).length);
  };
  const [first, , steady] = [await flap(5), await flap(55), await flap(60)];
  expect([first[1], steady]).toEqual([first[0], [240, 12]]);
  await after(200_000);
  expect(await flap(5)).toEqual(first);
});

test("a Tenant's answers wait only for a burst in which it has a part", () => {
  vi.useFakeTimers();
  let changed = (_work) => {};
  const subscribe = (handler) => {
    changed = handler;
  };
  const catalog = { tenancyOf: (tenant) => ({ claims: tenant === "free" ? [] : [{ tenant }] }) };
  const writes = new WriteScheduler({ works: { subscribe }, catalog, client: {} });
  const work = (namespace, name = "a") => ({
    metadata: { name: namespace + name, generation: 1, annotations: { [Annotation.bindingNamespace]: namespace } },
  });
  writes.start(() => true);
  for (let count = 0; count < 30; count++) changed(work("busy", String(count)));
  changed(work("calm"));
  expect(["busy", "calm", "free"].map((each) => writes.isBystander(work(each)))).toEqual([false, true, false]);
  vi.advanceTimersByTime(60_000);
  changed(work("busy"));
  expect(writes.isBystander(work("busy"))).toBe(true);
});

test("endpoints that keep changing are churn, and no burst that a template's status would wait for", () => {
  vi.useFakeTimers();
  let changed = (_after, _before) => {};
  const subscribe = (handler) => {
    changed = handler;
  };
  const writes = new WriteScheduler({ works: { subscribe }, client: {} });
  const annotations = { [Annotation.serviceImport]: "shop/web" };
  const slice = (generation) => ({ metadata: { name: "slice", generation, annotations } });
  const change = (times) => {
    for (let count = 1; count <= times; count++) changed(slice(count + 1), slice(count));
    return { isBurst: writes.isBurst, isChurning: writes.isChurning };
  };
  writes.start(() => true);
  expect(change(3)).toEqual({ isBurst: false, isChurning: false });
  expect(change(30)).toEqual({ isBurst: false, isChurning: true });
  vi.advanceTimersByTime(60_000);
  expect(change(1)).toEqual({ isBurst: false, isChurning: false });
});
