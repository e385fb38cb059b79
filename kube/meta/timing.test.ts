import { setImmediate as settle } from "node:timers/promises";
import { expect, test } from "vitest";
import { backoffMs, forEachBounded, forEachOrThrow, pause } from "./timing.ts";

test("backoff doubles up to its limit", () => {
  expect([0, 1, 2, 3, 5_000].map((n) => backoffMs({ baseMs: 10, maxMs: 50 }, n))).toEqual([10, 10, 20, 40, 50]);
});

test("a pause ends quietly with its signal", async () => {
  await expect(pause(Number.POSITIVE_INFINITY, AbortSignal.timeout(1))).resolves.toBeUndefined();
});

test("forEachBounded keeps to its limit, and one failure stops no other item", async () => {
  const started = [];
  let running = 0;
  const slowly = async (item) => {
    started.push([item, ++running]);
    await settle();
    running--;
    if (item === "b") throw "later";
  };
  const failures = await forEachBounded([..."abcde"], 2, (item) => {
    if (item === "d") throw "at once";
    return slowly(item);
  });
  expect(started.map(String)).toEqual(["a,1", "b,2", "c,2", "e,2"]);
  expect(failures.map(({ item, error }) => `${item} ${error}`)).toEqual(["b later", "d at once"]);
});

test("forEachOrThrow gives every item its turn before it rejects with the first failure", async () => {
  const seen = [];
  const all = forEachOrThrow([..."abc"], 1, async (item) => {
    seen.push(item);
    if (item !== "c") throw new Error(item);
  });
  await expect(all).rejects.toThrow("a");
  expect(seen).toEqual([..."abc"]);
});
