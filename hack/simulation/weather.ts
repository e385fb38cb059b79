import type { Random } from "./random.ts";
import type { Trace } from "./trace.ts";

/** How badly the network and the API servers behave. */
export interface Weather {
  readonly apiDelayMs: number;
  readonly watchDelayMs: number;
  readonly wireDelayMs: number;
  /** How many messages may be on their way before the stream is full. */
  readonly wireRoom: number;
  /** The chance that a call fails before it takes effect. The chance that it fails afterwards is the same. */
  readonly apiFailure: number;
}

export const CALM: Weather = { apiDelayMs: 5, watchDelayMs: 5, wireDelayMs: 5, wireRoom: 16, apiFailure: 0 };

export function randomWeather(random: Random): Weather {
  return {
    apiDelayMs: random.pick([5, 50, 500]),
    watchDelayMs: random.pick([5, 200, 3_000]),
    wireDelayMs: random.pick([5, 200, 2_000]),
    wireRoom: random.pick([1, 2, 16]),
    apiFailure: random.pick([0, 0, 0.03, 0.15]),
  };
}

/** What every part of one run shares. */
export interface Surroundings {
  readonly random: Random;
  readonly trace: Trace;
  weather: Weather;
}
