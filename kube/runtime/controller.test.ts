import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { ApiError, TerminalError } from "../meta/errors.ts";
import { Controller } from "./controller.ts";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function start(reconcile, keys = ["a"]) {
  const log = { debug: vi.fn(), warn: vi.fn() };
  const stop = new AbortController();
  const controller = new Controller({ name: "test", workers: 2, log, reconcile });
  for (const key of keys) controller.add(key);
  return { log, stop, running: controller.run(stop.signal) };
}

test.each([
  { name: "a failure", error: new Error("no"), runs: 10, warned: [1, 2, 4, 8] },
  { name: "a conflict", error: new ApiError(409, {}), runs: 10, warned: [4, 8] },
  {
    name: "a terminal failure",
    error: new Error("x", { cause: new TerminalError("Bad", "no") }),
    runs: 1,
    warned: [1],
  },
])("$name that comes nine times takes $runs runs", async ({ error, runs, warned }) => {
  const reconcile = vi.fn(async () => {
    if (reconcile.mock.calls.length < 10) throw error;
  });
  const { log } = start(reconcile);
  await vi.advanceTimersByTimeAsync(600_000);
  expect(reconcile).toHaveBeenCalledTimes(runs);
  expect(log.warn.mock.calls.map(([fields]) => fields.failures)).toEqual(warned);
});

test("runs a key again when it asks", async () => {
  const reconcile = vi.fn(async () => ({ afterMs: 1_000 }));
  start(reconcile);
  await vi.advanceTimersByTimeAsync(2_500);
  expect(reconcile).toHaveBeenCalledTimes(3);
});

test("on stopping it waits for its workers, starts nothing new and logs nothing", async () => {
  const work = Promise.withResolvers();
  const reconcile = vi.fn(() => work.promise);
  const { log, stop, running } = start(reconcile, ["a", "b", "c"]);
  const stopped = vi.fn();
  running.then(stopped);
  await vi.advanceTimersByTimeAsync(1);
  stop.abort();
  await vi.advanceTimersByTimeAsync(1_000);
  expect(stopped).not.toHaveBeenCalled();
  work.reject(new Error("aborted"));
  await running;
  expect([reconcile.mock.calls, log.warn.mock.calls]).toEqual([[["a"], ["b"]], []]);
});

test("a backlog that waits for nothing lets the network in, however many workers share it", async () => {
  vi.useRealTimers();
  await new Promise(setImmediate);
  let done = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => done);
  const stopped = new AbortController();
  const reconcile = async () => void done++;
  const controller = new Controller({ name: "test", workers: 8, log: {}, reconcile });
  for (let index = 0; index < 1_000; index++) controller.add(`key-${index}`);
  void controller.run(stopped.signal);

  // An immediate runs once in each turn of the event loop, just after the sockets have been read.
  const doneInTurn = [];
  for (let before = 0; before < 1_000; before += doneInTurn.at(-1)) {
    await new Promise(setImmediate);
    doneInTurn.push(done - before);
  }
  stopped.abort();
  clock.mockRestore();
  expect(Math.max(...doneInTurn)).toBeLessThan(50);
});
