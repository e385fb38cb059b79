import * as fc from "fast-check";
import { expect, test } from "vitest";
import { canonicalJson, cloneJson, parseJson } from "../meta/json.ts";
import { assembleContent, manifestTexts, toContent } from "./content.ts";
import { applyEdits, editsBetween } from "./edits.ts";

const configMap = (name, value = "") => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { value } });
const many = Array.from({ length: 500 }, (_, index) => configMap(`c${index}`));

test.each([
  { change: "an edit", next: many.with(250, configMap("c250", "new")) },
  { change: "a new object", next: many.toSpliced(3, 0, configMap("added")) },
])("$change makes three new blobs", ({ next }) => {
  const { blobs } = toContent(many);

  expect([...toContent(next).blobs.keys()].filter((name) => !blobs.has(name))).toHaveLength(3);
});

test("content is assembled in three rounds from nothing", () => {
  const content = toContent(many);
  const held = new Map();
  let rounds = 0;
  let found = assembleContent(content.hash, (name) => held.get(name));
  for (; "missing" in found; rounds++) {
    for (const name of found.missing) held.set(name, content.blobs.get(name));
    found = assembleContent(content.hash, (name) => held.get(name));
  }

  expect(rounds).toBe(3);
  expect(manifestTexts(found).map((text) => JSON.parse(text))).toEqual(many);
});

test("the edits between two manifests turn the first into the second", () => {
  const value = fc.letrec((tie) => ({
    any: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 1, "a", true),
      fc.array(tie("any"), { maxLength: 2 }),
      tie("map"),
    ),
    map: fc.dictionary(fc.constantFrom("a", "b", "0", "__proto__"), tie("any")),
  })).map;
  fc.assert(
    fc.property(value, value, (before, after) => {
      const edited = cloneJson(before);
      applyEdits(edited, editsBetween(0, before, after));
      expect(canonicalJson(edited)).toBe(canonicalJson(after));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("an edit keeps every digit", () => {
  const edited = {};
  applyEdits(edited, editsBetween(0, {}, parseJson('{"n":9007199254740993}')));

  expect(JSON.stringify(edited)).toBe('{"n":9007199254740993}');
});
