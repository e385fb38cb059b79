import { expect, test } from "vitest";
import { Batching } from "./store.ts";

test.each([
  ["the least gap after a lone Work", 1, false, 100, 100],
  ["for more while a burst goes on", 9, false, 500, 300],
  ["no longer than a second", 9, false, 950, 50],
  ["not for a burst, with an urgent Work", 9, true, 500, 0],
])("the next write waits %s", (_name, waiting, isUrgent, afterMs, waitMs) => {
  const batching = new Batching();
  expect(batching.reserve(waiting, 5_000)).toBe(0);
  batching.ask(isUrgent, 5_000 + afterMs);
  expect(batching.reserve(1, 5_000 + afterMs)).toBe(waitMs);
});

test.each([
  ["not at all without a burst", 1, 5_000, 5_100, 0],
  ["for a burst to be over", 9, 5_000, 5_100, 2_900],
  ["no longer once it is", 9, 5_000, 8_000, 0],
  ["no longer than half a minute in all", 9, -24_000, 5_100, 900],
])("notes wait %s", (_name, waiting, sinceMs, nowMs, waitMs) => {
  const batching = new Batching();
  batching.reserve(waiting, 5_000);
  expect(batching.recoverableWaitMs(sinceMs, nowMs)).toBe(waitMs);
});
