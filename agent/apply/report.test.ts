import { expect, test } from "vitest";
import { buildReport, MAX_STATUS_BYTES } from "./report.ts";

const findings = { generation: 4, specBytes: 100, suspended: false, statuses: [], failures: [] };

test("Applied has the first failure's reason and every failure's cause", () => {
  const failures = ["Forbidden", "InvalidManifest"].map((reason, n) => ({ reason, about: `m${n}`, message: "no" }));
  expect(buildReport({ ...findings, failures }).conditions).toMatchObject([
    { type: "Applied", status: "False", reason: "Forbidden", message: "m0: no; m1: no", observedGeneration: 4 },
    { type: "Dispatching", status: "True", observedGeneration: 4 },
  ]);
});

test("statuses come in the manifests' order, and one too large keeps its counters", () => {
  const small = { identifier: { ordinal: 0 }, status: { ready: 1 } };
  const large = { identifier: { ordinal: 1 }, status: { log: "x".repeat(MAX_STATUS_BYTES), ready: 2 } };
  expect(buildReport({ ...findings, statuses: [large, small] }).manifestStatuses).toEqual([
    small,
    { ...large, status: { ready: 2 }, truncated: true },
  ]);
});

test.each([
  { specKiB: 1300, truncated: undefined },
  { specKiB: 1450, truncated: true },
  { specKiB: 2000, truncated: undefined },
])("a status of 100 KiB beside a spec of $specKiB KiB: truncated is $truncated", ({ specKiB, truncated }) => {
  const statuses = [{ identifier: { ordinal: 0 }, status: { log: "x".repeat(100 * 1024) } }];
  expect(buildReport({ ...findings, specBytes: specKiB * 1024, statuses }).manifestStatuses[0].truncated).toBe(
    truncated,
  );
});

test("a Bundle's Applied names its first few failures, ahead of what only waits", () => {
  const waiting = { reason: "WaitingForHook", about: "hook", message: "wait", isWaiting: true };
  const bad = [1, 2, 3, 4, 5].map((n) => ({ reason: "Forbidden", about: `m${n}`, message: "no" }));
  const appliedAfter = (failures) => buildReport({ ...findings, tally: {}, failures }).conditions[0];
  expect(appliedAfter([waiting])).toMatchObject({ status: "Unknown", reason: "WaitingForHook" });
  expect(appliedAfter([waiting, ...bad])).toMatchObject({
    status: "False",
    reason: "Forbidden",
    message: "m1: no; m2: no; m3: no; m4: no; and 2 more",
  });
});
