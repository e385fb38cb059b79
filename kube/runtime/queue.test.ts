import * as fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { WorkQueue } from "./queue.ts";

const BACKOFF = { baseMs: 100, maxMs: 400 };
let queue: WorkQueue;
beforeEach(() => {
  vi.useFakeTimers();
  queue = new WorkQueue(BACKOFF);
});
afterEach(() => vi.useRealTimers());

async function drain() {
  const keys = [];
  while (queue.depth > 0) {
    keys.push(await queue.take());
    queue.done(keys.at(-1));
  }
  return keys;
}

function msUntilNextTimer() {
  const startMs = Date.now();
  vi.advanceTimersToNextTimer();
  return Date.now() - startMs;
}

test("serves each key once, in order, urgent ones first", async () => {
  for (const key of ["a", "b", "a", "c"]) queue.add(key);
  queue.add("c", "urgent");
  queue.add("c");
  expect(await drain()).toEqual(["c", "a", "b"]);
});

const byLetter = { groupOf: (key) => key[0] };

// A key's group is its letter, and "!" adds it as urgent.
test.each([
  ["groups take turns", "a1 a2 a3 b1 c1 b2", "a1 b1 c1 a2 b2 a3"],
  ["urgent keys take turns too", "a1! a2! a3! b1!", "a1 b1 a2 a3"],
  ["an urgent key passes every backlog", "a1 a2 b1 b2 b3!", "b3 a1 b1 a2 b2"],
  ["an urgent backlog holds up only its own group", "a0 a1! a2! a3! a4! b1 c1", "a1 b1 a2 c1 a3 a4 a0"],
  ["adding a key again costs its group no turn", "a1 b1 a1 a2", "a1 b1 a2"],
  ["a key that becomes urgent is served once", "a1 b1 b1! b1", "b1 a1"],
])("%s", async (_name, added, served) => {
  queue = new WorkQueue(BACKOFF, byLetter);
  for (const key of added.split(" ")) queue.add(key.slice(0, 2), key.endsWith("!") ? "urgent" : "normal");
  expect((await drain()).join(" ")).toBe(served);
});

test.each(["normal", "urgent"])("a latecomer does not wait for another group's %s backlog", async (priority) => {
  queue = new WorkQueue(BACKOFF, byLetter);
  for (let index = 0; index < 2_000; index++) queue.add(`a${index}`, priority);
  queue.done(await queue.take());
  queue.add("b");
  expect((await drain()).slice(0, 2)).toContain("b");
});

test("a key added while it is with a worker comes back afterwards, at its best priority", async () => {
  const taken = queue.take();
  for (const [key, priority] of [["a"], ["b"], ["a", "urgent"], ["a"]]) queue.add(key, priority);
  expect([await taken, queue.depth, queue.has("a")]).toEqual(["a", 1, true]);
  queue.done("a");
  expect(await drain()).toEqual(["a", "b"]);
});

test("the shortest delay wins, and a run cancels it", async () => {
  for (const delayMs of [300, 100, 200]) queue.addAfter("a", delayMs);
  expect([msUntilNextTimer(), await drain(), vi.getTimerCount()]).toEqual([100, ["a"], 0]);
  queue.addAfter("a", 100);
  queue.add("a");
  expect([await drain(), vi.getTimerCount()]).toEqual([["a"], 0]);
});

test("backoff doubles up to its limit, and starts afresh once forgotten", async () => {
  for (const [index, longestMs] of [100, 200, 400, 400].entries()) {
    expect(queue.retry("a")).toBe(index + 1);
    expect(msUntilNextTimer()).toSatisfy((ms) => ms >= longestMs * 0.75 && ms <= longestMs);
    expect(await drain()).toEqual(["a"]);
  }
  queue.forget("a");
  expect(queue.retry("a")).toBe(1);
});

test("closing releases workers and timers", async () => {
  const waiting = queue.take();
  queue.addAfter("a", 100);
  queue.close();
  queue.add("b");
  queue.retry("c");
  expect([await waiting, await queue.take(), vi.getTimerCount()]).toEqual([undefined, undefined, 0]);
});

test("no key is lost, run for nothing, or with two workers", async () => {
  const keys = fc.constantFrom("a1", "a2", "b1");
  const steps = fc.array(fc.tuple(fc.constantFrom("normal", "urgent", "take", "done"), keys), { size: "medium" });
  const property = fc.asyncProperty(steps, async (script) => {
    queue = new WorkQueue(BACKOFF, byLetter);
    const [dirty, active] = [new Set(), new Set()];
    for (const [step, key] of script) {
      if (step === "done") {
        if (active.delete(key)) queue.done(key);
      } else if (step !== "take") {
        queue.add(key, step);
        dirty.add(key);
      } else if (queue.depth > 0) {
        const taken = await queue.take();
        expect([active.has(taken), dirty.delete(taken)]).toEqual([false, true]);
        active.add(taken);
      }
    }
    for (const key of active) queue.done(key);
    expect((await drain()).sort()).toEqual([...dirty].sort());
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a group holds no more workers than its share, so another's key finds one free", async () => {
  const queue = new WorkQueue({ baseMs: 1, maxMs: 1 }, { ...byLetter, share: 2 });
  for (const key of ["a1", "a2", "a3"]) queue.add(key);
  const takers = [queue.take(), queue.take(), queue.take(), queue.take()];
  queue.add("b1");
  queue.done("a1");
  expect(await Promise.all(takers)).toEqual(["a1", "a2", "b1", "a3"]);
});

test("a key whose group changes while it waits is served once", async () => {
  let group = "before";
  const queue = new WorkQueue({ baseMs: 1, maxMs: 1 }, { groupOf: () => group });
  queue.add("a");
  group = "after";
  for (const key of ["a", "b"]) queue.add(key);
  expect([await queue.take(), await queue.take(), queue.depth]).toEqual(["a", "b", 0]);
});

test("a rank orders a group's keys, also for an idle worker, and takes no turn from another group", async () => {
  const ranks = { a1: -1, a2: 0, a3: 5, a4: 9, a5: 5, a6: 0, b1: 0, b2: 0 };
  queue = new WorkQueue(BACKOFF, { groupOf: (key) => key[0], rankOf: (key) => ranks[key] });
  const idle = queue.take();
  for (const key in ranks) queue.add(key);
  ranks.a6 = 7;
  queue.add("a6");
  const order = [await idle];
  while (queue.depth > 0) order.push(await queue.take());
  expect(order).toEqual(["a4", "b1", "a6", "b2", "a3", "a5", "a2", "a1"]);
});
