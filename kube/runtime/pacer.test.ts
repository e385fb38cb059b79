import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Pacer } from "./pacer.ts";

test("each key waits for exactly the rest of its own gap", () => {
  const property = fc.property(fc.array(fc.tuple(fc.constantFrom("a", "b", "c"), fc.nat(120))), (asks) => {
    const pacer = new Pacer(100);
    const freeAtMs = { a: 0, b: 0, c: 0 };
    let nowMs = 0;
    for (const [key, laterMs] of asks) {
      nowMs += laterMs;
      expect(pacer.reserve(key, nowMs)).toBe(Math.max(freeAtMs[key] - nowMs, 0));
      if (freeAtMs[key] <= nowMs) freeAtMs[key] = nowMs + 100;
    }
  });
  return fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a fraction of a millisecond is still a wait", () => {
  const pacer = new Pacer(100);
  expect([0, 99.9, 100].map((nowMs) => pacer.reserve("a", nowMs))).toEqual([0, 1, 0]);
});
