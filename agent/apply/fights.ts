import { backoffMs } from "../../kube/meta/timing.ts";
import { lruCache } from "../../kube/runtime/cache.ts";
import { FAST_FIGHT_QUIET_MS, FIGHT_BACKOFF, SLOW_FIGHT_QUIET_MS } from "../timings.ts";
import type { Failure } from "./failure.ts";

/** So many repairs in a row are made at once. No person keeps it up for that long. */
export const FREE_REPAIRS = 75;
/** So many repairs, each at least FAST_FIGHT_QUIET_MS after the last, are a slow fight. It is only reported. */
const SLOW_ROUNDS = 5;
const MAX_REMEMBERED = 10_000;

/** The repairs of one object, for as long as none stands for FAST_FIGHT_QUIET_MS. */
interface Streak {
  readonly repairs: number;
  readonly repairedAtMs: number;
  /** The last repair did not stand. */
  undone: boolean;
}

/** The repairs of one object, for as long as none stands for SLOW_FIGHT_QUIET_MS. */
interface Rounds {
  readonly count: number;
  readonly countedAtMs: number;
  readonly repairedAtMs: number;
}

function contested(managers: readonly string[] | undefined, notBeforeMs: number): Failure {
  const message =
    `${managers?.join(" or ") || "something in the cluster"} keeps undoing our repairs; ` +
    "stop it, or remove the field that it changes from the manifest";
  return { reason: "Contested", message, retry: false, notBeforeMs };
}

/** Notices when another controller undoes every repair of an object, and spaces the repairs out. */
export class Fights {
  readonly #streaks = lruCache<Streak>(MAX_REMEMBERED);
  readonly #rounds = lruCache<Rounds>(MAX_REMEMBERED);
  readonly #managers = lruCache<readonly string[]>(MAX_REMEMBERED);

  /** Whether the object's next repair may be reported, while the other writer is still unknown. */
  needsManagers(key: string, nowMs: number = Date.now()): boolean {
    if (this.#managers.has(key)) return false;
    const rounds = this.#currentRounds(key, nowMs)?.count ?? 0;
    return rounds >= SLOW_ROUNDS - 1 || (this.#streaks.get(key)?.repairs ?? 0) >= FREE_REPAIRS;
  }

  blame(key: string, managers: readonly string[]): void {
    this.#managers.set(key, managers);
  }

  /** The object has drifted. Returns a failure while its repair has to wait. */
  drifted(key: string, nowMs: number = Date.now()): Failure | undefined {
    const streak = this.#current(key, nowMs);
    if (!streak) return undefined;
    streak.undone = true;
    const dueMs = streak.repairedAtMs + backoffMs(FIGHT_BACKOFF, streak.repairs - FREE_REPAIRS + 1);
    return streak.repairs >= FREE_REPAIRS && nowMs < dueMs ? contested(this.#managers.get(key), dueMs) : undefined;
  }

  repaired(key: string, nowMs: number = Date.now()): void {
    const repairs = (this.#current(key, nowMs)?.repairs ?? 0) + 1;
    const last = this.#currentRounds(key, nowMs);
    if (!last && repairs === 1) this.#managers.delete(key);
    const round =
      last && nowMs < last.countedAtMs + FAST_FIGHT_QUIET_MS
        ? last
        : { count: (last?.count ?? 0) + 1, countedAtMs: nowMs };
    this.#rounds.set(key, { ...round, repairedAtMs: nowMs });
    this.#streaks.set(key, { repairs, repairedAtMs: nowMs, undone: false });
  }

  /** The object is as it should be. A fight is still reported until that has lasted, so the condition does not flap. */
  converged(key: string, nowMs: number = Date.now()): Failure | undefined {
    const streak = this.#streaks.get(key);
    if (streak) streak.undone = false;
    const repairs = this.#current(key, nowMs)?.repairs ?? 0;
    const managers = this.#managers.get(key);
    if (streak && repairs > FREE_REPAIRS) return contested(managers, streak.repairedAtMs + FAST_FIGHT_QUIET_MS);
    const rounds = this.#currentRounds(key, nowMs);
    return rounds && rounds.count >= SLOW_ROUNDS
      ? contested(managers, rounds.repairedAtMs + SLOW_FIGHT_QUIET_MS)
      : undefined;
  }

  forget(key: string): void {
    for (const map of [this.#streaks, this.#rounds, this.#managers]) map.delete(key);
  }

  #currentRounds(key: string, nowMs: number): Rounds | undefined {
    const rounds = this.#rounds.get(key);
    return rounds && nowMs < rounds.repairedAtMs + SLOW_FIGHT_QUIET_MS ? rounds : undefined;
  }

  #current(key: string, nowMs: number): Streak | undefined {
    const streak = this.#streaks.get(key);
    if (streak && (streak.undone || nowMs < streak.repairedAtMs + FAST_FIGHT_QUIET_MS)) return streak;
    this.#streaks.delete(key);
    return undefined;
  }
}
