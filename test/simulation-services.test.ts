import { expect, test } from "vitest";
import { describeFailure, simulate } from "../hack/simulation/simulate.ts";

const SEEDS = 8;
/** A run in which one of these never happened would prove less than it seems to. */
const EXPECTED = [
  ...["ServiceExport", "ServiceImport", "MultiClusterService"].map((kind) => `admin deletes a ${kind}`),
  ...["web", "derived-web", "derived-local"].map((name) => `endpoints reach ${name}`),
  "a Service is removed",
  "hub crashes",
];

test(`in ${SEEDS} seeds, shared Services get the right endpoints, and none is removed while it is wanted`, {
  timeout: 180_000,
}, async () => {
  const happened = new Set();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const trace = await simulate("services", seed);
    if (trace.violation) expect.fail(describeFailure("services", seed, trace));
    for (const what of trace.kinds) happened.add(what);
  }
  expect(EXPECTED.filter((what) => !happened.has(what))).toEqual([]);
});
