import { setImmediate as turn } from "node:timers/promises";
import { install } from "@sinonjs/fake-timers";
import type { Random } from "./random.ts";

export const START_MS = Date.UTC(2030, 0, 1);

/** Runs every timer that falls due in this time, each once all promises have got as far as they can. */
export type Advance = (ms: number) => Promise<void>;

/** Replaces the process's clocks, timers and `Math.random` while `run` lasts, so only one may run at a time. */
export async function onVirtualTime<T>(random: Random, run: (advance: Advance) => Promise<T>): Promise<T> {
  const clock = install({ now: START_MS, toFake: ["setTimeout", "clearTimeout", "Date", "performance"] });
  const realRandom = Math.random;
  Math.random = () => random.next();
  try {
    return await run(async (ms) => {
      const alarm = { rang: false };
      setTimeout(() => Object.assign(alarm, { rang: true }), ms);
      for (await turn(); !alarm.rang; await turn()) clock.next();
    });
  } finally {
    Math.random = realRandom;
    clock.uninstall();
  }
}
