import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson } from "./json.ts";
import { formatMillis, parseMillis } from "./quantity.ts";

test.each([
  ["100m", 100n],
  [".5", 500n],
  [0.25, 250n],
  ["+2k", 2_000_000n],
  ["1.5Ki", 1_536_000n],
  ["1E", 10n ** 21n],
  ["1E3", 1_000_000n],
  ["12e-1", 1_200n],
  ["8Ei", 2n ** 63n * 1000n],
  ["1n", 1n],
  [" 2 ", 2_000n],
  ["1e003", 1_000_000n],
  ["1e999999999", 10n ** 100n],
  ["1e-999999999", 1n],
  ["-1001u", -2n],
  [parseJson("9007199254740993"), 9007199254740993000n],
  ...["", "Mi", "1K", "1 Gi", undefined, null, { toString: 1 }].map((junk) => [junk, 0n]),
])("parses %j", (quantity, millis) => expect(parseMillis(quantity)).toBe(millis));

test("formats in the shortest binary unit", () => {
  expect([0n, 1_500n, 2_000n, 2n ** 30n * 3_000n].map(formatMillis)).toEqual(["0", "1500m", "2", "3Gi"]);
});

test("formatting loses nothing", () => {
  const property = fc.property(fc.bigInt(), fc.constantFrom(1n, 1000n, 1000n << 20n, 1000n << 60n), (count, unit) => {
    expect(parseMillis(formatMillis(count * unit))).toBe(count * unit);
  });
  return fc.assert(property, { seed: 1 });
});
