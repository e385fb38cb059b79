import { expect, test } from "vitest";
import { divideByPolicy } from "./replica-policy.ts";

const clusters = ["c", "b", "a"].map((name) => ({
  metadata: { name, labels: { tier: name === "c" ? "gold" : "tin" } },
}));
const targets = clusters.map(({ metadata }) => ({ name: metadata.name }));
const named = (weight, ...clusterNames) => ({ targetCluster: { clusterNames }, weight });
const gold = (weight) => ({ targetCluster: { labelSelector: { matchLabels: { tier: "gold" } } }, weight });

test.each([
  ["divides exactly", 6, [named(1, "a"), named(2, "b"), gold(3)], { a: 1, b: 2, c: 3 }],
  ["gives the remainder to the heaviest", 4, [named(2, "a"), named(5, "b")], { a: 1, b: 3, c: 0 }],
  ["then by name", 5, [named(1, "a", "b", "c")], { a: 2, b: 2, c: 1 }],
  ["takes the first entry that fits", 4, [gold(1), named(3, "a", "c")], { a: 3, b: 0, c: 1 }],
  ["ignores weights outside the targets", 3, [named(1, "a"), named(9, "z")], { a: 3, b: 0, c: 0 }],
  ["divides zero", 0, [named(1, "a")], { a: 0, b: 0, c: 0 }],
  ["has no answer without a weight", 3, [named(1, "z")], undefined],
])("%s", (_, totalReplicas, staticWeightList, expected) => {
  const shares = divideByPolicy({ spec: { totalReplicas, preferences: { staticWeightList } } }, targets, clusters);
  expect(shares && Object.fromEntries(shares)).toEqual(expected);
});
