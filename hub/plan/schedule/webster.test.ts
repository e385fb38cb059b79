import * as fc from "fast-check";
import { expect, test } from "vitest";
import { drawLot } from "./model.ts";
import { webster } from "./webster.ts";

const parties = (weights: number[], seed = "uid") =>
  weights.map((weight, index) => ({ name: `c${index}`, weight, lot: drawLot(seed, `c${index}`) }));
const divide = (total: number, weights: number[], seed = "uid") => [...webster(total, parties(weights, seed)).values()];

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
  return fc.assert(property, { seed: 1, numRuns: 500 });
});

test("odd replicas of different workloads go to different clusters", () => {
  const winners = Array.from({ length: 30 }, (_, uid) => divide(1, [1, 1, 1], `uid-${uid}`).indexOf(1));
  expect(new Set(winners).size).toBe(3);
});

test("no unit has a better claim elsewhere, apart from assured ones", () => {
  const weights = fc.array(fc.oneof(fc.integer({ min: 1, max: 5 }), fc.integer({ min: 1, max: 5000 })), {
    minLength: 1,
  });
  const property = fc.property(fc.nat(60), weights, fc.nat(10), (total, weights, wanted) => {
    const all = parties(weights);
    const assured = new Set(all.slice(0, Math.min(wanted, total)).map(({ name }) => name));
    const shares = webster(total, all, assured);
    const won = all.filter(({ name }) => shares.get(name) > Number(assured.has(name)));
    const weakestWin = Math.min(...won.map(({ name, weight }) => weight / (2 * shares.get(name) - 1)));
    const strongestLoss = Math.max(...all.map(({ name, weight }) => weight / (2 * shares.get(name) + 1)));
    expect(weakestWin).toBeGreaterThanOrEqual(strongestLoss);
    expect([...shares.values()].reduce((a, b) => a + b)).toBe(total);
    expect([...assured].filter((name) => shares.get(name) === 0)).toEqual([]);
  });
  return fc.assert(property, { seed: 1, numRuns: 1000 });
});
