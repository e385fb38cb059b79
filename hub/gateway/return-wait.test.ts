import { expect, test } from "vitest";
import { ReturnWait } from "./return-wait.ts";

const FAULT_MS = 1_000_000;

test.each<[string, [claimedS: number | undefined, atS: number][], number]>([
  ["nobody returns", [], 20],
  ["a small fleet returns early", [[undefined, 1]], 20],
  ["a large fleet keeps returning", [18, 22, 26, 30].map((atS) => [undefined, atS]), 60],
  ["a cluster from before the fault returns", [[-60, 19]], 38],
  ["a busy hub takes its agents ever more slowly", [15, 29, 57, 110].map((atS) => [undefined, atS]), 170],
  ["one agent keeps dialling", [[1, 19]], 20],
  ["a cluster comes after the wait", [[undefined, 21]], 20],
])("when %s, the wait ends in time", (_name, claims, endS) => {
  const wait = new ReturnWait();
  const msOf = (seconds: number) => FAULT_MS + seconds * 1_000;
  wait.begin(FAULT_MS);
  for (const [claimedS, atS] of claims) wait.noteClaim(claimedS === undefined ? undefined : msOf(claimedS), msOf(atS));
  expect([wait.leftMs(undefined, msOf(endS) - 1), wait.leftMs(undefined, msOf(endS))]).toEqual([1, 0]);
  expect(wait.leftMs(msOf(1), msOf(2))).toBe(0);
});
