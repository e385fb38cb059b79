import { type Backoff, backoffMs } from "../../kube/timing.ts";
import type { Failure } from "./failure.ts";

/** So many repairs in a row are made at once. No person keeps it up for that long. */
export const FREE_REPAIRS = 75;
/** A repair that stands for this long ends the row. */
export const QUIET_MS = 10_000;
const HOLD: Backoff = { baseMs: 5_000, maxMs: 300_000 };
const MAX_REMEMBERED = 10_000;

interface Row {
  readonly repairs: number;
  readonly repairedAtMs: number;
  /** The last repair did not stand. */
  undone: boolean;
}

function contested(notBeforeMs: number): Failure {
  const message =
    "something in the cluster keeps undoing our repairs, so they are made ever more rarely; " +
    "stop it, or remove the field that it changes from the manifest";
  return { reason: "Contested", message, retry: false, notBeforeMs };
}

/** Notices when another controller undoes every repair of an object, and spaces the repairs out. */
export class Fights {
  readonly #rows = new Map<string, Row>();

  /** The object has drifted. Returns a failure while its repair has to wait. */
  drifted(key: string, nowMs: number = Date.now()): Failure | undefined {
    const row = this.#current(key, nowMs);
    if (!row) return undefined;
    row.undone = true;
    const dueMs = row.repairedAtMs + backoffMs(HOLD, row.repairs - FREE_REPAIRS + 1);
    return row.repairs >= FREE_REPAIRS && nowMs < dueMs ? contested(dueMs) : undefined;
  }

  repaired(key: string, nowMs: number = Date.now()): void {
    const repairs = (this.#current(key, nowMs)?.repairs ?? 0) + 1;
    if (this.#rows.size >= MAX_REMEMBERED) this.#rows.clear();
    this.#rows.set(key, { repairs, repairedAtMs: nowMs, undone: false });
  }

  /** The object is as it should be. A fight is still reported until that has lasted, so the condition does not flap. */
  converged(key: string, nowMs: number = Date.now()): Failure | undefined {
    const row = this.#rows.get(key);
    if (row) row.undone = false;
    const repairs = this.#current(key, nowMs)?.repairs ?? 0;
    return row && repairs > FREE_REPAIRS ? contested(row.repairedAtMs + QUIET_MS) : undefined;
  }

  forget(key: string): void {
    this.#rows.delete(key);
  }

  #current(key: string, nowMs: number): Row | undefined {
    const row = this.#rows.get(key);
    if (row && (row.undone || nowMs < row.repairedAtMs + QUIET_MS)) return row;
    this.#rows.delete(key);
    return undefined;
  }
}
