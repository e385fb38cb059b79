import { afterEach, expect, test, vi } from "vitest";
import { HANDOVER } from "../timings.ts";
import { handOver, MOVING_AT_ONCE } from "./handover.ts";

afterEach(() => vi.useRealTimers());

/** `takesMs` says how long each agent needs to be claimed elsewhere. */
async function run(agents: number, takesMs: (index: number) => number) {
  vi.useFakeTimers();
  const startedMs = performance.now();
  const served = new Set(Array.from({ length: agents }, (_, index) => String(index)));
  const dueMs = new Map<string, number>();
  const hasMoved = (cluster: string) => performance.now() >= (dueMs.get(cluster) ?? Number.POSITIVE_INFINITY);
  let mostMoving = 0;
  const sendAway = (cluster: string) => {
    served.delete(cluster);
    dueMs.set(cluster, performance.now() + takesMs(Number(cluster)));
    mostMoving = Math.max(mostMoving, [...dueMs.keys()].filter((each) => !hasMoved(each)).length);
  };
  const done = handOver({ served: () => [...served], sendAway, hasMoved }, new AbortController().signal);
  await vi.runAllTimersAsync();
  return { moved: await done, left: served.size, mostMoving, tookMs: performance.now() - startedMs };
}

test("a small fleet is not waited for", async () => {
  expect(await run(MOVING_AT_ONCE, () => 100)).toEqual({ moved: 0, left: MOVING_AT_ONCE, mostMoving: 0, tookMs: 0 });
});

test("a large fleet moves a few at a time", async () => {
  const { moved, left, mostMoving } = await run(1_000, (index) => 100 + (index % 7) * 100);
  expect(mostMoving).toBe(MOVING_AT_ONCE);
  expect(left).toBeLessThanOrEqual(MOVING_AT_ONCE);
  expect(moved).toBeGreaterThanOrEqual(1_000 - MOVING_AT_ONCE);
});

test("with no other replica, only the first few are sent away before the stop", async () => {
  expect(await run(1_000, () => Number.POSITIVE_INFINITY)).toMatchObject({
    left: 1_000 - MOVING_AT_ONCE,
    tookMs: HANDOVER.patienceMs,
  });
});

test("agents that never arrive do not hold up the rest", async () => {
  const { left } = await run(1_000, (index) => (index % 10 === 0 ? Number.POSITIVE_INFINITY : 200));
  expect(left).toBeLessThanOrEqual(MOVING_AT_ONCE);
});

test("a slow handover ends at its limit", async () => {
  const { left, tookMs } = await run(1_000, () => 4_000);
  expect([left > MOVING_AT_ONCE, tookMs]).toEqual([true, HANDOVER.limitMs]);
});
