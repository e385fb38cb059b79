import { afterEach, expect, test, vi } from "vitest";
import { RightOfWay } from "./right-of-way.ts";

afterEach(() => vi.useRealTimers());

test("answers trickle during a burst, changes first, and all follow once nothing moves", () => {
  vi.useFakeTimers();
  const released: string[] = [];
  let unanswered = 3;
  const way = new RightOfWay({ isDelivering: () => false, unanswered: () => unanswered }, (key) => released.push(key));
  way.moved();
  expect(way.holds("lone", true)).toBe(false);

  unanswered = 500;
  expect([way.holds("a", true), way.holds("b", true), way.holds("edit", false)]).toEqual([true, true, true]);
  vi.advanceTimersToNextTimer();
  expect(released).toEqual(["edit"]);
  vi.advanceTimersByTime(2_000);
  expect(released).toEqual(["edit", "a", "b"]);
  expect(way.holds("later", true)).toBe(false);
});
