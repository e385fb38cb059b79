import { ScriptFailure } from "./sandbox.ts";

/** The time that slow calls of one script may take in each period: for one namespace's objects, and for all. */
export const BUDGET = { periodMs: 10_000, namespaceMs: 500, totalMs: 1_000 };
/** An ordinary call takes a millisecond or two, and is not counted. */
const SLOW_MS = 20;

export interface Clocks {
  wallMs(): number;
  /** The processor time of this thread. It stands still while a busy machine keeps the process waiting. */
  cpuMs(): number;
}

const REAL_CLOCKS: Clocks = {
  wallMs: () => performance.now(),
  cpuMs() {
    const { user, system } = process.threadCpuUsage();
    return (user + system) / 1_000;
  },
};

/**
 * Scripts run on the thread that also serves the streams and renews the Lease. The limits bound one call, and this
 * bounds their sum, so that a script that loops over a thousand workloads costs no more than it does over a few.
 */
export class Breaker {
  readonly #clocks: Clocks;
  readonly #spentMs = new Map<string, number>();
  #totalMs = 0;
  #periodEndsMs = 0;
  #lastOverrun: ScriptFailure | undefined;

  constructor(clocks: Clocks = REAL_CLOCKS) {
    this.#clocks = clocks;
  }

  /** Makes the call, or fails at once if the time for this namespace's objects is used up. */
  run<T>(namespace: string, call: () => T | ScriptFailure): T | ScriptFailure | Resting {
    const { wallMs, cpuMs } = this.#clocks;
    const startedMs = wallMs();
    if (startedMs >= this.#periodEndsMs) {
      this.#spentMs.clear();
      this.#totalMs = 0;
      this.#periodEndsMs = startedMs + BUDGET.periodMs;
    }
    const spentMs = this.#spentMs.get(namespace) ?? 0;
    if (spentMs >= BUDGET.namespaceMs || this.#totalMs >= BUDGET.totalMs) return new Resting(this.#lastOverrun);

    const cpuBeforeMs = cpuMs();
    const outcome = call();
    const hasOverrun = outcome instanceof ScriptFailure && outcome.limit !== undefined;
    const tookMs = hasOverrun ? wallMs() - startedMs : cpuMs() - cpuBeforeMs;
    if (hasOverrun) this.#lastOverrun = outcome;
    if (hasOverrun || tookMs >= SLOW_MS) {
      const chargeMs = Math.max(tookMs, SLOW_MS);
      this.#spentMs.set(namespace, spentMs + chargeMs);
      this.#totalMs += chargeMs;
    }
    return outcome;
  }
}

/** The script was not run. The same question may well have an answer in the next period. */
export class Resting extends ScriptFailure {
  constructor(last: ScriptFailure | undefined) {
    super(`not run for a few seconds, because ${last?.message ?? "the script was slow"} on other calls`, last?.line);
  }
}
