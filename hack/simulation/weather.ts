import type { Process } from "./process.ts";
import type { Random } from "./random.ts";
import { Trace } from "./trace.ts";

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

const CALM: Weather = { apiDelayMs: 5, watchDelayMs: 5, wireDelayMs: 5, wireRoom: 16, apiFailure: 0 };

function randomWeather(random: Random): Weather {
  return {
    apiDelayMs: random.pick([5, 50, 500]),
    watchDelayMs: random.pick([5, 200, 3_000]),
    wireDelayMs: random.pick([5, 200, 2_000]),
    wireRoom: random.pick([1, 2, 16]),
    apiFailure: random.pick([0, 0, 0.03, 0.15]),
  };
}

/** What every part of one run shares. Each scenario's World builds on it. */
export abstract class Surroundings {
  readonly random: Random;
  readonly trace: Trace;
  weather = CALM;
  /** The hub and the agents. */
  abstract readonly processes: readonly Process[];

  constructor(random: Random, trace = new Trace()) {
    this.random = random;
    this.trace = trace;
  }

  changeWeather(): void {
    this.weather = randomWeather(this.random);
  }

  /** Ends bad weather, and calls off the crashes that are still to come. */
  calm(): void {
    this.trace.note("faults stop");
    this.weather = CALM;
    for (const each of this.processes) each.crashInSteps(Number.POSITIVE_INFINITY);
  }
}
