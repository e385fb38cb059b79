import type { PodSet } from "../../kube/kinds/pod-sets.ts";
import type { Unit } from "../model/estimate.ts";
import { healthOf, statusIn, type WorkEntry } from "../model/work.ts";
import { ESTIMATES } from "../timings.ts";

/** Units that a plan has just added to a cluster, and that the member may not show yet. */
export interface Arrival {
  readonly identity: string;
  readonly unit: Unit;
  /** The cluster's share before and after. */
  readonly from: number;
  readonly to: number;
  /** The Work's generation before. 0 where there was none. */
  readonly generation: number;
  /** The cluster's sums at that time, as text. */
  readonly summary: string;
  /** Arrivals are numbered as they are made. */
  readonly number: number;
  readonly atMs: number;
}

/** How many of the units have no pods yet, as far as the Work's status tells. */
export function outstanding({ identity, unit, from, to, generation }: Arrival, work: WorkEntry | undefined): number {
  if (!work || (work.metadata.generation ?? 0) <= generation) return to - from;
  if (healthOf(work) === "Healthy") return 0;
  const status = statusIn(work, identity)?.status;
  const made = unit.isWhole ? 0 : Number(status?.replicas ?? status?.active) || 0;
  return Math.max(0, to - Math.max(from, made));
}

/** The pods of these arrivals, with those that are alike in one set. */
export function podsOf(arrivals: readonly Arrival[], unitsOf: (arrival: Arrival) => number): PodSet[] {
  return [...Map.groupBy(arrivals, ({ unit }) => unit.key).values()].flatMap((alike) => {
    const units = alike.reduce((total, each) => total + unitsOf(each), 0);
    const sets = units > 0 ? (alike[0]?.unit.sets ?? []) : [];
    return sets.map((set) => ({ ...set, count: Math.min(set.count * units, 2 ** 31 - 1) }));
  });
}

/** The newest arrivals whose units, each counted once, are no larger than this together. */
export function newestWithin(arrivals: readonly Arrival[], maxSize: number): Arrival[] {
  const keys = new Set<string>();
  let left = maxSize;
  return arrivals.toReversed().filter(({ unit }) => {
    if (!keys.has(unit.key) && unit.size <= left) {
      keys.add(unit.key);
      left -= unit.size;
    }
    return keys.has(unit.key);
  });
}

/** The recent arrivals in each cluster. Only the leader has any, and each lapses soon, so none is stored. */
export class Arrivals {
  #lastNumber = 0;
  /** Oldest first. */
  readonly #byCluster = new Map<string, Arrival[]>();

  get lastNumber(): number {
    return this.#lastNumber;
  }

  in(cluster: string): readonly Arrival[] {
    const arrivals = this.#byCluster.get(cluster) ?? [];
    const fresh = arrivals.findIndex(({ atMs }) => atMs > Date.now() - ESTIMATES.arrivalMs);
    if (fresh < 0) this.#byCluster.delete(cluster);
    arrivals.splice(0, fresh < 0 ? arrivals.length : fresh);
    return arrivals;
  }

  add(cluster: string, arrival: Omit<Arrival, "number" | "atMs">): void {
    this.#byCluster.set(cluster, [...this.in(cluster), { ...arrival, number: ++this.#lastNumber, atMs: Date.now() }]);
  }

  /** Forgets those of a template's arrivals that go beyond the share that it has in their cluster. */
  trim(identity: string, shareIn: (cluster: string) => number): void {
    for (const cluster of [...this.#byCluster.keys()]) {
      const arrivals = this.in(cluster);
      const isVoid = (each: Arrival): boolean => each.identity === identity && each.to > shareIn(cluster);
      if (arrivals.some(isVoid))
        this.#byCluster.set(
          cluster,
          arrivals.filter((each) => !isVoid(each)),
        );
    }
  }
}
