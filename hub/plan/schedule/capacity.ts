import { type Candidate, type Division, holding, rank, room, type Score, type Shares } from "./model.ts";
import { cover, reachesMinimums, type Spread, select, spreadProblem } from "./spread.ts";
import { webster } from "./webster.ts";

export interface CapacityRequest {
  readonly replicas: number;
  readonly spread: Spread;
  /** As few clusters as possible, rather than in proportion to free capacity. */
  readonly aggregated: boolean;
  /** Whether replicas that could stay may move. */
  readonly placementChanged: boolean;
}

const held: Score = (candidate) => candidate.held;

export function sum(candidates: readonly Candidate[], amount: Score): number {
  return candidates.reduce((total, candidate) => total + amount(candidate), 0);
}

/** Hands out `total`, nobody above its `limit`: in proportion to the limits or, aggregated, filling each in turn. */
function distribute(total: number, ordered: readonly Candidate[], limit: Score, aggregated: boolean): Shares {
  if (!aggregated) {
    const parties = ordered.map((each) => ({ name: each.name, lot: each.lot, weight: limit(each) }));
    return webster(total, parties);
  }
  let left = total;
  return new Map(
    ordered.map((candidate) => {
      const share = Math.min(left, limit(candidate));
      left -= share;
      return [candidate.name, share];
    }),
  );
}

/** Goes from what is held to `replicas` by only adding or only removing, but for one replica in each of `core`. */
function adjust(pool: readonly Candidate[], core: ReadonlySet<Candidate>, request: CapacityRequest): Shares {
  const floor: Score = (candidate) => Number(core.has(candidate));
  const start: Score = (candidate) => Math.max(candidate.held, floor(candidate));
  const growing = sum(pool, start) <= request.replicas;
  const [least, most] = growing ? [start, room] : [floor, start];
  const inUse: Score = (candidate) => Number(start(candidate) > 0);
  const limit: Score = (candidate) => most(candidate) - least(candidate);
  const ordered = growing ? rank(pool, inUse, holding, limit) : rank(pool, floor, limit);
  const extra = distribute(request.replicas - sum(pool, least), ordered, limit, request.aggregated);
  const shares = pool.map((each) => [each.name, least(each) + (extra.get(each.name) ?? 0)] as const);
  return new Map(shares.filter(([, share]) => share > 0));
}

function adjustWithinSpread(pool: readonly Candidate[], request: CapacityRequest): Shares | undefined {
  const { spread, replicas } = request;
  const shares = adjust(pool, new Set(), request);
  const used = pool.filter(({ name }) => shares.has(name));
  if (reachesMinimums(spread, used)) return shares;
  const ranked = rank(pool, held, holding, room);
  const core = cover(spread, ranked.filter(held), replicas) ?? cover(spread, ranked, replicas);
  return core && adjust(pool, new Set(core), request);
}

/** Packs afresh where that takes fewer clusters, and by preference into those in use. */
function repack(pool: readonly Candidate[], steady: Shares, request: CapacityRequest): Shares {
  const emptied = pool.map((candidate) => ({ ...candidate, held: 0, spare: room(candidate) }));
  const anywhere = emptied.map((candidate) => ({ ...candidate, holder: false }));
  return [emptied, anywhere]
    .map((each) => adjustWithinSpread(each, request))
    .reduce<Shares>((best, next) => (next && next.size < best.size ? next : best), steady);
}

/** Orders to try under `maxGroups`: the roomiest cluster need not lie in the roomiest group. */
function* rankings(usable: readonly Candidate[], request: CapacityRequest): Generator<Candidate[]> {
  const capped = request.spread.filter(({ max }) => max < Infinity);
  const groupRooms = capped.map(({ groupsOf }): Score => {
    const totals = new Map<string | undefined, number>();
    const groupOf = ({ cluster }: Candidate): string | undefined => groupsOf(cluster)[0];
    for (const each of usable) totals.set(groupOf(each), (totals.get(groupOf(each)) ?? 0) + room(each));
    return (candidate) => totals.get(groupOf(candidate)) ?? 0;
  });
  yield rank(usable, held, holding, room);
  for (const groupRoom of groupRooms) yield rank(usable, held, groupRoom, room);
  if (request.placementChanged) for (const groupRoom of groupRooms) yield rank(usable, groupRoom, room);
}

/** Divides a positive number of replicas by free capacity. What a cluster holds always counts as fitting there. */
export function divideByCapacity(candidates: readonly Candidate[], request: CapacityRequest): Division {
  const { replicas, spread } = request;
  const usable = candidates.filter(room);
  const shortfall = (where: string, fitting: number): Division => ({
    problem: `not enough capacity: the clusters that ${where} have room for ${fitting} of ${replicas} replicas`,
  });
  if (sum(usable, room) < replicas) return shortfall("fit", sum(usable, room));

  let mostRoom = 0;
  for (const ranked of rankings(usable, request)) {
    const pool = select(spread, ranked, replicas);
    if (!pool) break;
    mostRoom = Math.max(mostRoom, sum(pool, room));
    const shares = sum(pool, room) >= replicas && adjustWithinSpread(pool, request);
    if (!shares) continue;
    return { pool, shares: request.aggregated && request.placementChanged ? repack(pool, shares, request) : shares };
  }
  return mostRoom > 0 && mostRoom < replicas
    ? shortfall("maxGroups lets in", mostRoom)
    : { problem: spreadProblem(spread, usable) };
}
