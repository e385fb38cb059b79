import { expect, test } from "vitest";
import { describeFailure, simulate } from "../hack/simulation/simulate.ts";

const SEEDS = 15;
/** A run in which one of these never happened would prove less than it seems to. */
const EXPECTED = ["a workload waits", "someone deletes", "operator confirms", "hub crashes"];

test(`in ${SEEDS} seeds, no order of events exceeds a quota or leaves its room unused`, {
  timeout: 180_000,
}, async () => {
  const happened = new Set();
  const missing = () => EXPECTED.filter((what) => !happened.has(what));
  // One more request by the hub changes what every seed does, so a rare event may take further seeds.
  for (let seed = 1; seed <= SEEDS || (missing().length > 0 && seed <= 5 * SEEDS); seed++) {
    const trace = await simulate("quota", seed);
    if (trace.violation) expect.fail(describeFailure("quota", seed, trace));
    for (const what of trace.kinds) happened.add(what);
  }
  expect(missing()).toEqual([]);
});
