import { applyPatch } from "diff";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { canonicalJson, parseJson } from "../../kube/meta/json.ts";
import { Change } from "../../proto/towline/v1/inspect.ts";
import { diffData, diffText, diffTrouble, exitCodeOf } from "./diff.ts";
import { parseManifests, problemWith } from "./manifests/manifests.ts";
import { toJson, toYaml } from "./output.ts";
import { COLOURED, PLAIN } from "./text.ts";

const ref = { apiVersion: "apps/v1", kind: "Deployment", namespace: "shop", name: "web" };
const answer = (cluster, change, more = {}) => ({
  cluster,
  ref,
  change,
  message: "",
  beforeJson: "",
  afterJson: "",
  ...more,
});
const update = answer("east", Change.CHANGE_UPDATE, {
  beforeJson: '{"spec":{"n":9007199254740992},"a":"on"}',
  afterJson: '{"a":"on","spec":{"n":9007199254740993}}',
});
const ANSWERS = [
  answer("west", Change.CHANGE_UNANSWERED, { ref: undefined, message: "not connected" }),
  answer("south", Change.CHANGE_DELETE, { beforeJson: '{"a":1}' }),
  update,
  answer("north", Change.CHANGE_REFUSED, { message: "over quota\n--- \u001b[2J" }),
  answer("east", Change.CHANGE_CREATE, { ref: { ...ref, name: "api" }, afterJson: '{"a":"b\\u001b"}' }),
  answer("", Change.CHANGE_NONE, { message: "no policy selects it" }),
];

test("prints by cluster and object, whatever the order of arrival", () => {
  expect(diffText(ANSWERS, PLAIN)).toBe(`# hub, Deployment shop/web: unchanged: no policy selects it

# cluster east, Deployment shop/api: create
--- /dev/null
+++ planned/east/shop/Deployment/api
@@ -0,0 +1,1 @@
+a: "b\\u001b"

# cluster east, Deployment shop/web: update
--- live/east/shop/Deployment/web
+++ planned/east/shop/Deployment/web
@@ -1,3 +1,3 @@
 a: "on"
 spec:
-  "n": 9007199254740992
+  "n": 9007199254740993

# cluster north, Deployment shop/web: refused: over quota --- \uFFFD[2J

# cluster south, Deployment shop/web: delete
--- live/south/shop/Deployment/web
+++ /dev/null
@@ -1,1 +0,0 @@
-a: 1

# cluster west: unanswered: not connected
`);
  expect(diffText(ANSWERS.toReversed(), PLAIN)).toBe(diffText(ANSWERS, PLAIN));
  expect(diffText([update], COLOURED)).toContain(COLOURED.green('+  "n": 9007199254740993'));
  expect(diffText([], PLAIN)).toBe("");
  expect(diffTrouble(ANSWERS)).toBe("refused by north; no answer from west");
  expect(diffTrouble([update])).toBe("");
});

test.each([
  [[], 0],
  [[Change.CHANGE_NONE], 0],
  [[Change.CHANGE_NONE, Change.CHANGE_CREATE], 1],
  [[Change.CHANGE_UPDATE], 1],
  [[Change.CHANGE_DELETE], 1],
  [[Change.CHANGE_REFUSED, Change.CHANGE_UPDATE], 2],
  [[Change.CHANGE_UNANSWERED], 2],
  [[99], 2],
])("changes %j exit with %i", (changes, code) => {
  expect(exitCodeOf(changes.map((change) => answer("east", change)))).toBe(code);
});

test("output for programs keeps every digit", () => {
  const [before, after] = [update.beforeJson, update.afterJson].map(parseJson);
  expect(parseJson(diffData([update], "json"))).toEqual({
    items: [{ cluster: "east", ref, change: "update", before, after }],
  });
  expect(diffData([update], "yaml")).toContain('"n": 9007199254740993\n');
  expect(diffData([update], "yaml")).not.toContain("message");
});

test("a diff that is too long to search for still applies", () => {
  const [before, after] = ["old", "new"].map((word) => Array.from({ length: 1_100 }, (_, n) => word + n));
  const long = { ...update, beforeJson: JSON.stringify(before), afterJson: JSON.stringify(after) };
  expect(applyPatch(toYaml(before), diffText([long], PLAIN))).toBe(toYaml(after));
});

test("YAML and JSON are safe to print, and read back as the same value", () => {
  const unit = fc.constantFrom(..."a01_.e:#-\\\"' \t\n\r\u001b\u0085\u009b\u202e\u2028".split(""), "yes", "<<", "---");
  const text = fc.string({ unit, maxLength: 6 });
  return fc.assert(
    fc.property(fc.dictionary(text, fc.oneof(text, fc.array(text), fc.integer())), (data) => {
      const object = { apiVersion: "v1", kind: "T", metadata: { name: "a" }, data };
      for (const printed of [toYaml(object), toJson(object)]) {
        expect(printed).not.toMatch(/[^\P{Cc}\t\n]|\p{Bidi_Control}/u);
        expect(canonicalJson(parseManifests("f", Buffer.from(printed))[0]?.object)).toBe(canonicalJson(object));
      }
    }),
    { seed: 1, numRuns: 300 },
  );
});

const source = (namespace) => ({ object: { metadata: { namespace } }, origin: "a.yaml:3" });

test.each([
  [[], undefined, "the files hold no objects"],
  [Array(1_001).fill(source("shop")), undefined, "the files hold 1001 objects, and the limit is 1000"],
  [[source("shop")], "lab", 'a.yaml:3: the object is not in the namespace "lab" that -n names'],
  [[source("shop"), source(undefined)], "shop", undefined],
  [[source("shop"), source("lab")], undefined, undefined],
])("what may be sent (%#)", (sources, namespace, problem) => {
  expect(problemWith(sources, namespace)).toBe(problem);
});
