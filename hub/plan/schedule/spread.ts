import type { Cluster } from "../../../kube/api/cluster.ts";
import type { SpreadConstraint } from "../../../kube/api/placement.ts";
import { fieldValues } from "../../model/affinity.ts";
import type { Candidate } from "./model.ts";

/** One way of grouping clusters, and how many of its groups the targets must cover. */
export interface Dimension {
  /** `cluster`, `region`, `zone`, `provider` or `label <key>`. */
  readonly by: string;
  readonly min: number;
  readonly max: number;
  readonly groupsOf: (cluster: Cluster) => readonly string[];
}

/** The dimension by cluster, if any, is last. */
export type Spread = readonly Dimension[];

/** Meeting several constraints at once is a set-cover problem, so the search gives up after this many steps. */
const SEARCH_STEPS = 100_000;

function dimensionOf({ spreadByField = "cluster", spreadByLabel, minGroups, maxGroups }: SpreadConstraint): Dimension {
  const bounds = { min: minGroups || 1, max: maxGroups || Infinity };
  if (spreadByLabel) {
    const groupsOf = ({ metadata: { labels = {} } }: Cluster): string[] =>
      Object.hasOwn(labels, spreadByLabel) ? [labels[spreadByLabel] as string] : [];
    return { ...bounds, by: `label ${spreadByLabel}`, groupsOf };
  }
  const groupsOf = (cluster: Cluster): readonly string[] =>
    spreadByField === "cluster" ? [cluster.metadata.name] : [...new Set(fieldValues(cluster, spreadByField))];
  return { ...bounds, by: spreadByField, groupsOf };
}

export function spreadOf(constraints: readonly SpreadConstraint[] = []): Spread {
  return constraints.map(dimensionOf).sort((a, b) => Number(a.by === "cluster") - Number(b.by === "cluster"));
}

/** Divided replicas cannot be in more groups than there are replicas. */
export function relax(spread: Spread, replicas: number): Spread {
  return spread.map((dimension) => ({ ...dimension, min: Math.min(dimension.min, replicas) }));
}

function groupCount({ groupsOf }: Dimension, candidates: readonly Candidate[]): number {
  return new Set(candidates.flatMap(({ cluster }) => groupsOf(cluster))).size;
}

export function reachesMinimums(spread: Spread, candidates: readonly Candidate[]): boolean {
  return spread.every((dimension) => groupCount(dimension, candidates) >= dimension.min);
}

/** Why no choice among the candidates meets the constraints, given that none does. */
export function spreadProblem(spread: Spread, candidates: readonly Candidate[]): string {
  const short = spread.find((dimension) => groupCount(dimension, candidates) < dimension.min);
  return short
    ? `spreading by ${short.by} needs ${short.min} groups, and the clusters that fit make ${groupCount(short, candidates)}`
    : "no choice of clusters was found that meets all the spread constraints together";
}

/** A set of clusters being chosen, with how many of them lie in each group. */
class Choice {
  readonly members = new Set<Candidate>();
  readonly #tallies: ReadonlyMap<Dimension, Map<string, number>>;

  constructor(spread: Spread) {
    this.#tallies = new Map(spread.map((dimension) => [dimension, new Map()]));
  }

  /** How many groups of the dimension the candidate would add. */
  gain(dimension: Dimension, { cluster }: Candidate): number {
    return dimension.groupsOf(cluster).filter((group) => !this.#tallies.get(dimension)?.has(group)).length;
  }

  covered(dimension: Dimension): number {
    return this.#tallies.get(dimension)?.size ?? 0;
  }

  admits(candidate: Candidate): boolean {
    return [...this.#tallies].every(([each, tally]) => tally.size + this.gain(each, candidate) <= each.max);
  }

  toggle(candidate: Candidate): void {
    const step = this.members.delete(candidate) ? -1 : 1;
    if (step > 0) this.members.add(candidate);
    for (const [{ groupsOf }, tally] of this.#tallies) {
      for (const group of groupsOf(candidate.cluster)) {
        const count = (tally.get(group) ?? 0) + step;
        if (count > 0) tally.set(group, count);
        else tally.delete(group);
      }
    }
  }
}

/** A few of the best-ranked clusters, `limit` at most, that reach every minimum and pass no maximum. */
export function cover(spread: Spread, ranked: readonly Candidate[], limit = Infinity): Candidate[] | undefined {
  if (!reachesMinimums(spread, ranked)) return undefined;
  const shared = spread.filter(({ by }) => by !== "cluster");
  const slots = Math.min(limit, spread.find(({ by }) => by === "cluster")?.max ?? Infinity);
  // Clusters in the same groups are interchangeable: where one leads nowhere, so do the others.
  const profiles = ranked.map(({ cluster }) => JSON.stringify(shared.map(({ groupsOf }) => groupsOf(cluster))));
  const deadEnds = new Set<string>();
  const choice = new Choice(spread);
  let steps = SEARCH_STEPS;

  const extend = (resumed?: Dimension, from = 0): boolean => {
    const unmet = spread.find((dimension) => choice.covered(dimension) < dimension.min);
    if (!unmet) return true;
    // Only zones come several to a cluster.
    const fewestMore = unmet.by === "zone" ? 1 : unmet.min - choice.covered(unmet);
    if (choice.members.size + fewestMore > slots) return false;
    const tried: string[] = [];
    for (let at = unmet === resumed ? from : 0; at < ranked.length && steps-- > 0; at++) {
      const [candidate, profile] = [ranked[at] as Candidate, profiles[at] as string];
      if (deadEnds.has(profile) || choice.gain(unmet, candidate) === 0 || !choice.admits(candidate)) continue;
      choice.toggle(candidate);
      if (extend(unmet, at + 1)) return true;
      choice.toggle(candidate);
      deadEnds.add(profile);
      tried.push(profile);
    }
    for (const profile of tried) deadEnds.delete(profile);
    return false;
  };
  return extend() ? [...choice.members] : undefined;
}

function admit(spread: Spread, ranked: readonly Candidate[]): Candidate[] {
  const choice = new Choice(spread);
  for (const candidate of new Set(ranked)) if (choice.admits(candidate)) choice.toggle(candidate);
  return [...choice.members];
}

/** As many of the best-ranked clusters as the maximums let in, of which `limit` suffice to reach the minimums. */
export function select(spread: Spread, ranked: readonly Candidate[], limit = Infinity): Candidate[] | undefined {
  if (spread.length === 0) return [...ranked];
  const best = admit(spread, ranked);
  if (best.length > 0 && cover(spread, best, limit)) return best;
  const core = cover(spread, ranked, limit);
  return core?.length ? admit(spread, [...core, ...ranked]) : undefined;
}
