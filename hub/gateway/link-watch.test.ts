import { expect, test } from "vitest";
import { completeTimings } from "../../kube/api/link-timings.ts";
import { graceMs } from "./link-watch.ts";

test.each([
  [undefined, 2, 5],
  [{ heartbeatSeconds: 0, timeoutSeconds: 0 }, 2, 5],
  [{ heartbeatSeconds: 1 }, 1, 3],
  [{ heartbeatSeconds: 60 }, 60, 150],
  [{ timeoutSeconds: 30 }, 2, 30],
  [{ heartbeatSeconds: 10, timeoutSeconds: 1 }, 10, 20],
  [{ heartbeatSeconds: 2 ** 31, timeoutSeconds: 2 ** 31 }, 300, 900],
])("the timings %j are completed", (given, heartbeatSeconds, timeoutSeconds) => {
  expect(completeTimings(given)).toEqual({ heartbeatSeconds, timeoutSeconds });
});

test.each([
  ["closed", 5, { timedOut: false, roundTripMs: 1 }, 2_000],
  ["silent", 5, { timedOut: true, roundTripMs: 1 }, 0],
  ["closed, far away", 5, { timedOut: false, roundTripMs: 650 }, 7_000],
  ["silent, with an absurd delay", 5, { timedOut: true, roundTripMs: 1e6 }, 20_000],
  ["closed, with a long timeout", 150, { timedOut: false }, 147_000],
  ["silent for a long timeout", 150, { timedOut: true }, 0],
])("the grace of a stream that was %s", (_name, timeoutSeconds, ending, expected) => {
  expect(graceMs({ heartbeatSeconds: 2, timeoutSeconds }, ending)).toBe(expected);
});
