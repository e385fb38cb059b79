import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Allowance, parseCallRate } from "./allowance.ts";

test("a burst goes at once, the rest at the rate, and each key has its own", () => {
  const allowance = new Allowance({ perSecond: 10, burst: 3 });
  const taken = (key: string, nowMs: number) => [1, 2, 3, 4, 5].filter(() => allowance.take(key, nowMs)).length;
  expect([taken("a", 0), taken("b", 0), taken("a", 200), taken("a", 200), taken("a", 60_000)]).toEqual([3, 3, 2, 0, 3]);
});

test("no order of arrivals gets more than the burst and the rate", () => {
  const property = fc.property(fc.array(fc.nat(300), { size: "large" }), (gaps) => {
    const allowance = new Allowance({ perSecond: 3, burst: 5 });
    let nowMs = 0;
    const taken = gaps.filter((gap) => {
      nowMs += gap;
      return allowance.take("", nowMs);
    });
    expect(taken.length).toBeLessThanOrEqual(5 + Math.ceil((nowMs * 3) / 1_000));
  });
  return fc.assert(property, { seed: 1 });
});

test.each(["0", "-1", "1.5", "many", ""])("%j is no rate of calls", (text) => {
  expect(() => parseCallRate(text)).toThrow("whole number");
});
