import { expect, test } from "vitest";
import { Batching } from "./batching.ts";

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

test.each([
  ["its own group's burst", ["a", "a", "a"], "a", 300],
  ["no burst of another group", ["a", "a", "a"], "b", 0],
  ["a burst that is no one group's", ["a", "b", "c"], "d", 300],
])("a Work waits for %s", (_name, burst, group, waitMs) => {
  const batching = new Batching();
  for (const each of burst) batching.ask(false, 5_000, each);
  batching.reserve(burst.length, 5_000);
  batching.ask(false, 5_500, group);
  expect(batching.reserve(1, 5_500)).toBe(waitMs);
});
