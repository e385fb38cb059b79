import { expect, test } from "vitest";
import { Breaker, BUDGET, Resting } from "./breaker.ts";
import { ScriptFailure } from "./sandbox.ts";

function rig() {
  const clock = { ms: 0, isRunning: true, cpuMs: 0 };
  const breaker = new Breaker({ wallMs: () => clock.ms, cpuMs: () => clock.cpuMs });
  const call = (namespace: string, ms: number, outcome: unknown = "answer") =>
    breaker.run(namespace, () => {
      clock.ms += ms;
      if (clock.isRunning) clock.cpuMs += ms;
      return outcome;
    });
  return { clock, call };
}
const looped = new ScriptFailure("the script ran too long", 7, "instructions");

test("a script that loops over 1,000 workloads takes only its budget, and is tried again later", () => {
  const { clock, call } = rig();
  const outcomes = Array.from({ length: 1_000 }, (_, at) => call(`team-${at}`, 100, looped));
  expect(clock.ms).toBe(BUDGET.totalMs);
  expect(outcomes.at(-1)).toBeInstanceOf(Resting);
  expect(outcomes.at(-1)).toMatchObject({ line: 7, message: expect.stringContaining("ran too long") });
  clock.ms = BUDGET.periodMs;
  expect(call("team-0", 1)).toBe("answer");
});

test("one namespace's objects do not use up the time of others", () => {
  const { call } = rig();
  for (let at = 0; at < 1_000; at++) call("noisy", 100, looped);
  expect(call("noisy", 1)).toBeInstanceOf(Resting);
  expect(call("quiet", 1)).toBe("answer");
});

test("a script is not blamed for time in which the process did not run", () => {
  const { clock, call } = rig();
  clock.isRunning = false;
  for (let at = 0; at < 20; at++) expect(call("shop", 100)).toBe("answer");
});

test("slow answers count, and quick answers and errors do not", () => {
  const { call } = rig();
  for (let at = 0; at < 1_000; at++) call("shop", 2, at % 2 ? "answer" : new ScriptFailure("nil"));
  expect(call("shop", BUDGET.namespaceMs)).toBe("answer");
  expect(call("shop", 1)).toBeInstanceOf(Resting);
});
