import { expect, test } from "vitest";
import { amountText, fullest, shareOf } from "./use.ts";

test.each([
  ["500m", "2", 0.25],
  ["4608Mi", "9Gi", 0.5],
  ["3", "2", 1.5],
  ["0", "0", 0],
  ["1", "0", 1],
  ["", "2", undefined],
])("%j of %j is the share %s", (used, limit, share) => {
  expect(shareOf({ used, limit })).toBe(share);
});

test.each([
  ["7250m", "8", "7.25 of 8"],
  ["4608Mi", "16Gi", "4.5Gi of 16Gi"],
  ["1Mi", "16Ti", "1Mi of 16Ti"],
  ["1", "0", "1 of 0"],
  ["5", "1e3", "5 of 1e3"],
  ["", "2", "? of 2"],
])("%j of %j reads as %s", (used, limit, text) => {
  expect(amountText({ used, limit })).toBe(text);
});

test("the fullest resource is found across quotas, by its share and not its amount", () => {
  const [unknown, pods, cpu] = [
    ["", "1"],
    ["50", "100"],
    ["900m", "1"],
  ].map(([used, limit]) => ({ used, limit }));
  expect(fullest([{ overall: [unknown, pods] }, { overall: [cpu] }])).toBe(cpu);
  expect(fullest([])).toBeUndefined();
});
