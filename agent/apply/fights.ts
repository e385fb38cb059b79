import { type Backoff, backoffMs } from "../../kube/meta/timing.ts";
import { lruCache } from "../../kube/runtime/cache.ts";
import type { Failure } from "./failure.ts";

/** So many repairs in a row are made at once. No person keeps it up for that long. */
export const FREE_REPAIRS = 75;
/** A repair that stands for this long ends the row. */
export const QUIET_MS = 10_000;
/** A slow fight has so many repairs that lie at least QUIET_MS apart. Its repairs are reported, but not slowed. */
const SLOW_ROUNDS = 5;
/** A repair that stands for this long ends a slow fight. */
export const PEACE_MS = 60_000;
const HOLD: Backoff = { baseMs: 5_000, maxMs: 300_000 };
const MAX_REMEMBERED = 10_000;

interface Row {
  readonly repairs: number;
  readonly repairedAtMs: number;
  /** The last repair did not stand. */
  undone: boolean;
}

/** The repairs of one object, for as long as none stands for PEACE_MS. */
interface Rounds {
  readonly count: number;
  readonly countedAtMs: number;
  readonly repairedAtMs: number;
}

function contested(rivals: readonly string[] | undefined, notBeforeMs: number): Failure {
  const message =
    `${rivals?.join(" or ") || "something in the cluster"} keeps undoing our repairs; ` +
    "stop it, or remove the field that it changes from the manifest";
  return { reason: "Contested", message, retry: false, notBeforeMs };
}

/** Notices when another controller undoes every repair of an object, and spaces the repairs out. */
export class Fights {
  readonly #rows = lruCache<Row>(MAX_REMEMBERED);
  readonly #rounds = lruCache<Rounds>(MAX_REMEMBERED);
  readonly #rivals = lruCache<readonly string[]>(MAX_REMEMBERED);

  /** Whether the object's next repair may be reported, while the other writer is still unknown. */
  needsRivals(key: string, nowMs: number = Date.now()): boolean {
    if (this.#rivals.has(key)) return false;
    const rounds = this.#currentRounds(key, nowMs)?.count ?? 0;
    return rounds >= SLOW_ROUNDS - 1 || (this.#rows.get(key)?.repairs ?? 0) >= FREE_REPAIRS;
  }

  blame(key: string, rivals: readonly string[]): void {
    this.#rivals.set(key, rivals);
  }

  /** The object has drifted. Returns a failure while its repair has to wait. */
  drifted(key: string, nowMs: number = Date.now()): Failure | undefined {
    const row = this.#current(key, nowMs);
    if (!row) return undefined;
    row.undone = true;
    const dueMs = row.repairedAtMs + backoffMs(HOLD, row.repairs - FREE_REPAIRS + 1);
    return row.repairs >= FREE_REPAIRS && nowMs < dueMs ? contested(this.#rivals.get(key), dueMs) : undefined;
  }

  repaired(key: string, nowMs: number = Date.now()): void {
    const repairs = (this.#current(key, nowMs)?.repairs ?? 0) + 1;
    const last = this.#currentRounds(key, nowMs);
    if (!last && repairs === 1) this.#rivals.delete(key);
    const round =
      last && nowMs < last.countedAtMs + QUIET_MS ? last : { count: (last?.count ?? 0) + 1, countedAtMs: nowMs };
    this.#rounds.set(key, { ...round, repairedAtMs: nowMs });
    this.#rows.set(key, { repairs, repairedAtMs: nowMs, undone: false });
  }

  /** The object is as it should be. A fight is still reported until that has lasted, so the condition does not flap. */
  converged(key: string, nowMs: number = Date.now()): Failure | undefined {
    const row = this.#rows.get(key);
    if (row) row.undone = false;
    const repairs = this.#current(key, nowMs)?.repairs ?? 0;
    const rivals = this.#rivals.get(key);
    if (row && repairs > FREE_REPAIRS) return contested(rivals, row.repairedAtMs + QUIET_MS);
    const rounds = this.#currentRounds(key, nowMs);
    return rounds && rounds.count >= SLOW_ROUNDS ? contested(rivals, rounds.repairedAtMs + PEACE_MS) : undefined;
  }

  forget(key: string): void {
    for (const map of [this.#rows, this.#rounds, this.#rivals]) map.delete(key);
  }

  #currentRounds(key: string, nowMs: number): Rounds | undefined {
    const rounds = this.#rounds.get(key);
    return rounds && nowMs < rounds.repairedAtMs + PEACE_MS ? rounds : undefined;
  }

  #current(key: string, nowMs: number): Row | undefined {
    const row = this.#rows.get(key);
    if (row && (row.undone || nowMs < row.repairedAtMs + QUIET_MS)) return row;
    this.#rows.delete(key);
    return undefined;
  }
}
