import { type Tiered, tierFinder } from "../../model/affinity.ts";
import { divideByCapacity } from "./capacity.ts";
import { type Candidate, type Division, holding, modeOf, rank, type ScheduleInput, type Score } from "./model.ts";
import { divideInTiers } from "./overflow.ts";
import { cover, relax, type Spread, select, spreadProblem } from "./spread.ts";
import { webster } from "./webster.ts";

const weight: Score = (candidate) => candidate.weight;

function divideByWeight(ranked: readonly Candidate[], spread: Spread, replicas: number): Division {
  const pool = select(spread, ranked, replicas);
  if (!pool) return { problem: spreadProblem(spread, ranked) };
  // The heaviest are the likeliest to get a replica anyway, so assuring them of one bends the weights least. The
  // smallest core is sought first: one that changed with the number of replicas could shrink a cluster on scaling up.
  const heaviest = rank(pool, weight, holding);
  const fewest = Math.max(0, ...spread.map(({ min }) => min));
  const within = (limit: number): Candidate[] | undefined => cover(spread, heaviest, Math.min(limit, replicas));
  const core = within(fewest) ?? within(fewest + 1) ?? within(replicas);
  if (!core) return { problem: spreadProblem(spread, pool) };
  const shares = webster(replicas, pool, new Set(core.map(({ name }) => name)));
  return { pool, shares: new Map([...shares].filter(([, share]) => share > 0)) };
}

function firstTier(pool: readonly Candidate[], tier: Score): Candidate[] {
  const first = pool.reduce((least, each) => Math.min(least, tier(each)), Infinity);
  return pool.filter((each) => tier(each) === first);
}

/** Chooses among the candidates and gives each target its replicas; 0 for a kind that has none. */
export function divide(
  candidates: readonly Candidate[],
  spread: Spread,
  input: ScheduleInput,
  affinity?: Tiered,
): Division {
  const { workload, placement, placementChanged } = input;
  const { replicas } = workload;
  const mode = modeOf(placement);
  const findTier = affinity?.overflowAffinities?.length ? tierFinder(affinity) : undefined;
  const tiers = findTier && new Map(candidates.map(({ name, cluster }) => [name, findTier(cluster)]));
  const tier: Score = ({ name }) => tiers?.get(name) ?? 0;
  const ranked = rank(candidates, holding, (candidate) => -tier(candidate), weight);
  const unspreadable = (): Division => ({ problem: spreadProblem(spread, ranked) });

  if (replicas === undefined || mode === "Duplicated") {
    const pool = select(spread, ranked);
    return pool ? { pool, shares: new Map(pool.map(({ name }) => [name, replicas ?? 0])) } : unspreadable();
  }
  // Having few replicas excuses a workload from some groups, but a placement that can never be met is reported at once.
  const isNew = placementChanged || !ranked.some(holding);
  if (isNew && !cover(spread, ranked)) return unspreadable();
  const relaxed = relax(spread, replicas);
  if (replicas === 0) {
    // Scaling to zero is not deleting: the objects stay where they are.
    const pool = select(isNew ? spread : relaxed, ranked);
    if (!pool) return unspreadable();
    const staying = pool.some(holding) ? pool.filter(holding) : firstTier(pool, tier);
    return { pool, shares: new Map(staying.slice(0, workload.maxParts).map(({ name }) => [name, 0])) };
  }
  if (mode === "Static") return divideByWeight(ranked, relaxed, replicas);
  const request = { replicas, spread: relaxed, aggregated: mode === "Aggregated", placementChanged };
  return tiers ? divideInTiers(candidates, tier, request) : divideByCapacity(candidates, request);
}
