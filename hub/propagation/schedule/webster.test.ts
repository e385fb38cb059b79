import * as fc from "fast-check";
import { expect, test } from "vitest";
import { webster } from "./webster.ts";

const named = (weights: number[]) => new Map(weights.map((weight, index) => [`c${index}`, weight]));
const divide = (total: number, weights: number[], seed = "uid") => {
  const shares = webster(total, named(weights), seed);
  return weights.map((_, index) => shares.get(`c${index}`));
};

test.each([
  [5, [170, 110, 60], [2, 2, 1]],
  [6, [170, 110, 60], [3, 2, 1]],
  [0, [1, 2], [0, 0]],
  [9, [1, 2], [3, 6]],
  [2_000_000_000, [1, 3], [500_000_000, 1_500_000_000]],
])("%i over %j is %j", (total, weights, shares) => {
  expect(divide(total, weights)).toEqual(shares);
});

test("the total is exact, and one more gives nobody less", () => {
  const weights = fc.array(fc.integer({ min: 1, max: 20 }), { minLength: 1, maxLength: 8 });
  const property = fc.property(fc.nat(200), weights, fc.string(), (total, weights, seed) => {
    const [now, next] = [divide(total, weights, seed), divide(total + 1, weights, seed)];
    expect(now.reduce((a, b) => a + b)).toBe(total);
    expect(next.every((share, index) => share >= now[index])).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("odd replicas of different workloads go to different clusters", () => {
  const winners = Array.from({ length: 30 }, (_, uid) => divide(1, [1, 1, 1], `uid-${uid}`).indexOf(1));
  expect(new Set(winners).size).toBe(3);
});
