import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { cloneJson } from "../../../../kube/meta/json.ts";
import { Budget } from "../budget.ts";
import * as jsonText from "./json-text.ts";
import { childOf, editChild, parsePointer } from "./pointer.ts";
import { outlineYaml } from "./yaml-parse.ts";
import * as yamlText from "./yaml-text.ts";

const edit = (operator, pointer, value?) => ({ operator, path: parsePointer(pointer, new Budget()), value });

/** Parses once, and makes every edit. */
const editor =
  (outline, editFile) =>
  (text, ...changes) => {
    const budget = new Budget();
    return changes.reduce((file, change) => editFile(file, change, budget), outline(text, budget)).text;
  };
const editJson = editor(jsonText.outlineJson, jsonText.editJson);
const editYaml = editor(outlineYaml, yamlText.editYaml);

function editValue(root, change) {
  const [copy, value] = cloneJson([root, change.value]);
  if (change.path.length === 0) return value;
  const parent = change.path.slice(0, -1).reduce((node, key) => childOf(node, key)[1], copy);
  editChild(parent, { ...change, value });
  return copy;
}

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
  ["&k a: 1\nb: *k\n", edit("remove", "/a"), "b: a\n"],
  ["a: {b, c: 1}\n", edit("replace", "/a/b", 2), "a: {b: 2, c: 1}\n"],
  ["a: [b: {c: 1}]\n", edit("replace", "/a/0/b/c", 2), "a: [b: {c: 2}]\n"],
  [
    "%TAG !e! tag:e,\n---\na: &x !e!t [1]\nb: *x\n",
    edit("add", "/b/-", 2),
    "%TAG !e! tag:e,\n---\na: &x !e!t [1]\nb: !e!t [1, 2]\n",
  ],
])("YAML %j", (text, change, result) => {
  expect(editYaml(text, change)).toBe(result);
});

test.each([
  [editJson, '{"a": hunter2}', /^the field does not hold valid JSON$/],
  [editYaml, "a: [hunter2", /^the field does not hold valid YAML$/],
  [editYaml, "# nothing\n", /no YAML document/],
  [editYaml, "b: 1\n", /does not exist/],
  [editJson, '{"b":1}', /does not exist/],
  [editYaml, "a: &x [*x]\n", /refers to itself/],
  [editYaml, `${"%TAG !a! b\n".repeat(200)}---\na: 1\n`, /directives are longer/],
  [editYaml, "&x {<<: *x}\n", /refers to itself/],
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

const steps = fc.array(fc.tuple(values, keys, fc.nat()), { minLength: 1, maxLength: 6 });

function expectSameMeaning(editText, text, read, script) {
  let document = cloneJson(read(text));
  const changes = script.map(([value, key, pick]) => {
    const edits = editsOf(document, [], value, key);
    const change = edits[pick % edits.length];
    document = editValue(document, change);
    return change;
  });
  const edited = editText(text, ...changes);
  expect(cloneJson(read(edited))).toEqual(document);
  expect(edited, "as though it were parsed anew for each edit").toBe(
    changes.reduce((each, change) => editText(each, change), text),
  );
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
])("editing %s again and again means the same as editing its value", async (_name, editText, write, read) => {
  await fc.assert(
    fc.property(values, steps, (document, script) => expectSameMeaning(editText, write(document), read, script)),
    { seed: 1, numRuns: 200 },
  );
});

test("so does editing YAML with comments, anchors and merge keys", async () => {
  const text = `# top
base: &base
  n: &n 1 # one
  list: &list [a, {b: *n}, # two
    c,]
  text: |
    x
? other
: &other {<<: *base, m: 2}
items:
- <<: [*other, *base]
  n: 3
- *list
- - &deep {k: *list}
  -
last: *deep
`;
  const read = (each) => parse(each, { merge: true, maxAliasCount: -1 });
  await fc.assert(
    fc.property(steps, (script) => expectSameMeaning(editYaml, text, read, script)),
    { seed: 1, numRuns: 200 },
  );
});
