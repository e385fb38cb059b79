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
  ["requests.cpu", "7500m", "8", "7.5 of 8 cores"],
  ["limits.memory", "4608Mi", "16Gi", "4.5 of 16 GiB"],
  ["pods", "", "2", "? of 2"],
])("%s at %j of %j reads as %s", (resource, used, limit, text) => {
  expect(amountText({ resource, used, limit })).toBe(text);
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
