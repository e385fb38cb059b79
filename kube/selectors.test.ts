import { expect, test } from "vitest";
import { matchesLabels } from "./selectors.ts";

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
