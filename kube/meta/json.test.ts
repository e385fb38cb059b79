import * as fc from "fast-check";
import { expect, test } from "vitest";
import {
  canonicalJson,
  cloneJson,
  dig,
  digCount,
  digObjects,
  hashJson,
  isObject,
  jsonEqual,
  parseJson,
} from "./json.ts";

test("integers of any size keep every digit, wherever they stand", () => {
  const property = fc.property(fc.bigInt(-(2n ** 70n), 2n ** 70n), (n) => {
    for (const text of [`${n}`, `[${n}]`, `[0,${n}]`, `{"a":${n}}`]) {
      expect(JSON.stringify(cloneJson(parseJson(text)))).toBe(text);
      expect(canonicalJson(parseJson(text.replace(`${n}`, `\n ${n}`)))).toBe(text);
    }
  });
  return fc.assert(property, { seed: 1, examples: [[2n ** 53n + 1n], [-(2n ** 53n) - 1n]] });
});

test("everything beside a long integer is parsed as usual", () => {
  const [long, ...rest] = parseJson('[9007199254740993, 9007199254740991, 1.5, "9007199254740993", {"__proto__": 1}]');
  expect(isObject(long)).toBe(false);
  expect(rest).toEqual([9007199254740991, 1.5, "9007199254740993", JSON.parse('{"__proto__": 1}')]);
});

test("canonical JSON keeps the value and ignores the order of keys", () => {
  const property = fc.property(fc.dictionary(fc.string(), fc.jsonValue()), (value) => {
    expect(JSON.parse(canonicalJson(value))).toEqual(JSON.parse(JSON.stringify(value)));
    expect(hashJson(Object.fromEntries(Object.entries(value).reverse()))).toBe(hashJson(value));
  });
  return fc.assert(property, { seed: 1 });
});

test("canonical JSON escapes text as JSON.stringify does", () => {
  const text = fc.string({
    unit: fc.oneof(fc.constantFrom('"', "\\", "\n", "\x7f", "\ud800"), fc.string({ maxLength: 1 })),
  });
  const property = fc.property(text, (key) => {
    expect(canonicalJson({ [key]: key })).toBe(JSON.stringify({ [key]: key }));
  });
  return fc.assert(property, { seed: 1 });
});

test("the recipe of stored hashes does not change", () => {
  expect(canonicalJson({ b: [1, undefined], a: "é", c: undefined })).toBe('{"a":"é","b":[1,null]}');
  expect(hashJson({})).toBe("RBNvo1WzZ4oRRq0W9-hknp");
});

test.each([
  [{ a: 1, b: undefined }, { a: 1 }, true],
  [{ a: null }, {}, false],
  [[1, 2], [2, 1], false],
  [1, "1", false],
  [parseJson("9007199254740993"), parseJson("9007199254740992"), false],
])("jsonEqual(%j, %j) is %s", (a, b, equal) => expect(jsonEqual(a, b)).toBe(equal));

test("digging follows own keys only, and tolerates any shape", () => {
  const value = { list: [{ n: 2 }, 3, null, []], text: "abc", none: null };
  expect(dig(value, "list", 0, "n")).toBe(2);
  for (const path of [["constructor"], ["text", "length"], ["none", "x"]]) expect(dig(value, ...path)).toBeUndefined();
  expect([digCount(value, "list", "1"), digCount(value, "text")]).toEqual([3, 0]);
  expect([digObjects(value, "list"), digObjects(value, "text")]).toEqual([[{ n: 2 }], []]);
});
