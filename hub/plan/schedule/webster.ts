import { compareText } from "../../../kube/meta/objects.ts";
import type { Shares } from "./model.ts";

export interface Party {
  readonly name: string;
  /** A whole number. A party with 0 gets nothing. */
  readonly weight: number;
  /** Settles the ties that nothing else does. */
  readonly lot: string;
  /** What it has now. */
  readonly held?: number;
}

/** A party's bid for one more unit, when it has `units`. */
interface Claim {
  readonly party: Party;
  readonly units: number;
  readonly weight: bigint;
  readonly divisor: bigint;
}

function strongerFirst(a: Claim, b: Claim): number {
  const keeps = ({ party, units }: Claim): number => Number(units < (party.held ?? 0));
  return (
    Number(b.weight * a.divisor - a.weight * b.divisor) ||
    keeps(b) - keeps(a) ||
    a.units - b.units ||
    compareText(a.party.lot, b.party.lot)
  );
}

/**
 * Divides `total` by Webster's method: each unit goes to whoever has the highest weight / (2 × units + 1). So the total
 * is exact, a larger total gives nobody less, and nobody gets more than its weight unless the total exceeds their sum.
 * A tie goes to whoever holds that unit now, then to whoever has fewer, then by lot. Those in `assured`, who must not
 * outnumber `total`, get their first unit before anyone else.
 */
export function webster(total: number, parties: readonly Party[], assured: ReadonlySet<string> = new Set()): Shares {
  const weighted = parties.filter(({ weight }) => weight > 0);
  const weightSum = weighted.reduce((sum, { weight }) => sum + BigInt(weight), 0n);
  const shares = new Map(parties.map(({ name }) => [name, 0]));
  const claims: Claim[] = [];
  let left = total;
  for (const party of weighted) {
    const weight = BigInt(party.weight);
    const quota = (of: number): number => Number((BigInt(Math.max(of, 0)) * weight) / weightSum);
    // Rounding moves no share outside these bounds, so a few units a party are in doubt however large the total.
    const least = Math.max(quota(total - weighted.length), Number(assured.has(party.name)));
    const most = quota(total + weighted.length) + 1;
    for (let units = least; units < most; units++)
      claims.push({ party, units, weight, divisor: BigInt(2 * units + 1) });
    shares.set(party.name, least);
    left -= least;
  }
  for (const { party, units } of claims.sort(strongerFirst).slice(0, left)) shares.set(party.name, units + 1);
  return shares;
}
