import { expect, test } from "vitest";
import { describeFailure, simulate } from "../hack/simulation/simulate.ts";

const SEEDS = 12;
/** A run in which one of these never happened would prove less than it seems to. */
const EXPECTED = ["stuck replicas leave", "some fit nowhere", "hub crashes"];

test(`in ${SEEDS} seeds, stuck replicas come to rest where they fit, and no running one is ended`, {
  timeout: 180_000,
}, async () => {
  const happened = new Set();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const trace = await simulate("stuck", seed);
    if (trace.violation) expect.fail(describeFailure("stuck", seed, trace));
    for (const what of trace.kinds) happened.add(what);
  }
  expect(EXPECTED.filter((what) => !happened.has(what))).toEqual([]);
});
