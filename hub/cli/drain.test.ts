import { expect, test } from "vitest";
import { MAX_WITHDRAWAL_TASKS, WITHDRAWAL } from "../model/binding.ts";
import { drainState } from "./drain.ts";

test.each([
  ["a listed copy", 1, "old-0", true],
  ["no copy", MAX_WITHDRAWAL_TASKS - 1, "other", false],
  ["a copy that a full list may have left out", MAX_WITHDRAWAL_TASKS, "other", true],
])("whether a drain waits for %s", (_name, length, cluster, waits) => {
  const gracefulEvictionTasks = Array.from({ length }, (_, at) => ({ fromCluster: `old-${at}`, producer: WITHDRAWAL }));
  const binding = { metadata: {}, spec: { clusters: [{ name: "new" }], gracefulEvictionTasks } };
  expect(drainState(binding, cluster)?.stays === false).toBe(waits);
});
