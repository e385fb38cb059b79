// Unless a table says otherwise, each value is what `kubectl label --local -f FILE a=b -o json` (1.34) gives.
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { canonicalJson, parseJson } from "../../../kube/meta/json.ts";
import { parseManifests } from "./manifests.ts";

const yaml = (name = "a") => `apiVersion: x/v1\nkind: T\nmetadata: {name: ${name}}\n`;
const json = (name = "a", more = "") => `{"apiVersion":"x/v1","kind":"T","metadata":{"name":"${name}"}${more}}`;
const list = (kind, ...items) => `{"apiVersion":"x/v1","kind":"${kind}","items":[${items}]}`;
const read = (text) => parseManifests("f", Buffer.from(text)).map(({ object }) => object);
const valueIn = (text) => canonicalJson(read(yaml() + text)[0]?.v);

function faultIn(text) {
  try {
    return read(text);
  } catch (error) {
    if (!error.message.startsWith("f:")) throw error;
    return error.message.slice(2);
  }
}

test.each([
  ["0644 0o644 0O17 0_7 089 09.5", "[420,420,15,7,89,9.5]"],
  ["0x1F 0X1f -0x1F +0x1f 0x_1 0b11 -0b11", "[31,31,-31,31,1,3,-3]"],
  ["1e3 1E3 1e+3 1.5e3 1e-7 1e21", "[1000,1000,1000,1500,1e-7,1e+21]"],
  ["1_000 1__0 1_ -_1 1_0.5 .5_0", "[1000,10,1,-1,10.5,0.5]"],
  [".5 -.5 1. 1.10 -0 -0.0 +1", "[0.5,-0.5,1,1.1,0,0,1]"],
  ["y Y yes Yes YES on On ON True", "[true,true,true,true,true,true,true,true,true]"],
  ["n N No off ~ null Null NULL", "[false,false,false,false,null,null,null,null]"],
  ["9007199254740993 9223372036854775807", "[9007199254740993,9223372036854775807]"],
  ["9223372036854775808 18446744073709551616", "[9223372036854776000,18446744073709552000]"],
])("the scalars %s", (words, expected) => {
  expect(valueIn(`v:\n- ${words.replaceAll(" ", "\n- ")}`)).toBe(expected);
});

test.each(
  "12:30 1:30.5 2001-12-14 2001-12-14T21:59:43Z yEs tRue nULL _1 ._5 .5_ 0x 1e400 .inF = << 0xFFFFFFFFFFFFFFFFFF".split(
    " ",
  ),
)("%s stays text", (word) => {
  expect(valueIn(`v: ${word}`)).toBe(JSON.stringify(word));
});

const ANCHORS = "b: &b {p: 1, q: 1}\nc: &c {p: 2, r: 2}\n";

test.each([
  ["v: {1: a, 0644: b, yes: c, 2001-12-14: d}", '{"1":"a","2001-12-14":"d","420":"b","true":"c"}'],
  ["v: {1e3: a, 3.14159265358979: b, 1e6: c, 0.00001: d}", '{"1000":"a","1e+06":"c","1e-05":"d","3.1415927":"b"}'],
  ["v: {a: {x: 1}, a: {z: 2}}", '{"a":{"z":2}}'],
  ["v: {__proto__: {a: 1}, b: }", '{"__proto__":{"a":1},"b":null}'],
  [`${ANCHORS}v: {p: 0, <<: *b, q: 3}`, '{"p":1,"q":3}'],
  [`${ANCHORS}v: {<<: [*b, *c]}`, '{"p":1,"q":1,"r":2}'],
  [`${ANCHORS}v: {<<: *b, <<: *c}`, '{"p":2,"q":1,"r":2}'],
  [`${ANCHORS}v: {'<<': *b}`, '{"<<":{"p":1,"q":1}}'],
  ["v: [&a 1, *a, &a 2, *a, {*a : 3}]", '[1,1,2,2,{"2":3}]'],
  ["v: [!!str 1, !!int '1', !!float 1, !!bool 'yes', !!binary aGk=, !foo 1, ! 1]", '["1",1,1,true,"hi","1","1"]'],
  ["v: [!!null '', !!timestamp 2001-12-14, !!set {a}, !!omap [a: 1]]", '[null,"2001-12-14",{"a":null},[{"a":1}]]'],
  ["v: ['yes', \"0644\"]", '["yes","0644"]'],
  ['v: "a\nb"', '"a b"'],
  [
    "v:\n  w: [\n  a, 'b\nc'\n]\n  x: 'd''\n  e'\n  z: |\n    [\n    '",
    '{"w":["a","b c"],"x":"d\' e","z":"[\\n\'\\n"}',
  ],
  ["v: [cat, -,#c\n  -]", '["cat","-","-"]'],
  [String.raw`v: ["\'", "\\'", "\\/", 'a?']`, String.raw`["'","\\'","\\/","a?"]`],
  ["v: |\n  -\ta?\\/", '"-\\ta?\\\\/\\n"'],
  ['v: "a"#c', '"a"'],
  ["v: |\n  a", '"a\\n"'],
  ["v: |+\n  a\n\n---\n", '"a\\n\\n"'],
  ["v: |\r\n  a\r\n  b\r\n", '"a\\nb\\n"'],
])("%j", (text, expected) => {
  expect(valueIn(text)).toBe(expected);
});

test.each([
  ["documents", `---\n${yaml()}--- # c\n${yaml("b")}...\n---#c\n${yaml("c")}`, "a b c"],
  ["empty documents", `---\n---\n# c\n---\nnull\n---\n${yaml()}---\n~\n---`, "a"],
  ["tabs after JSON", `${json()}\t\n\t`, "a"],
  ["a tab after the separator", `---\t\n${yaml()}`, "a"],
  ["nothing", "", ""],
  ["a stream of JSON", `${json()}${json("b", ',"v":"}\\""')}\n\n${json("c")}\nnull`, "a b c"],
  ["JSON as documents", `${json()}\n---\n${json("b")}\n# c`, "a b"],
  ["JSON that is only YAML", json("a", ","), "a"],
  ["a List", list("List", json(), json("b")), "a b"],
  ["empty Lists", `${list("List")}\n---\nkind: List\nitems:`, ""],
  ["a typed list", list("TList", '{"metadata":{"name":"a"}}'), "a"],
  ["nested Lists, which kubectl label refuses", list("List", json(), list("List", json("b"))), "a b"],
  ["files joined with their BOMs", `\uFEFF${yaml()}---\n\uFEFF${yaml("b")}`, "a b"],
])("%s", (_name, text, names) => {
  const objects = read(text);
  expect(objects).toMatchObject(
    (names.match(/\w/g) ?? []).map((name) => ({ apiVersion: "x/v1", kind: "T", metadata: { name } })),
  );
});

const SAVED = {
  CRLF: (text) => text.replaceAll("\n", "\r\n"),
  CR: (text) => text.replaceAll("\n", "\r"),
  "a BOM": (text) => `\uFEFF${text}`,
  "UTF-16LE": (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf16le"),
  "UTF-16BE": (text) => Buffer.from(`\uFEFF${text}`, "utf16le").swap16(),
  "no last line break": (text) => text.trimEnd(),
  "a Latin-1 comment": (text) => Buffer.concat([Buffer.from(text), Buffer.from("# café", "latin1")]),
};

test.each(Object.entries(SAVED))("a file with %s reads as a clean one", (_name, save) => {
  const clean = `---\n${json("a", ',"v":"é😀"')}\n---\n${yaml("b")}v: |\n  é\n  😀\n`;
  expect(parseManifests("f", Buffer.from(save(clean)))).toEqual(parseManifests("f", Buffer.from(clean)));
  expect(read(save(clean)).map(({ v }) => v)).toEqual(["é😀", "é\n😀\n"]);
});

test.each([
  ['v: "hunter2\nw: "b"', "8: a quote"],
  ['v: "\\hunter2"', "8: a backslash"],
  ["v: @hunter2", "8: a value that starts"],
  ["v: |hunter2", "8: this is not valid"],
  ["v: *hunter2", "8: an alias names no anchor"],
  ["v: &a [*a]", "8: an alias names no anchor"],
  ["v: hunter2: b", "8: the indentation is wrong"],
  ["v:\n\t- hunter2", "9: YAML is indented with spaces"],
  ["v: [hunter2", "8: the indentation is wrong, or a bracket"],
  ["v: {{ hunter2 }}", "8: a key cannot be a list or a mapping"],
  ["v: {~: hunter2}", "8: a key cannot be null"],
  ["v: {<<: hunter2}", '8: "<<" takes a mapping'],
  ["v: !!int hunter2", "8: the value does not fit its tag"],
  ["v:\u00a0hunter2\nw: 1", "8: it has a no-break space"],
  ["```", "8: a Markdown fence"],
  [`---\n// hunter2\n{\n  "v": 1\n}`, '9: a comment starts with "#"'],
  ["v: .inf", "8: JSON has no infinity"],
  ["v: hunter2\u0001", "8: it holds a control character"],
  ["--- hunter2", '8: only a comment may follow "---"'],
  ["...\nv: hunter2", "9: kubectl would ignore this document"],
  ["---\n\nhunter2", "10: the document is not an object"],
  ["---\nv: hunter2", "9: the document has no apiVersion"],
  [`---\n${yaml("007")}`, "9: metadata.name of the document is not text"],
  [`---\n${list("List", json(), '{"v":"hunter2"}')}`, "9: items[1] has no kind"],
  [`---\n{\n"v": "hunter2"\n"w": 1\n}`, "11: a quote, colon, comma"],
  [`---\n${json()}\n{"v": "hunter2"}`, "10: this is not valid"],
  ["v: hunter2\n\t\nw: 1", "9: YAML is indented with spaces"],
  ["v:\n-\thunter2", "9: YAML is indented with spaces"],
  ['v: "hunter2\\/"', "8: kubectl takes this escape only in a JSON file"],
  ["v: [hunter2, :80]", "8: in brackets, a value"],
  ["v: [http://a?hunter2]", '8: in brackets, a value that holds "?"'],
  ["...\n%YAML 1.1\n---\nv: hunter2", "9: kubectl takes no YAML directive"],
  ["---\nv: &a hunter2\n---\nw: *a", "11: an alias names no anchor"],
])("a broken file gives its line and none of its text (%#)", (text, start) => {
  const fault = faultIn(Buffer.concat([Buffer.from(`${yaml()}---\n${yaml()}`), Buffer.from(text)]));
  expect(String(fault).slice(0, start.length)).toBe(start);
  expect(fault).not.toContain("hunter2");
});

test("an alias bomb is refused, and many plain aliases are not", () => {
  const levels = Array.from({ length: 30 }, (_, n) => `l${n + 1}: &l${n + 1} [${Array(9).fill(`*l${n}`)}]`);
  expect(faultIn(`${yaml()}l0: &l0 lol\n${levels.join("\n")}`)).toMatch(/^\d+: the file's aliases expand/);
  expect(read(`${yaml()}a: &a {b: c}\nv: [${Array(2_000).fill("*a")}]`)[0]?.v).toHaveLength(2_000);
});

test("a byte that is not UTF-8 becomes U+FFFD", () => {
  expect(read(Buffer.from(`${yaml()}v: café`, "latin1"))[0]?.v).toBe("caf\uFFFD");
});

test("JSON keeps every digit, and the last of two keys", () => {
  const [object] = read(json("a", ',"v":1,"v":[9007199254740993,1e3]'));
  expect(object?.v).toEqual(parseJson("[9007199254740993,1000]"));
});

test("any text is read, or refused with a line", () => {
  const piece = fc.constantFrom(
    ..."\n \t{}[],:-?#&*!|>'\"\\a1".split(""),
    ": ",
    "- ",
    "<<",
    "---",
    "...",
    "&a ",
    "*a ",
  );
  return fc.assert(
    fc.property(fc.array(piece, { maxLength: 30, size: "max" }), (pieces) => {
      const result = faultIn(yaml() + pieces.join(""));
      if (typeof result === "string") expect(result).toMatch(/^[1-9]\d*: /);
      else expect(result[0]?.kind).toBe("T");
    }),
    { seed: 1, numRuns: 300 },
  );
});
