import { expect, test } from "vitest";
import { matchesLabels, parseSelector } from "./selectors.ts";

const where = (key, operator, ...values) => ({ matchExpressions: [{ key, operator, values }] });

test.each([
  [undefined, true],
  [{}, true],
  [{ matchLabels: { app: "web", blank: "" } }, true],
  [{ matchLabels: { app: "web", absent: "" } }, false],
  [where("app", "In", "db", "web"), true],
  [where("absent", "In", ""), false],
  [where("app", "NotIn", "web"), false],
  [where("absent", "NotIn", "web"), true],
  [where("blank", "Exists"), true],
  [where("constructor", "Exists"), false],
  [where("blank", "DoesNotExist"), false],
  [where("absent", "DoesNotExist"), true],
  [where("app", "Like", "web"), false],
  [{ matchLabels: { app: "web" }, ...where("absent", "Exists") }, false],
])("%j matches: %s", (selector, matches) => expect(matchesLabels(selector, { app: "web", blank: "" })).toBe(matches));

test.each([
  ["", true],
  [" app = web , blank= ", true],
  ["app==web,example.test/rank=10", true],
  ["app=web,absent", false],
  ["app!=web", false],
  ["absent!=web,! absent,blank", true],
  ["app in (db, web),blank in (a,),app notin(db)", true],
  ["blank in ()", true],
  ["app notin (db,web)", false],
  ["example.test/rank>9,example.test/rank<11", true],
  ["example.test/rank>10", false],
  ["app<1", false],
  ["constructor", false],
])("-l %j matches: %s", (text, matches) => {
  expect(matchesLabels(parseSelector(text), { app: "web", blank: "", "example.test/rank": "10" })).toBe(matches);
});

test.each([",", "a,", "=a", "a=b=c", "a=b c", "a in b", "a in (b", "a is (b)", "!a=b", "a>b", "a/b/c", "-a", "a=é"])(
  "-l %j is refused",
  (text) => expect(() => parseSelector(text)).toThrow("the label selector has"),
);
