import { expect, test } from "vitest";
import { describeFailure, simulate } from "../hack/simulation/simulate.ts";

const SEEDS = 20;
/** A run in which one of these never happened would prove less than it seems to. */
const EXPECTED = [
  "operator writes a Bundle with a typo",
  "operator writes a Bundle with a broken image",
  "operator deletes a Bundle",
  "operator orphans a Bundle",
  "operator moves",
  "operator confirms",
  "hub crashes",
];

test(`${SEEDS} seeds with Bundles delete nothing by accident, and converge`, { timeout: 180_000 }, async () => {
  const happened = new Set();
  const missing = () => EXPECTED.filter((what) => !happened.has(what));
  // One more request by the hub changes what every seed does, so a rare event may take further seeds.
  for (let seed = 1; seed <= SEEDS || (missing().length > 0 && seed <= 5 * SEEDS); seed++) {
    const trace = await simulate("bundles", seed);
    if (trace.violation) expect.fail(describeFailure("bundles", seed, trace));
    for (const what of trace.kinds) happened.add(what);
  }
  expect(missing()).toEqual([]);
});
