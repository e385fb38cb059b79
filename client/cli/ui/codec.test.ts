import { expect, test } from "vitest";
import { transformer } from "./codec.ts";

test.each([
  { name: "nothing", value: undefined },
  { name: "JSON", value: { a: [1, "two", null, false, { b: "" }] } },
  { name: "dates and large numbers", value: { at: new Date(5), size: 2n ** 60n, share: Number.POSITIVE_INFINITY } },
  { name: "a gap in a list", value: [["key", undefined]] },
  { name: "maps and sets", value: new Map([["a", new Set([new Date(7)])]]) },
  { name: "labels with any name", value: { labels: { constructor: "a", prototype: "b" } } },
  { name: "text that looks like a mark", value: ["\0", "\0@5", "\0[1]"] },
])("the socket carries $name", ({ value }) => {
  expect(transformer.deserialize(JSON.parse(JSON.stringify(transformer.serialize(value))))).toEqual(value);
});
