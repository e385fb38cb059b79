import { expect, test } from "vitest";
import { heldLines } from "./confirm.ts";

const ref = (kind, name) => ({ apiVersion: "v1", kind, namespace: "shop", name });
const held = (message, outcome, cluster, ...objects) => ({ message, outcome, cluster, objects });
const [web, data] = [ref("Deployment", "web"), ref("PersistentVolumeClaim", "data")];

test.each([
  ["nothing", [], []],
  [
    "each copy under its cause",
    [held("two", "delete", "b", web), held("one", "retain", "a", data), held("two", "delete", "a", web)],
    [
      "one:",
      "  retain PersistentVolumeClaim shop/data in a",
      "two:",
      "  delete Deployment shop/web in a",
      "  delete Deployment shop/web in b",
    ],
  ],
  [
    "every object of a Work",
    [held("why", "preserve", "a", web, data)],
    ["why:", "  preserve Deployment shop/web, PersistentVolumeClaim shop/data in a"],
  ],
  [
    "a rollout, which has no cluster",
    [held("why", "roll out", "", web)],
    ["why:", "  roll out Deployment shop/web everywhere"],
  ],
])("heldLines shows %s", (_name, items, lines) => {
  expect(heldLines(items)).toEqual(lines);
});

test("no control character in a cause or a name reaches the terminal", () => {
  expect(heldLines([held("a\u001b[2J", "delete", "a", ref("Role", "b\rc"))]).join("")).toMatch(/^a\P{Cc}+c in a$/u);
});
