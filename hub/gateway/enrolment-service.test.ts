import * as fc from "fast-check";
import { expect, test } from "vitest";
import { EnrolmentLimits } from "./enrolment-service.ts";

test("1,000 agents that retry every few seconds are in within 30 s, beside wrong tokens and a spent one", async () => {
  const limits = new EnrolmentLimits();
  const waits = await fc.sample(fc.integer({ min: 1, max: 500 }), { seed: 1, numRuns: 997 });
  const dueMs = new Map(Array.from({ length: 1_000 }, (_, index) => [`agent-${index}`, 0]));
  let [tries, lookUps] = [0, 0];
  for (let nowMs = 0; nowMs < 30_000; nowMs += 20) {
    for (const id of [undefined, "spent"]) if (!limits.refusalOf(id, nowMs)) lookUps++;
    for (const [id, atMs] of dueMs) {
      if (atMs > nowMs) continue;
      if (limits.refusalOf(id, nowMs)) dueMs.set(id, nowMs + 10 * (waits[tries++ % waits.length] as number));
      else dueMs.delete(id);
    }
  }
  expect(dueMs.size).toBe(0);
  expect(tries).toBeGreaterThan(0);
  expect(lookUps).toBeLessThanOrEqual(20 + 10 + 30 * (5 + 1));
});
