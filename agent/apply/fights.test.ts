import { expect, test } from "vitest";
import { FAST_FIGHT_QUIET_MS, SLOW_FIGHT_QUIET_MS } from "../timings.ts";
import { Fights, FREE_REPAIRS } from "./fights.ts";

/** Drifts an object every `gapMs`, and returns the times of its repairs. */
function play(fights, { fromMs = 0, gapMs, times }) {
  const repairsMs = [];
  for (let nowMs = fromMs; nowMs < fromMs + gapMs * times; nowMs += gapMs) {
    if (fights.drifted("web", nowMs)) continue;
    fights.repaired("web", nowMs);
    repairsMs.push(nowMs);
  }
  return repairsMs;
}

test("rounds of 60 edits are each repaired at once", () => {
  const fights = new Fights();
  expect(play(fights, { gapMs: 400, times: 60 })).toHaveLength(60);
  expect(fights.converged("web", 24_000)).toBeUndefined();
  expect(play(fights, { fromMs: 24_000 + FAST_FIGHT_QUIET_MS, gapMs: 400, times: 60 })).toHaveLength(60);
});

test("an autoscaler's edit every 15 s is repaired each time, and reported with its name until it stops", () => {
  const fights = new Fights();
  expect(play(fights, { gapMs: 15_000, times: 4 })).toHaveLength(4);
  expect([fights.converged("web", 45_001), fights.needsManagers("web", 60_000)]).toEqual([undefined, true]);
  fights.blame("web", ["autoscaler"]);
  expect(play(fights, { fromMs: 60_000, gapMs: 15_000, times: 5 })).toHaveLength(5);
  expect(fights.converged("web", 134_000)?.message).toMatch(/^autoscaler keeps undoing/);
  expect(fights.converged("web", 120_000 + SLOW_FIGHT_QUIET_MS)).toBeUndefined();
});

test("an endless fight slows to one repair in five minutes", () => {
  const late = play(new Fights(), { gapMs: 200, times: 5_000 }).slice(FREE_REPAIRS - 1);
  expect(late.slice(1).map((atMs, index) => (atMs - late[index]) / 1000)).toEqual([5, 10, 20, 40, 80, 160, 300, 300]);
});

test("a fight is reported until a repair has stood, and is then forgotten", () => {
  const fights = new Fights();
  const lastMs = play(fights, { gapMs: 200, times: 100 }).at(-1);
  expect(fights.converged("web", lastMs + 1)).toMatchObject({
    reason: "Contested",
    notBeforeMs: lastMs + FAST_FIGHT_QUIET_MS,
  });
  expect(fights.converged("web", lastMs + FAST_FIGHT_QUIET_MS)).toBeUndefined();
  expect(play(fights, { fromMs: lastMs + FAST_FIGHT_QUIET_MS, gapMs: 200, times: 60 })).toHaveLength(60);
});
