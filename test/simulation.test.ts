import { expect, test } from "vitest";
import { describeFailure, simulate } from "../hack/simulation/simulate.ts";

/** A run in which one of the `expected` things never happened would prove less than it seems to. */
const RUNS = [
  {
    scenario: "works",
    seeds: 300,
    expected: [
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
    ],
  },
  {
    scenario: "planner",
    seeds: 180,
    expected: [
      "operator moves",
      "operator mistypes",
      "operator undoes",
      "operator scales",
      "operator toggles propagateDeps",
      "operator relabels a cluster",
      "operator changes a variable's label",
      "operator releases a broken image",
      "operator writes an override that is rejected",
      "operator deletes",
      "operator orphans",
      "operator deletes a binding",
      "operator deletes a PropagationPolicy",
      "operator deletes a RolloutPolicy",
      "operator deletes the Namespace",
      "operator confirms",
      "operator prunes",
      "operator drains",
      "operator deletes the override",
      "operator edits",
      "admin creates",
      "an agent freezes",
      "hub crashes",
      "east DELETE",
    ],
  },
];

test.each(RUNS)(
  "$seeds seeds of $scenario delete nothing by accident, and converge",
  { timeout: 360_000 },
  async ({ scenario, seeds, expected }) => {
    const happened = new Set();
    for (let seed = 1; seed <= seeds; seed++) {
      const trace = await simulate(scenario, seed);
      if (trace.violation) expect.fail(describeFailure(scenario, seed, trace));
      for (const what of trace.kinds) happened.add(what);
    }
    expect(expected.filter((what) => !happened.has(what))).toEqual([]);
  },
);

test.each(RUNS)("a seed of $scenario gives the same trace whatever ran before it", async ({ scenario }) => {
  const traces = [];
  for (const seed of [1, 2, 3, 3, 2, 1]) traces.push((await simulate(scenario, seed)).lines);
  expect(traces.slice(3).reverse()).toEqual(traces.slice(0, 3));
  expect(traces[0]).not.toEqual(traces[1]);
});
