import * as fc from "fast-check";
import { expect, test } from "vitest";
import { cloneJson, hashJson, parseJson } from "./json.ts";
import { CUT_MARK, cutNesting, isCut, MAX_NESTING, nestsDeeper } from "./nesting.ts";

const depthOf = (value) =>
  typeof value === "object" && value !== null ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0;
const nested = (levels, [open, close] = ["[", "]"]) =>
  `${open.repeat(levels)}12345678901234567890${close.repeat(levels)}`;

test("the depth of text is that of its value, whatever its strings hold", () => {
  const text = fc.string({ unit: fc.constantFrom(...'{}[]\\"a') });
  const property = fc.property(text, fc.jsonValue(), fc.nat(6), (noise, value, levels) => {
    const whole = { [noise]: noise, value };
    expect(nestsDeeper(JSON.stringify(whole), levels)).toBe(depthOf(whole) > levels);
  });
  return fc.assert(property, { seed: 1, numRuns: 500 });
});

test("text at the limit is left alone, and brackets that never close count", () => {
  expect(cutNesting(nested(MAX_NESTING))).toBe(nested(MAX_NESTING));
  expect(isCut(parseJson(nested(MAX_NESTING)))).toBe(false);
  expect(nestsDeeper("[[[", 2)).toBe(true);
});

test.each([[["[", "]"]], [['{"a":', "}"]]])(
  "a million levels of %j are cut and marked, and the rest is kept",
  (pair) => {
    const value = parseJson(`{"before":1,"deep":${nested(1_000_000, pair)},"after":[2]}`);
    expect(value).toMatchObject({ before: 1, after: [2] });
    expect(JSON.stringify(value)).toContain(CUT_MARK);
    expect(isCut(value)).toBe(true);
    expect(hashJson(cloneJson(value))).toBe(hashJson(value));
  },
);
