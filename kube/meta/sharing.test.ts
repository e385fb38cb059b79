import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson } from "./json.ts";
import { shareParts } from "./sharing.ts";

test("shares the equal parts, at any depth, and leaves the others", () => {
  const status = (ready) => ({ conditions: [{ type: "Applied" }], objects: [{ id: { name: "web" }, ready }] });
  const [value, like] = [status(1), status(2)];

  expect(shareParts(value, like)).toBe(false);
  expect(value.conditions).toBe(like.conditions);
  expect(value.objects[0].id).toBe(like.objects[0].id);
  expect([value, like]).toEqual([status(1), status(2)]);
});

test.each([
  ["keys in another order", '{"a":1,"b":2}', '{"b":2,"a":1}'],
  ["one key more", '{"a":1}', '{"a":1,"b":2}'],
  ["a longer list", "[1]", "[1,2]"],
  ["a list and an object", "[]", "{}"],
  ["an inherited key", '{"__proto__":{}}', '{"a":{}}'],
  ["large integers", "[9007199254740993]", "[9007199254740992]"],
])("tells apart %s", (_, text, other) => {
  const value = { part: parseJson(text) };

  expect(shareParts(value, { part: parseJson(other) })).toBe(false);
  expect(JSON.stringify(value.part)).toBe(text);
});

test("changes the text of neither side", () => {
  // Few keys and values, so that many parts are equal.
  const { json } = fc.letrec((tie) => ({
    json: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 0, "", "a"),
      fc.array(tie("json"), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom("a", "b", "0", "__proto__"), tie("json"), { maxKeys: 2 }),
    ),
  }));
  const text = json.map((each) => JSON.stringify(each));
  const holds = fc.property(text, text, (first, second) => {
    const [value, like] = [parseJson(first), parseJson(second)];
    expect(shareParts(value, like)).toBe(first === second);
    expect([JSON.stringify(value), JSON.stringify(like)]).toEqual([first, second]);
  });
  fc.assert(holds, { seed: 1, numRuns: 300 });
});
