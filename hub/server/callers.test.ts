import { afterEach, expect, test, vi } from "vitest";
import { reviewCache } from "./callers.ts";

afterEach(() => vi.useRealTimers());

test("shares an answer until it is old or crowded out, and keeps no failure", async () => {
  vi.useFakeTimers();
  // To the library, an entry from time 0 has no age.
  vi.advanceTimersByTime(1);
  let asked = 0;
  const cache = reviewCache(1_000, 2);
  const get = (question) => cache(question, async () => ++asked);

  expect(await Promise.all([get("a"), get("a"), get("b")])).toEqual([1, 1, 2]);
  expect([await get("c"), await get("b"), await get("a")]).toEqual([3, 2, 4]);
  vi.advanceTimersByTime(1_001);
  expect(await get("a")).toBe(5);
  await expect(cache("d", () => Promise.reject(new Error("down")))).rejects.toThrow("down");
  expect(await get("d")).toBe(6);
});
