import { expect, test } from "vitest";
import { describeFailure, simulate } from "../hack/simulation/simulate.ts";

const SEEDS = 300;

/** A run in which one of these never happened would prove less than it seems to. */
const EXPECTED = [
  "operator moves",
  "operator deletes",
  "operator restores a snapshot",
  "operator restores with new UIDs",
  "operator restores an empty hub",
  "operator releases",
  "operator prunes",
  "admin edits",
  "admin replaces",
  "agent DELETE",
  "agent crashes",
  "hub crashes",
  "the stream breaks",
];

test(`${SEEDS} seeds delete nothing by accident, and converge`, { timeout: 120_000 }, async () => {
  const happened = new Set();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const trace = await simulate(seed);
    if (trace.violation) expect.fail(describeFailure(seed, trace));
    for (const what of trace.kinds) happened.add(what);
  }
  expect(EXPECTED.filter((what) => !happened.has(what))).toEqual([]);
});

test("a seed gives the same trace whatever ran before it", async () => {
  const traces = [];
  for (const seed of [1, 2, 3, 3, 2, 1]) traces.push((await simulate(seed)).lines);
  expect(traces.slice(3).reverse()).toEqual(traces.slice(0, 3));
  expect(traces[0]).not.toEqual(traces[1]);
});
