import { expect, test } from "vitest";
import { CauseEvents } from "./cause-events.ts";

const crash = (...clusters) => [
  { reason: "CrashLoop", message: "code 1", count: 1, clusters, clusterCount: clusters.length },
];

test("a cause gets one event while it spreads or comes and goes, and another when it returns much later", () => {
  const events = new CauseEvents();
  const note = { type: "Warning", reason: "CrashLoop", message: "a: CrashLoop: code 1 (1 pod)" };
  expect(events.notesFor("uid", 0, undefined, crash("a"))).toEqual([note]);
  expect(events.notesFor("uid", 1_000, crash("a"), crash("a", "b"))).toEqual([]);
  expect(events.notesFor("uid", 900_000, crash("a", "b"), undefined)).toEqual([]);
  expect(events.notesFor("uid", 910_000, undefined, crash("a"))).toEqual([]);
  expect(events.notesFor("uid", 920_000, crash("a"), undefined)).toEqual([]);
  expect(events.notesFor("uid", 2_000_000, undefined, crash("a"))).toEqual([note]);
});
