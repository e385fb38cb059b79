import { type CapacityRequest, divideByCapacity, sum } from "./capacity.ts";
import { type Candidate, type Division, holding, rank, room, type Score, type Shares } from "./model.ts";
import { cover, reachesMinimums, select } from "./spread.ts";

/**
 * Under `overflowAffinities` the clusters lie in tiers: the group itself, and then each overflow in turn. Replicas that
 * are added go to the first tier with room, and those that are removed come from the last that has any.
 */

const held: Score = (candidate) => candidate.held;

/** Gives each tier its number, and divides that within the tier. The pool has room for all. */
function fill(pool: readonly Candidate[], tierOf: Score, request: CapacityRequest): Map<string, number> {
  const { replicas, placementChanged } = request;
  const growing = sum(pool, held) <= replicas;
  // After an edit or a rebalance no tier is owed anything, so replicas come back from an overflow.
  const least: Score = growing && !placementChanged ? held : () => 0;
  const most: Score = growing || placementChanged ? room : held;
  let left = replicas - sum(pool, least);
  const shares = new Map<string, number>();
  for (const [, tier] of [...Map.groupBy(pool, tierOf)].sort(([a], [b]) => a - b)) {
    const extra = Math.min(left, sum(tier, most) - sum(tier, least));
    left -= extra;
    const total = sum(tier, least) + extra;
    const division = total > 0 ? divideByCapacity(tier, { ...request, replicas: total, spread: [] }) : undefined;
    if (division && "shares" in division) for (const [name, share] of division.shares) shares.set(name, share);
  }
  return shares;
}

/** `fill`, after setting one replica aside for each of `core`. */
function fillAround(pool: readonly Candidate[], core: Candidate[], tierOf: Score, request: CapacityRequest): Shares {
  const rest = pool.map((each) => {
    if (!core.includes(each)) return each;
    return each.held > 0 ? { ...each, held: each.held - 1 } : { ...each, holder: true, spare: each.spare - 1 };
  });
  const shares = fill(rest, tierOf, { ...request, replicas: request.replicas - core.length });
  for (const { name } of core) shares.set(name, (shares.get(name) ?? 0) + 1);
  return shares;
}

/** Divides a positive number of replicas by free capacity, over tiers that count from 0. Spread constraints come first. */
export function divideInTiers(candidates: readonly Candidate[], tierOf: Score, request: CapacityRequest): Division {
  const { replicas, spread, placementChanged } = request;
  const early: Score = (candidate) => -tierOf(candidate);
  const running: Score = (candidate) => Number(!placementChanged && candidate.held > 0);
  const ranked = rank(candidates.filter(room), running, early, held, holding, room);

  let pool: readonly Candidate[] | undefined = select(spread, ranked, replicas);
  if (!pool || sum(pool, room) < replicas) {
    // The clusters that come first are too small for `maxGroups`. Take the fewest tiers in which others will do.
    let division = divideByCapacity(candidates, request);
    for (const last of [...new Set(ranked.map(tierOf))].sort((a, b) => b - a).slice(1)) {
      const within = ranked.filter((each) => tierOf(each) <= last || running(each));
      const nearer = divideByCapacity(within, request);
      if ("pool" in nearer) division = nearer;
    }
    if ("problem" in division) return division;
    ({ pool } = division);
  }
  const shares = fill(pool, tierOf, request);
  const used = pool.filter(({ name }) => shares.has(name));
  if (reachesMinimums(spread, used)) return { pool, shares };
  const admitted = new Set(pool);
  const core = cover(
    spread,
    ranked.filter((each) => admitted.has(each)),
    replicas,
  );
  return core ? { pool, shares: fillAround(pool, core, tierOf, request) } : divideByCapacity(candidates, request);
}
