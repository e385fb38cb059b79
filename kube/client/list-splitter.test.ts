import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ListSplitter } from "./list-splitter.ts";

function split(bytes, size) {
  const splitter = new ListSplitter();
  const items = [];
  for (let at = 0; at < bytes.length; at += size) items.push(...splitter.push(bytes.subarray(at, at + size)));
  return { items, envelope: splitter.envelope };
}

const awkward = fc.string({ unit: fc.constantFrom(...'{}[]"\\,a😀') });
const object = fc.dictionary(awkward, fc.oneof(awkward, fc.jsonValue({ maxDepth: 3 })));

test("a list gives its items and the rest, wherever its chunks end", () => {
  const property = fc.property(fc.array(object), object, fc.integer({ min: 1, max: 80 }), (items, metadata, size) => {
    for (const list of [
      { kind: "[{", items, metadata },
      { metadata, items },
    ]) {
      expect(split(Buffer.from(JSON.stringify(list)), size)).toEqual({
        items: items.map((item) => JSON.stringify(item)),
        envelope: JSON.stringify({ ...list, items: [] }),
      });
    }
  });
  return fc.assert(property, { seed: 1 });
});

test("a list that is cut short, anywhere, cannot pass for a whole one", () => {
  const bytes = Buffer.from(JSON.stringify({ metadata: { resourceVersion: "7" }, items: [{ a: [1] }, { b: "]}" }] }));
  for (let length = 0; length < bytes.length; length++) {
    expect(() => JSON.parse(split(bytes.subarray(0, length), 5).envelope)).toThrow(SyntaxError);
  }
});
