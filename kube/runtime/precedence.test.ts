import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Precedence } from "./precedence.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Each task is given as when it comes, and how long it takes. Resolves with when those that give way began. */
async function startsOf(ahead: number[][], behind: number[][]): Promise<number[]> {
  const precedence = new Precedence({ parallel: 2, patienceMs: 100 });
  const [zeroMs, starts] = [performance.now(), [] as number[]];
  const last = (ms?: number) => new Promise((resolve) => setTimeout(resolve, ms));
  for (const [atMs, ms] of ahead) setTimeout(() => precedence.ahead(() => last(ms)), atMs);
  for (const [atMs, ms] of behind) {
    const task = () => {
      starts.push(performance.now() - zeroMs);
      return last(ms);
    };
    setTimeout(() => precedence.behind(task), atMs);
  }
  await vi.runAllTimersAsync();
  return starts;
}

test.each([
  { name: "starts at once with nothing ahead", ahead: [[0, 5]], behind: [[10, 5]], starts: [10] },
  {
    name: "waits for all that is under way",
    ahead: [
      [0, 50],
      [5, 20],
    ],
    behind: [[10, 5]],
    starts: [50],
  },
  {
    name: "does not wait for what comes later",
    ahead: [
      [0, 50],
      [20, 60],
    ],
    behind: [[10, 5]],
    starts: [50],
  },
  {
    name: "waits for a stuck task only once",
    ahead: [[0, 900]],
    behind: [
      [10, 5],
      [200, 5],
    ],
    starts: [100, 200],
  },
  {
    name: "takes its turn",
    ahead: [],
    behind: [
      [0, 30],
      [0, 40],
      [0, 5],
    ],
    starts: [0, 0, 30],
  },
])("a task that gives way $name", async ({ ahead, behind, starts }) => {
  expect(await startsOf(ahead, behind)).toEqual(starts);
});

test("a task that goes ahead and fails holds nothing up", async () => {
  const precedence = new Precedence({ parallel: 1, patienceMs: 100 });
  const failing = precedence.ahead(() => Promise.reject(new Error("refused")));
  const waiting = precedence.behind(async () => "done");
  await expect(failing).rejects.toThrow("refused");
  expect(await waiting).toBe("done");
});
