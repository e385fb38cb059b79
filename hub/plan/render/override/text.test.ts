import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { cloneJson } from "../../../../kube/json.ts";
import { editJson } from "./json-text.ts";
import { editValue, parsePointer } from "./pointer.ts";
import { editYaml } from "./yaml-text.ts";

const edit = (operator, pointer, value?) => ({ operator, path: parsePointer(pointer), value });

test.each([
  [
    '{"9":1.10, "1":12345678901234567890,"a":1}\n',
    edit("replace", "/a", 2),
    '{"9":1.10, "1":12345678901234567890,"a":2}\n',
  ],
  ['{\n\t"a": "\\u00e9"\n}', edit("add", "/__proto__", [1]), '{\n\t"a": "\\u00e9",\n\t"__proto__": [1]\n}'],
  ['{"a":1,"b":2,"a":3}', edit("remove", "/a"), '{"b":2}'],
  ["[1,2]", edit("replace", "/-1", null), "[1,null]"],
])("JSON %j", (text, change, result) => {
  expect(editJson(text, change)).toBe(result);
});

const KEPT = "# top\nmode:   0644 # octal\non: yes\nbig: 12345678901234567890\n";

test.each([
  [`${KEPT}a: 1 # one\n---\na: 1\n`, edit("replace", "/a", "no"), `${KEPT}a: "no" # one\n---\na: 1\n`],
  [
    "a:\n    b: 1 # one\n# next\nc: 2",
    edit("add", "/a/d", [{ e: 1 }]),
    "a:\n    b: 1 # one\n    d:\n      - e: 1\n# next\nc: 2",
  ],
  ["a: 1\r\nb: |\r\n  x\r\n", edit("add", "/c", 1e21), "a: 1\r\nb: |\r\n  x\r\nc: 1.0e+21\r\n"],
  ["a: # none\nb: 1\n", edit("replace", "/a", 1), "a: 1 # none\nb: 1\n"],
  ["a:\n- x\nb: 1\n", edit("remove", "/a/0"), "a:\n  []\nb: 1\n"],
  ["- a: 1\n  b: 2\n", edit("remove", "/0/a"), "- b: 2\n"],
  ["a: [x, # one\n  z,]\n", edit("remove", "/a/1"), "a: [x, # one\n  ]\n"],
  ["80: http\n", edit("replace", "/80", "web"), "80: web\n"],
  ["a: &x {m: 0644, p: 1}\nb: *x\n", edit("replace", "/a/p", 2), "a: &x {m: 0644, p: 2}\nb: {m: 0644, p: 1}\n"],
  ["a: &x\n  p: 1\nb: *x\nc: *x\n", edit("replace", "/b/p", 2), "a: &x\n  p: 1\nb: {p: 2}\nc: *x\n"],
  ["a: &x\n  p: 1\nb:\n  <<: *x\n", edit("replace", "/b/p", 2), "a: &x\n  p: 1\nb:\n  <<: {p: 2}\n"],
  ["a: &x\n  p: 1\nb:\n  <<: *x\n  p: 2\n", edit("remove", "/b/p"), "a: &x\n  p: 1\nb:\n  <<: {}\n"],
  ["a: &x [1]\nb: *x\nc: 1\n", edit("remove", "/a"), "b: [1]\nc: 1\n"],
  ["a: &x 1\nb: *x\nc: !env C\nd: 1\n", edit("remove", "/d"), "a: &x 1\nb: *x\nc: !env C\n"],
])("YAML %j", (text, change, result) => {
  expect(editYaml(text, change)).toBe(result);
});

test.each([
  [editJson, '{"a": hunter2}', /^the field does not hold valid JSON$/],
  [editYaml, "a: [hunter2", /^the field does not hold valid YAML$/],
  [editYaml, "# nothing\n", /no YAML document/],
  [editYaml, "b: 1\n", /does not exist/],
  [editJson, '{"b":1}', /does not exist/],
])("%o refuses %j", (editText, text, message) => {
  expect(() => editText(text, edit("replace", "/a", 1))).toThrow(message);
});

const words = fc.oneof(
  fc.constantFrom("a", "b", "yes", "0644", "1:30", "e5", "x\ny\n", "- a", "a/b~", "# c"),
  fc.string(),
);
const keys = words.filter((key) => key !== "<<");
const { value: values } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(words, fc.integer(), fc.boolean(), fc.constant(null)),
    fc.array(tie("value"), { maxLength: 3 }),
    fc.dictionary(keys, tie("value"), { maxKeys: 3 }),
  ),
}));

function editsOf(node, path, value, key) {
  const own = path.length > 0 ? ["add", "replace", "remove"] : ["replace"];
  const edits = own.map((operator) => ({ operator, path, value }));
  if (typeof node !== "object" || node === null) return edits;
  const inside = Object.keys(node).flatMap((each) => editsOf(node[each], [...path, each], value, key));
  return [...edits, { operator: "add", path: [...path, Array.isArray(node) ? "-" : key], value }, ...inside];
}

const yaml = (options) => [
  editYaml,
  (value) => stringify(value, { version: "1.1", ...options }),
  (text) => parse(text, { version: "1.1" }),
];

test.each([
  ["compact JSON", editJson, JSON.stringify, JSON.parse],
  ["indented JSON", editJson, (value) => JSON.stringify(value, null, 2), JSON.parse],
  ["block YAML", ...yaml({})],
  ["block YAML with level lists", ...yaml({ indentSeq: false })],
  ["block YAML indented by four", ...yaml({ indent: 4 })],
  ["flow YAML", ...yaml({ collectionStyle: "flow" })],
])("editing %s means the same as editing its value", (_name, editText, write, read) => {
  const property = fc.property(values, values, keys, fc.nat(), (document, value, key, pick) => {
    const edits = editsOf(document, [], value, key);
    const change = edits[pick % edits.length];
    expect(cloneJson(read(editText(write(document), change)))).toEqual(editValue(cloneJson(document), change));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
