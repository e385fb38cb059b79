import { expect, test } from "vitest";
import { writeDelayMs } from "./write-priority.ts";

const calm = { isBurst: false, quietMs: 60_000 };
const burst = { isBurst: true, quietMs: 100 };
const batch = { priority: "batch", deadlineMs: 200 } as const;
const low = { priority: "low", deadlineMs: 600_000 } as const;
const idle = { priority: "idle", deadlineMs: 600_000 } as const;

test.each([
  ["an urgent write never waits", { priority: "urgent" }, 0, burst, 0],
  ["nor does a normal one", { priority: "normal" }, 0, burst, 0],
  ["a batch waits for its deadline", batch, 50, calm, 150],
  ["and no longer in a burst", batch, 200, burst, 0],
  ["a lone answer waits a moment", low, 0, calm, 60],
  ["an answer waits for a burst", low, 5_000, burst, "after the burst"],
  ["and goes when that is over", low, 5_000, calm, 0],
  ["or at its deadline", low, 600_000, burst, 0],
  ["a binding waits a second for missing answers", idle, 0, calm, 1_000],
  ["and then goes without them", idle, 1_000, calm, 0],
  ["each stored answer starts that second anew", idle, 1_000, burst, 900],
  ["a long wait is looked at rarely", idle, 100_000, burst, 50_000],
  ["but at its deadline", idle, 590_000, burst, 10_000],
  ["when it goes", idle, 600_000, burst, 0],
] as const)("%s", (_, request, waitedMs, load, expected) => {
  expect(writeDelayMs(request, waitedMs, load)).toBe(expected);
});
