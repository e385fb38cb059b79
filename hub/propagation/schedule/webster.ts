import { shortHash } from "../../../kube/api/names.ts";
import { compareText } from "../../../kube/objects.ts";

/**
 * Divides `total` in proportion to positive integer weights, by Webster's method: each unit goes to whoever has the
 * highest weight / (2 × units + 1). So the total is exact, and a larger total gives nobody less. A tie goes to whoever
 * has fewer, and then by an order drawn from `seed`, so that no cluster gets every odd replica in the fleet.
 */
export function webster(total: number, weights: ReadonlyMap<string, number>, seed: string): Map<string, number> {
  const weightSum = [...weights.values()].reduce((sum, weight) => sum + BigInt(weight), 0n);
  // Everyone is certain of this much, which leaves at most two rounds each, however large the total.
  const certain = BigInt(Math.max(total - weights.size, 0));
  const parties = [...weights]
    .map(([name, weight]) => ({
      name,
      weight: BigInt(weight),
      units: (certain * BigInt(weight)) / weightSum,
      lot: shortHash(`${seed}/${name}`),
    }))
    .sort((a, b) => compareText(a.lot, b.lot));

  const given = parties.reduce((sum, { units }) => sum + Number(units), 0);
  for (let left = total - given; left > 0 && parties.length > 0; left--) {
    parties.reduce((best, next) => {
      const lead = next.weight * (2n * best.units + 1n) - best.weight * (2n * next.units + 1n);
      return lead > 0n || (lead === 0n && next.units < best.units) ? next : best;
    }).units++;
  }
  return new Map(parties.map(({ name, units }) => [name, Number(units)]));
}
