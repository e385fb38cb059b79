import type { Random } from "./random.ts";
import type { Trace } from "./trace.ts";
import type { Advance } from "./virtual-time.ts";
import type { Surroundings } from "./weather.ts";

/** What the runs of all scenarios have in common. */

type Phase<W> = (world: W, advance: Advance) => Promise<void>;

/** Longer than any backoff, so that so much silence means that nothing is pending. */
const SETTLED_MS = 20_000;
const MAX_SETTLING_MS = 300_000;
/** Longer than every periodic task. */
const QUIET_MS = 65_000;

/**
 * The actions to pick from, each as many times as its weight. A run goes without some of the `optional` ones, so that
 * the others get far enough to matter.
 */
export function weighted<A>(random: Random, always: readonly [number, A][], optional: readonly [number, A][]): A[] {
  const chosen = [...always, ...optional.filter(() => random.chance(0.6))];
  return chosen.flatMap(([weight, action]) => Array<A>(weight).fill(action));
}

/** Plays a phase, stops the world's processes however that ends, and gives the trace. */
export async function play<W extends Surroundings>(world: W, advance: Advance, phase: Phase<W>): Promise<Trace> {
  try {
    await phase(world, advance);
    return world.trace;
  } finally {
    for (const each of world.processes) each.stop();
    await advance(0);
  }
}

/** Waits until nothing has happened for `silenceMs`. By default, every write and message of the product's counts. */
export async function settle(
  trace: Trace,
  advance: Advance,
  silenceMs: number = SETTLED_MS,
  lastMs: () => number = () => trace.activeAtMs,
): Promise<void> {
  const deadlineMs = Date.now() + MAX_SETTLING_MS;
  for (let waitMs = silenceMs; waitMs > 0 && !trace.violation; waitMs = lastMs() + silenceMs - Date.now()) {
    if (Date.now() > deadlineMs) trace.violate("hub and agents never stop writing or sending");
    await advance(waitMs);
  }
}

export async function expectQuiet(trace: Trace, advance: Advance): Promise<void> {
  const { activeAtMs } = trace;
  await advance(Math.max(0, activeAtMs + QUIET_MS - Date.now()));
  if (trace.activeAtMs !== activeAtMs) trace.violate("something was written or sent after convergence");
}
