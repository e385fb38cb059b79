import * as fc from "fast-check";
import { expect, test } from "vitest";
import { RateLimiter } from "./rate-limiter.ts";

test("a burst goes at once, the rest at the rate, and each key has its own", () => {
  const limiter = new RateLimiter({ perSecond: 10, burst: 3 });
  const taken = (key: string, nowMs: number) => [1, 2, 3, 4, 5].filter(() => limiter.take(key, nowMs)).length;
  expect([taken("a", 0), taken("b", 0), taken("a", 200), taken("a", 200), taken("a", 60_000)]).toEqual([3, 3, 2, 0, 3]);
});

test("a bucket lends, and saves up no more than its burst", () => {
  const limiter = new RateLimiter({ burst: 10, perSecond: 100 });
  const waitMs = (amount: number, nowMs: number) => limiter.borrow(amount, "", nowMs);
  expect([waitMs(10, 0), waitMs(5, 0), waitMs(0, 50), waitMs(11, 60_000)]).toEqual([0, 50, 0, 10]);
});

test("no order of arrivals gets more than the burst and the rate", () => {
  const property = fc.property(fc.array(fc.nat(300), { size: "large" }), (gaps) => {
    const limiter = new RateLimiter({ perSecond: 3, burst: 5 });
    let nowMs = 0;
    const taken = gaps.filter((gap) => {
      nowMs += gap;
      return limiter.take("", nowMs);
    });
    expect(taken.length).toBeLessThanOrEqual(5 + Math.ceil((nowMs * 3) / 1_000));
  });
  return fc.assert(property, { seed: 1 });
});
