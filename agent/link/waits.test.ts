import { expect, test } from "vitest";
import { dialWaits } from "./waits.ts";

test.each([
  { name: "a first dial soon turns to another replica", timeoutSeconds: 5, attempt: 1, seconds: [4, 4] },
  { name: "both waits grow with each failure", timeoutSeconds: 5, attempt: 5, seconds: [10, 10] },
  { name: "a place in the hub's queue is kept for longer", timeoutSeconds: 5, attempt: 20, seconds: [15, 40] },
  { name: "neither grows for good", timeoutSeconds: 5, attempt: 1_000, seconds: [15, 60] },
  { name: "a slow link gets its timeout at once", timeoutSeconds: 30, attempt: 1, seconds: [30, 30] },
  { name: "a very long timeout counts as a minute", timeoutSeconds: 600, attempt: 1, seconds: [60, 60] },
])("$name", ({ timeoutSeconds, attempt, seconds }) => {
  const { connectMs, answerMs } = dialWaits({ heartbeatSeconds: 2, timeoutSeconds }, attempt);
  expect([connectMs / 1_000, answerMs / 1_000]).toEqual(seconds);
});
